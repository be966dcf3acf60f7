#pragma once

#include <optional>
#include <string>

#include "model/time.hpp"
#include "probes/linux/host/polled_file.hpp"

namespace rv::memory {

// Counts the huge pages that the kernel has made on the whole host. One page fault can bring a huge
// page, so a few faults leave much doubt, which this often settles without a measurement.
class HugePages {
 public:
  explicit HugePages(const std::string& proc);

  // The bytes made since the last restart(), or since the start. Empty if that is not known.
  // `job_changed` is when the job's counters last changed: only a later fault needs a new reading.
  std::optional<double> bytes_made(Nanos now, Nanos job_changed);
  // Counts from the last reading.
  void restart() { first_ = latest_; }

 private:
  std::optional<double> read();

  PolledFile vmstat_;
  std::string buffer_;
  std::optional<double> first_;
  std::optional<double> latest_;
  std::optional<Nanos> last_read_;
  std::string settings_;
  std::optional<bool> has_other_sizes_;
};

}  // namespace rv::memory
