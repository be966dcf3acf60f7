#pragma once

#include <string>
#include <vector>

#include "analysis/history/series_fold.hpp"
#include "analysis/pipeline/summary.hpp"

// Chooses the timelines of a report.
namespace rv::report {

enum class Style {
  Line,
  Limit,
  Total,    // The first line of a stacked chart. The layers are parts of it.
  Layer,    // The sum of its sources.
  Rest,     // What the layers before it leave of the total. It has no sources.
  Lane,     // The share of time in a phase.
  Readout,  // Shown as a number only.
};

struct Line {
  std::string label;
  Style style = Style::Line;
  Sources sources;
};

struct Track {
  std::string title;
  Unit unit = Unit::Count;
  std::vector<Line> lines;
  bool is_minor = false;  // Shown only on request.
};

struct Section {
  std::string title;
  std::string detail;
  bool is_open = true;
  std::vector<Track> tracks;
};

// Figures that were never measured are left out.
std::vector<Section> plan_tracks(const Summary& summary);

// Returns the sources of every line, in order.
std::vector<Sources> sources_of(const std::vector<Section>& sections);

}  // namespace rv::report
