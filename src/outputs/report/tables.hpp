#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/summary.hpp"

// The figures of a report that do not follow the selected time.
namespace rv::report {

struct Tile {
  std::string label;
  std::string value;
  std::string detail;
};

struct Cell {
  std::string text;             // Empty where nothing was measured.
  std::optional<double> value;  // To sort by.
  // A stretch of the run that the cell is a link to, in seconds.
  std::optional<std::pair<double, double>> moment;
};

struct Grid {
  std::string title;
  std::string note;
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;
};

std::vector<Tile> make_tiles(const Summary& summary);

// Empty tables and columns are left out.
std::vector<Grid> make_tables(const Summary& summary);

}  // namespace rv::report
