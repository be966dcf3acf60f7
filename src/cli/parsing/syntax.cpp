#include "cli/parsing/syntax.hpp"

#include <algorithm>

#include "model/text.hpp"

namespace rv {

const Syntax::Value* Syntax::value_of(std::string_view name) const {
  for (const Option& option : options) {
    if (!option.value.name.empty() && std::ranges::count(split(option.names, ','), name) != 0)
      return &option.value;
  }
  return nullptr;
}

const Syntax::Value* Syntax::value_after(const std::string& word) const {
  if (word.starts_with("--")) return value_of(word);
  for (std::size_t i = 1; i < word.size(); ++i) {
    if (const auto* value = value_of(std::string{'-', word[i]}))
      return i + 1 == word.size() ? value : nullptr;
  }
  return nullptr;
}

}  // namespace rv
