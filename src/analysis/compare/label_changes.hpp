#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/compare/repeats.hpp"
#include "analysis/runs/setup_names.hpp"

namespace rv {

// A part of the setup, a tag, or the command's arguments, before and after.
struct LabelChange {
  enum class Kind { Arguments, Tag, Setup };

  Kind kind = Kind::Arguments;
  std::string key;  // Empty for the arguments.
  // One is empty if it was not recorded, which is no change.
  std::optional<std::string> before;
  std::optional<std::string> after;

  bool is_change() const { return before && after; }
  // Such as "arguments", "tag lr" or "git commit".
  std::string title() const;
};

std::string_view name_of(LabelChange::Kind kind);

// What differs between two sets of repeats. What varies within one of them is left out.
std::vector<LabelChange> find_label_changes(const RunSet& before, const RunSet& after);

// The titles of what varies within a set of repeats, apart from seeds and trackers' ids.
std::vector<std::string> varying_labels(const RunSet& runs);

}  // namespace rv
