#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rv {

// What a command accepts, as it declared it to Arguments. Parsing, --help and completion use it.
struct Syntax {
  struct Value {
    std::string name;  // As --help shows it, such as PATH. Empty where there is no value.
    std::vector<std::string> suggestions;
    bool is_list = false;  // It may be several items, between commas.
    // For a value that may be left out, this tells whether the next word is the value.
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

  // The value of the option with this name. Null if it takes none, or is unknown.
  const Value* value_of(std::string_view name) const;
  // The value that the word after this one gives, as after --output or -qo. Null if there is none.
  const Value* value_after(const std::string& word) const;
};

inline bool is_option(std::string_view word) {
  return word.size() > 1 && word.starts_with('-') && word != "--";
}

}  // namespace rv
