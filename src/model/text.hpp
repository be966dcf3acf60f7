#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rv {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);

// The part of a path after its last slash.
std::string_view base_name(std::string_view path);

// Removes the text up to and including the next `separator`, and returns it without the separator.
std::string_view take_until(std::string_view& text, char separator);

// Removes the next word, and the white space before it. Empty at the end of the text.
std::string_view take_word(std::string_view& text);

// Keeps empty pieces between separators; empty text has none.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

// Empty unless the whole text is a number that fits.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const char* begin = text.data();
  const char* end = begin + text.size();
  const auto result = std::from_chars(begin, end, value, base);
  if (result.ec != std::errc{} || result.ptr != end) return std::nullopt;
  return value;
}

}  // namespace rv
