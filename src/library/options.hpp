#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/observations/labels.hpp"

namespace rv::library {

// Option values by name, such as "log_every".
using Options = std::map<std::string, std::string>;

// Splits "name=value". Throws UsageError for a name that is not `known`.
std::pair<std::string, std::string> read_option(const char* entry,
                                                std::span<const std::string_view> known);
// Reads such strings up to a null.
Options read_options(const char* const* entries, std::span<const std::string_view> known);

// What a watch asks of its recorder.
struct WatchOptions {
  Options values;  // The program checks these.
  Labels labels;
  bool keeps_run = true;
  std::vector<std::string> flags;  // Further arguments for the program.

  // Throws UsageError.
  static WatchOptions read(const char* const* entries);
  // As "name=NAME" and "tag=KEY=VALUE".
  std::vector<std::string> labels_as_texts() const;

  bool operator==(const WatchOptions&) const = default;
};

}  // namespace rv::library
