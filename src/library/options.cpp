#include "library/options.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"

namespace rv::library {

Options read_options(const char* const* entries, std::span<const std::string_view> known) {
  Options options;
  for (; entries != nullptr && *entries != nullptr; ++entries) {
    std::string_view value = *entries;
    const bool has_value = value.find('=') != std::string_view::npos;
    std::string name(take_until(value, '='));
    std::ranges::replace(name, '-', '_');
    if (!has_value || std::ranges::count(known, name) == 0) {
      throw UsageError(format("'{}' is not an option; give NAME=VALUE, where NAME is one of {}",
                              *entries, join({known.begin(), known.end()}, ", ")));
    }
    options[name] = value;
  }
  return options;
}

}  // namespace rv::library
