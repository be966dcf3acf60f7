#pragma once

#include <optional>
#include <string>

#include "model/records.hpp"
#include "probes/linux/cgroup/cgroup_reader.hpp"

namespace rv {

// One of the job's cgroups, or an ancestor. It becomes a subject if the job is directly in it or it
// has a limit. Until then only its limits are read.
class WatchedCgroup {
 public:
  WatchedCgroup(std::string path, const CgroupFolders& folders,
                std::optional<double> host_memory_bytes, Nanos period);

  void relocate(const CgroupFolders& folders);

  void sample(Nanos now, SubjectIds& ids, RecordSink& sink, std::string& buffer);
  // Reads memory alone, and repeats the other figures.
  void sample_memory(Nanos now, RecordSink& sink, std::string& buffer);
  void end(Nanos now, RecordSink& sink);

  const CgroupLimits& limits() const { return reader_.limits(); }
  bool near_memory_limit() const { return near_memory_limit_; }

 private:
  bool is_subject() const { return subject_.id != kNoSubject; }
  void update_near_limit(Nanos now);

  std::string path_;
  CgroupFolders folders_;
  std::optional<double> host_memory_bytes_;
  Nanos period_;
  CgroupReader reader_;

  Subject subject_;
  Sample sample_;
  PeriodTimer samples_;
  PeriodTimer rate_readings_;
  CounterGrowth oom_kills_;
  CounterGrowth throttled_seconds_;

  PeriodTimer trend_readings_;
  CounterStep held_growth_;
  double expected_growth_ = 0;
  bool near_memory_limit_ = false;
};

}  // namespace rv
