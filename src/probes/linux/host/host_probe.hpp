#pragma once

#include <string>

#include "model/records.hpp"
#include "probes/linux/host/dev_shm.hpp"
#include "probes/linux/host/pacing.hpp"
#include "probes/linux/host/polled_file.hpp"
#include "probes/linux/host/pressure.hpp"
#include "probes/linux/host/traffic.hpp"

namespace rv {

// Samples the whole machine as kHostSubject, which the caller describes.
class HostProbe {
 public:
  // `root` is a prefix for /proc, /sys and /dev, which tests use.
  explicit HostProbe(const std::string& root, Nanos period = kSecond);

  // Call on every tick: it reads once a period, or when forced. /dev/shm is the one that `pid`
  // sees, and is read more often while it is over half full.
  void sample(Nanos now, int pid, RecordSink& sink, bool force);
  bool is_dev_shm_filling() const { return dev_shm_is_filling_; }

 private:
  void read_rates(Nanos span);
  void read_cpu();
  void read_memory();
  void read_oom_kills(Nanos now, RecordSink& sink);
  void read_dev_shm(int pid);

  Nanos period_;
  PeriodTimer samples_;
  PeriodTimer full_readings_;
  PeriodTimer rate_readings_;

  PolledFile stat_;
  PolledFile meminfo_;
  PolledFile vmstat_;
  HostTraffic disks_;
  HostTraffic network_;
  PressureGauge cpu_pressure_;
  PressureGauge memory_pressure_;
  PressureGauge io_pressure_;
  DevShm dev_shm_;

  CounterStep busy_ticks_;
  CounterStep total_ticks_;
  double iowait_ticks_ = 0;
  CounterGrowth oom_kills_;
  bool dev_shm_is_filling_ = false;

  Sample sample_{.subject = kHostSubject};
  std::string buffer_;
};

}  // namespace rv
