#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rv {

// What a command accepts, as it declared to Arguments.
struct Syntax {
  struct Value {
    std::string name;  // As --help shows it, such as PATH. Empty where there is no value.
    std::vector<std::string> suggestions;
    bool is_list = false;  // Commas separate several.
    // Only for a value that may be left out.
    bool (*is_value)(std::string_view word) = nullptr;
  };

  struct Option {
    std::string names;  // Such as "-o,--output".
    std::string help;
    Value value;
  };

  std::vector<Option> options;
  Value operand;
  std::size_t most_operands = 0;
  bool ends_with_command = false;
};

}  // namespace rv
