#include "outputs/top/line.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "model/format.hpp"
#include "model/printable.hpp"

namespace rv::top {
namespace {

// Unlike shorten(), it never exceeds `columns`, however few they are.
std::string fit(std::string_view text, std::size_t columns) {
  const std::string shortened = shorten(text, columns);
  return display_width(shortened) <= columns ? shortened : std::string(columns, '.');
}

std::string_view escape_of(Style style, const Screen& screen) {
  constexpr std::array kColored{"", "1", "2", "36", "1;33", "1;31"};
  constexpr std::array kUncolored{"", "1", "2", "", "1", "1"};
  if (!screen.has_styles) return "";
  return (screen.has_colors ? kColored : kUncolored).at(static_cast<std::size_t>(style));
}

std::string repeat(std::string_view glyph, std::size_t count) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) text += glyph;
  return text;
}

}  // namespace

Line& Line::add(std::string_view text, Style style) {
  width_ += display_width(pieces_.emplace_back(printable(text), style).first);
  return *this;
}

Line& Line::add_left(std::string_view text, std::size_t columns, Style style) {
  const std::string fitted = fit(text, columns);
  return add(fitted, style).add(std::string(columns + 1 - display_width(fitted), ' '));
}

Line& Line::add_right(std::string_view text, std::size_t columns, Style style) {
  const std::string fitted = fit(text, columns);
  return add(std::string(columns - display_width(fitted), ' ')).add(fitted, style).add(" ");
}

std::string Line::text(const Screen& screen) const {
  std::string all;
  std::size_t room = screen.columns;
  for (const auto& [piece, style] : pieces_) {
    const bool is_blank = piece.find_first_not_of(' ') == std::string::npos;
    const std::string shown = is_blank ? piece.substr(0, room) : fit(piece, room);
    const std::string_view escape = escape_of(style, screen);
    all += escape.empty() ? shown : format("\x1b[{}m{}\x1b[m", escape, shown);
    if (display_width(piece) >= room) break;
    room -= display_width(piece);
  }
  return all.erase(all.find_last_not_of(' ') + 1);
}

Line left_and_right(std::string_view left, Style left_style, std::string_view right,
                    Style right_style, const Screen& screen) {
  constexpr std::size_t kLeastLeft = 6;
  const std::size_t taken = display_width(printable(right)) + 2;
  Line line;
  if (screen.columns >= taken + kLeastLeft)
    line.add_left(left, screen.columns - taken, left_style).add(" ");
  return line.add(right, right_style);
}

void add_bar(Line& line, double share, std::size_t columns, Style style, const Screen& screen) {
  const std::size_t filled = std::lround(std::clamp(share, 0.0, 1.0) * columns);
  line.add(repeat(screen.has_unicode ? "■" : "#", filled), style);
  line.add(repeat(screen.has_unicode ? "·" : ".", columns - filled), Style::Faint).add(" ");
}

std::string sparkline(std::span<const std::optional<double>> values, double full,
                      const Screen& screen) {
  // A full block would run into the row above.
  constexpr std::array kBlocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇"};
  constexpr std::array kLetters{"_", ".", ":", "-", "=", "*", "#"};
  for (const auto& value : values) full = std::max(full, value.value_or(0));
  std::string text;
  for (const auto& value : values) {
    const double share = value > 0 ? *value / full : 0;
    const std::size_t level = std::lround(share * (kBlocks.size() - 1));
    text += value ? (screen.has_unicode ? kBlocks : kLetters).at(level) : " ";
  }
  return text;
}

}  // namespace rv::top
