#include "model/printable.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "model/format.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

struct Character {
  std::optional<char32_t> code;  // Empty for a byte that is not UTF-8.
  std::size_t length = 1;
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const std::size_t length = std::countl_one(lead);
  if (length == 0) return {lead, 1};
  if (length == 1 || length > 4 || length > text.size()) return {};
  char32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return {};
    code = code << 6 | (byte & 0x3F);
  }
  constexpr char32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  if (code < kLeast[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return {};
  return {code, length};
}

bool controls_the_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

// wcwidth would need the user's locale to be installed and set; these ranges cover common text.
std::size_t columns_of(char32_t code) {
  const auto within = [code](char32_t low, char32_t high) { return code >= low && code <= high; };
  if (within(0x300, 0x36F) || within(0x200B, 0x200F) || within(0xFE00, 0xFE0F)) return 0;
  const bool wide = within(0x1100, 0x115F) || within(0x2E80, 0xA4CF) || within(0xAC00, 0xD7A3) ||
                    within(0xF900, 0xFAFF) || within(0xFF00, 0xFF60) || within(0x1F300, 0x1FAFF) ||
                    within(0x20000, 0x3FFFD);
  return wide ? 2 : 1;
}

std::string quote_for_shell(const std::string& argument) {
  if (!argument.empty() && argument.find_first_of(" \t\n\"'\\$`&|;<>(){}#") == std::string::npos) {
    return argument;
  }
  std::string quoted = "'";
  for (const char c : argument) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    if (code && !controls_the_terminal(*code)) {
      result += text.substr(0, length);
    } else if (code == U'\n') {
      result += "\\n";
    } else {
      for (const char byte : text.substr(0, length)) {
        result += format("\\x{:02x}", static_cast<unsigned char>(byte));
      }
    }
    text.remove_prefix(length);
  }
  return result;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    width += columns_of(code.value_or(U'?'));
    text.remove_prefix(length);
  }
  return width;
}

std::string shorten(std::string_view text, std::size_t width) {
  std::string whole = printable(text);
  if (display_width(whole) <= width) return whole;
  constexpr std::string_view kEllipsis = "...";
  std::size_t end = 0;
  for (std::size_t used = kEllipsis.size(); end < whole.size();) {
    const auto [code, length] = first_character(std::string_view(whole).substr(end));
    used += columns_of(code.value_or(U'?'));
    if (used > width) break;
    end += length;
  }
  return whole.substr(0, end).append(kEllipsis);
}

std::string show_command(const std::vector<std::string>& command) {
  std::vector<std::string> quoted(command.size());
  std::ranges::transform(command, quoted.begin(), quote_for_shell);
  return join(quoted, " ");
}

}  // namespace rv
