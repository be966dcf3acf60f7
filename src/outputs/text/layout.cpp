#include "outputs/text/layout.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/text.hpp"

namespace rv {

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back({std::move(cells)});
}

void Table::add_heading(std::string_view text) {
  rows_.push_back({{printable(text)}, /*is_heading=*/true});
}

std::string Table::text(std::size_t width) const {
  std::vector<std::size_t> widths(alignments_.size());
  for (const Row& row : rows_) {
    for (std::size_t i = 0; !row.is_heading && i < row.cells.size(); ++i) {
      widths.at(i) = std::max(widths.at(i), display_width(row.cells[i]));
    }
  }
  std::string text;
  for (const Row& row : rows_) {
    std::string line = row.is_heading ? row.cells.front() : "";
    for (std::size_t i = 0; !row.is_heading && i < row.cells.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string padding(widths[i] - display_width(row.cells[i]), ' ');
      line += alignments_[i] == 'r' ? padding + row.cells[i] : row.cells[i] + padding;
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += shorten(line, width) + '\n';
  }
  return text;
}

std::string paragraph(std::string_view prefix, std::string_view text) {
  const std::string safe = printable(text);
  const std::size_t indent = display_width(prefix);
  std::string lines(prefix);
  std::size_t column = indent;
  std::string_view rest = safe;
  for (auto word = take_word(rest); !word.empty(); word = take_word(rest)) {
    const std::size_t width = display_width(word);
    if (column > indent && column + 1 + width > kPageWidth) {
      lines.append("\n").append(indent, ' ');
      column = indent;
    } else if (column > indent) {
      lines += ' ';
      ++column;
    }
    lines += word;
    column += width;
  }
  return lines + '\n';
}

std::string join_sections(std::vector<std::string> sections) {
  std::erase(sections, "");
  return join(sections, "\n");
}

std::string count_of(double count, std::string_view singular, std::string_view plural) {
  if (count == 1) return format("1 {}", singular);
  return plural.empty() ? format("{:.0f} {}s", count, singular)
                        : format("{:.0f} {}", count, plural);
}

}  // namespace rv
