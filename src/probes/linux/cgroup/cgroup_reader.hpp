#pragma once

#include <optional>
#include <string>

#include "model/readings.hpp"
#include "probes/linux/cgroup/locate.hpp"
#include "probes/linux/host/pacing.hpp"
#include "probes/linux/host/polled_file.hpp"
#include "probes/linux/host/pressure.hpp"

namespace rv {

struct CgroupLimits {
  std::optional<double> memory_bytes;
  std::optional<double> memory_high_bytes;
  std::optional<double> cpu_cores;

  bool any() const { return memory_bytes || memory_high_bytes || cpu_cores; }
};

// Reads one cgroup's files, and hides the differences between the two versions.
class CgroupReader {
 public:
  // A memory limit above `host_memory_bytes` can never be reached, so it counts as no limit.
  CgroupReader(const CgroupFolders& folders, std::optional<double> host_memory_bytes);

  // A limit whose file can no longer be read stays as it was: a scheduler may remove the cgroup
  // between the job's end and the last sample.
  const CgroupLimits& read_limits(std::string& buffer);
  const CgroupLimits& limits() const { return limits_; }

  void read_memory(Readings& readings, std::string& buffer);
  std::optional<double> read_oom_kills(std::string& buffer);

  // Sets the rates over `span`, the time since the last call, and returns the throttled seconds.
  std::optional<double> read_rates(Nanos span, Readings& readings, std::string& buffer);

 private:
  std::optional<double> effective_limit(std::optional<double> memory_limit) const;
  void read_memory_limits(std::string& buffer);
  void read_cpu_quota(std::string& buffer);

  int memory_version_;
  int cpu_version_;
  bool inherits_hidden_limit_;
  std::optional<double> host_memory_bytes_;
  CgroupLimits limits_;

  PolledFile memory_limit_;
  PolledFile memory_high_;
  PolledFile memory_charged_;
  PolledFile memory_stat_;
  PolledFile memory_events_;
  PolledFile cpu_quota_;
  PolledFile cpu_period_;
  PolledFile cpu_stat_;
  PolledFile cpu_nanoseconds_;
  PressureGauge cpu_pressure_;
  PressureGauge memory_pressure_;
  PressureGauge io_pressure_;

  CounterStep used_seconds_;
  CounterStep periods_;
  CounterStep throttled_periods_;
};

inline std::optional<double> tighter(std::optional<double> a, std::optional<double> b) {
  return !a || (b && *b < *a) ? b : a;
}

}  // namespace rv
