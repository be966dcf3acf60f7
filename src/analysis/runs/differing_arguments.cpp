#include "analysis/runs/differing_arguments.hpp"

#include <cctype>
#include <map>
#include <set>

namespace rv {
namespace {

struct Argument {
  std::vector<std::string> words;
  int place = -1;  // Among the words that are not options.

  auto operator<=>(const Argument&) const = default;
};

bool is_option_word(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && word[1] != '.' &&
         std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

// KEY=VALUE counts as an option, as in Hydra's overrides.
std::vector<Argument> arguments_of(const std::vector<std::string>& command) {
  std::vector<Argument> arguments;
  int places = 0;
  bool awaits_value = false;
  for (const std::string& word : command) {
    const bool has_value = word.find('=') != std::string::npos;
    if (is_option_word(word)) {
      arguments.push_back({{word}});
    } else if (awaits_value && !word.ends_with(".py")) {
      arguments.back().words.push_back(word);
    } else {
      arguments.push_back({{word}, has_value ? -1 : places++});
    }
    awaits_value = is_option_word(word) && !has_value && word != "--";
  }
  return arguments;
}

}  // namespace

std::vector<std::vector<std::string>> differing_arguments(
    const std::vector<std::vector<std::string>>& commands) {
  std::map<Argument, std::size_t> commands_with;
  for (const auto& command : commands) {
    const std::vector<Argument> arguments = arguments_of(command);
    for (const Argument& one : std::set(arguments.begin(), arguments.end())) ++commands_with[one];
  }
  std::vector<std::vector<std::string>> differences;
  for (const auto& command : commands) {
    std::vector<std::string>& words = differences.emplace_back();
    for (const Argument& one : arguments_of(command)) {
      if (commands_with[one] < commands.size())
        words.insert(words.end(), one.words.begin(), one.words.end());
    }
  }
  return differences;
}

}  // namespace rv
