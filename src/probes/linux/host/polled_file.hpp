#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "os/file.hpp"

namespace rv {

// A kernel file that is read repeatedly through one descriptor, opened at the first reading. If the
// file is missing, opening is retried at every tenth reading. An empty path is never opened.
class PolledFile {
 public:
  PolledFile() = default;
  explicit PolledFile(std::string path) : path_(std::move(path)) {}

  // Empty text if it cannot be read. The result points into `buffer`. `last_wanted` is as for
  // read_all(), and spares the kernel from making up a long file anew for each page of it.
  std::string_view read(std::string& buffer, std::string_view last_wanted = {});

 private:
  std::string path_;
  Fd file_;
  int readings_until_retry_ = 0;
};

// Parses a whole number that is not negative. White space around it is allowed.
std::optional<double> parse_count(std::string_view text);

// The number after `key` in lines such as "anon 4096" or "MemTotal:  1024 kB" (key "MemTotal:").
std::optional<double> keyed_count(std::string_view text, std::string_view key);

// From a pressure file: the seconds in which at least one task was stalled.
std::optional<double> parse_stalled_seconds(std::string_view text);

}  // namespace rv
