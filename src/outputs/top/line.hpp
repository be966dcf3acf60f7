#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rv::top {

enum class Style { Plain, Bold, Faint, Accent, Warning, Critical };

// What the terminal can show.
struct Screen {
  std::size_t columns = 80;
  std::size_t rows = 24;
  bool has_unicode = true;
  bool has_styles = false;
  bool has_colors = false;
};

// One row of the screen. Whatever is added to it is made printable, so only styles add escapes.
class Line {
 public:
  Line& add(std::string_view text, Style style = Style::Plain);
  // Both cut or pad the text to `columns`, and leave a space after it.
  Line& add_left(std::string_view text, std::size_t columns, Style style = Style::Plain);
  Line& add_right(std::string_view text, std::size_t columns, Style style = Style::Plain);

  std::size_t width() const { return width_; }
  // The text is cut to the terminal's width.
  std::string text(const Screen& screen) const;

 private:
  std::vector<std::pair<std::string, Style>> pieces_;
  std::size_t width_ = 0;
};

using Lines = std::vector<Line>;

// Puts `right` at the right edge, and cuts `left` to fit before it.
Line left_and_right(std::string_view left, Style left_style, std::string_view right,
                    Style right_style, const Screen& screen);

// `share` is from 0 to 1.
void add_bar(Line& line, double share, std::size_t columns, Style style, const Screen& screen);

// Draws a column for each value, from 0 to `full` or to the highest if that is more. Gaps stay
// blank.
std::string sparkline(std::span<const std::optional<double>> values, double full,
                      const Screen& screen);

}  // namespace rv::top
