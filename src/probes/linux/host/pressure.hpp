#pragma once

#include <optional>
#include <string>
#include <utility>

#include "probes/linux/host/pacing.hpp"
#include "probes/linux/host/polled_file.hpp"

namespace rv {

// Reads one pressure file, of the host or of a cgroup. The kernel's own averages lag by ten seconds
// or more, so the percentage is computed from its running total.
class PressureGauge {
 public:
  PressureGauge() = default;
  explicit PressureGauge(std::string path) : file_(std::move(path)) {}

  // `span` is the time since the last call.
  std::optional<double> read_percent(Nanos span, std::string& buffer) {
    return percent_of(stalled_.to(parse_stalled_seconds(file_.read(buffer))), to_seconds(span));
  }

 private:
  PolledFile file_;
  CounterStep stalled_;
};

}  // namespace rv
