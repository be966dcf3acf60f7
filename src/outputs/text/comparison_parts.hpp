#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/compare/comparison.hpp"
#include "outputs/text/layout.hpp"

// What the comparison of two sides and that of many groups both print.
namespace rv {

// Such as "1.20 s" or "3 points", and the same with its sign.
std::string show_size(double size, Unit unit);
std::string show_difference(double size, Unit unit);

// The cells for a change's difference, noise and verdict.
std::vector<std::string> verdict_cells(const Change& change, Unit unit);

// The runs' names and directories, and below them their command.
std::string run_lines(std::string_view prefix, const RunSet& runs);

// One side of a change of labels, for people.
std::string show_label(const LabelChange& change, const std::string& value);

// Collects the rows whose verdict is unknown, and then says why, once for each reason.
class UnknownRows {
 public:
  void add(std::string name, const Change& change);
  std::string text() const;

 private:
  std::map<Change::Doubt, std::vector<std::string>> names_;
};

// Says whether the noise was measured or assumed.
std::string noise_line(const Comparison& comparison);
std::string note_lines(const std::vector<std::string>& notes);

// All that is printed of two sides, with these notes.
std::string sides_as_text(const Comparison& comparison, const std::vector<std::string>& notes);

}  // namespace rv
