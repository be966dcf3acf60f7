#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rv {

// Text for a terminal is laid out for this many columns.
inline constexpr std::size_t kPageWidth = 100;

// Columns of text, each as wide as its widest cell. Cells are made printable.
class Table {
 public:
  // One letter a column: 'l' or 'r' for its alignment.
  explicit Table(std::string alignments) : alignments_(std::move(alignments)) {}

  // A row may have fewer cells than there are columns.
  void add(std::vector<std::string> cells);
  // A line that spans the columns.
  void add_heading(std::string_view text);

  bool empty() const { return rows_.empty(); }
  // Lines are cut at `width`.
  std::string text(std::size_t width = kPageWidth) const;

 private:
  struct Row {
    std::vector<std::string> cells;
    bool is_heading = false;
  };

  std::string alignments_;
  std::vector<Row> rows_;
};

// A printable paragraph, broken at spaces. It starts with `prefix`, and later lines are indented by
// the prefix's width.
std::string paragraph(std::string_view prefix, std::string_view text);

// Puts a blank line between the sections that are not empty.
std::string join_sections(std::vector<std::string> sections);

// "1 sample", "2 samples".
std::string count_of(double count, std::string_view singular, std::string_view plural = "");

}  // namespace rv
