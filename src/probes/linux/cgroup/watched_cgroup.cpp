#include "probes/linux/cgroup/watched_cgroup.hpp"

#include <utility>

#include "probes/linux/host/oom_event.hpp"

namespace rv {

WatchedCgroup::WatchedCgroup(std::string path, const CgroupFolders& folders,
                             std::optional<double> host_memory_bytes, Nanos period)
    : path_(std::move(path)),
      folders_(folders),
      host_memory_bytes_(host_memory_bytes),
      period_(period),
      reader_(folders, host_memory_bytes) {}

void WatchedCgroup::relocate(const CgroupFolders& folders) {
  folders_.is_own = folders.is_own;
  if (folders_ == folders) return;
  folders_ = folders;
  reader_ = CgroupReader(folders, host_memory_bytes_);
}

void WatchedCgroup::sample(Nanos now, SubjectIds& ids, RecordSink& sink, std::string& buffer) {
  const CgroupLimits& limits = reader_.read_limits(buffer);
  if (!is_subject()) {
    if (!folders_.is_own && !limits.any()) return;
    subject_ = {.id = ids.next(), .began = now, .info = CgroupInfo{path_, folders_.version()}};
    sample_.subject = subject_.id;
    sink.describe(subject_);
  }

  Readings& readings = sample_.readings;
  readings.set(Metric::CgroupMemoryLimitBytes, limits.memory_bytes);
  readings.set(Metric::CgroupMemoryHighBytes, limits.memory_high_bytes);
  readings.set(Metric::CgroupCpuLimitCores, limits.cpu_cores);
  if (rate_readings_.gives_rates(now, period_)) {
    throttled_seconds_.add(reader_.read_rates(rate_readings_.mark(now), readings, buffer));
    readings.set(Metric::CpuThrottledTime, throttled_seconds_.total());
  }
  sample_memory(now, sink, buffer);
}

void WatchedCgroup::sample_memory(Nanos now, RecordSink& sink, std::string& buffer) {
  if (!is_subject()) return;
  reader_.read_memory(sample_.readings, buffer);
  update_near_limit(now);
  const double kills = oom_kills_.add(reader_.read_oom_kills(buffer));
  sample_.readings.set(Metric::OomKills, oom_kills_.total());

  sample_.time = now;
  sample_.span = samples_.mark(now);
  sink.sample(sample_);
  if (kills > 0) sink.event(oom_kill_event(now, subject_.id, kills, "in cgroup " + path_));
}

void WatchedCgroup::end(Nanos now, RecordSink& sink) {
  if (!is_subject()) return;
  subject_.ended = now;
  sink.describe(subject_);
}

// Growth counts too, since a job can go from half its limit to a kill between two slow readings.
void WatchedCgroup::update_near_limit(Nanos now) {
  constexpr double kNearShare = 0.9;
  constexpr int kPeriodsAhead = 2;
  const auto held = sample_.readings.get(Metric::CgroupMemoryHeldBytes);
  if (trend_readings_.due(now, period_)) {
    const Nanos span = trend_readings_.mark(now);
    const double rate = per_second(held_growth_.to(held), span).value_or(0);
    expected_growth_ = rate * to_seconds(kPeriodsAhead * std::max(span, period_));
  }
  const auto limit = limits().memory_bytes;
  near_memory_limit_ = held && limit && *held + expected_growth_ >= kNearShare * *limit;
}

}  // namespace rv
