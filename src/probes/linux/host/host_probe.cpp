#include "probes/linux/host/host_probe.hpp"

#include "probes/linux/host/host_files.hpp"
#include "probes/linux/host/oom_event.hpp"

namespace rv {

HostProbe::HostProbe(const std::string& root, Nanos period)
    : period_(period),
      stat_(root + "/proc/stat"),
      meminfo_(root + "/proc/meminfo"),
      vmstat_(root + "/proc/vmstat"),
      disks_(root, HostTraffic::Kind::Disks),
      network_(root, HostTraffic::Kind::Network),
      cpu_pressure_(root + "/proc/pressure/cpu"),
      memory_pressure_(root + "/proc/pressure/memory"),
      io_pressure_(root + "/proc/pressure/io"),
      dev_shm_(root) {}

void HostProbe::sample(Nanos now, int pid, RecordSink& sink, bool force) {
  if (force || full_readings_.due(now, period_)) {
    full_readings_.mark(now);
    if (rate_readings_.gives_rates(now, period_)) read_rates(rate_readings_.mark(now));
    read_memory();
    read_oom_kills(now, sink);
  } else if (!dev_shm_is_filling_ || !samples_.due(now, period_ / kUrgentSpeedUp)) {
    return;
  }
  read_dev_shm(pid);
  sample_.time = now;
  sample_.span = samples_.mark(now);
  sink.sample(sample_);
}

void HostProbe::read_rates(Nanos span) {
  read_cpu();
  Readings& readings = sample_.readings;
  const HostTraffic::Step disks = disks_.read(buffer_);
  readings.set(Metric::HostDiskReadRate, per_second(disks.in, span));
  readings.set(Metric::HostDiskWriteRate, per_second(disks.out, span));
  const HostTraffic::Step network = network_.read(buffer_);
  readings.set(Metric::HostNetworkReceiveRate, per_second(network.in, span));
  readings.set(Metric::HostNetworkSendRate, per_second(network.out, span));
  readings.set(Metric::HostCpuPressurePercent, cpu_pressure_.read_percent(span, buffer_));
  readings.set(Metric::HostMemoryPressurePercent, memory_pressure_.read_percent(span, buffer_));
  readings.set(Metric::HostIoPressurePercent, io_pressure_.read_percent(span, buffer_));
}

void HostProbe::read_cpu() {
  // Sandboxes such as gVisor leave every column at zero. The percentages are then unknown.
  const HostCpuTimes times = parse_host_cpu_times(stat_.read(buffer_)).value_or(HostCpuTimes{});
  const auto known = [](double value) { return value > 0 ? std::optional(value) : std::nullopt; };
  const auto total = total_ticks_.to(known(times.total));
  // The kernel moves time between idle and iowait after the fact, so iowait can fall.
  const double iowait = times.iowait - std::exchange(iowait_ticks_, times.iowait);

  Readings& readings = sample_.readings;
  readings.set(Metric::HostCpus, known(times.cpus));
  readings.set(Metric::HostCpuPercent, percent_of(busy_ticks_.to(times.busy), total));
  readings.set(Metric::HostIowaitPercent, percent_of(iowait, total));
}

void HostProbe::read_memory() {
  const HostMemory memory = parse_host_memory(meminfo_.read(buffer_));
  Readings& readings = sample_.readings;
  readings.set(Metric::HostMemoryTotalBytes, memory.total);
  readings.set(Metric::HostMemoryUsedBytes, memory.used);
  readings.set(Metric::HostFileCacheBytes, memory.file_cache);
  readings.set(Metric::HostSwapTotalBytes, memory.swap_total);
  readings.set(Metric::HostSwapUsedBytes, memory.swap_used);
}

void HostProbe::read_oom_kills(Nanos now, RecordSink& sink) {
  const double kills = oom_kills_.add(keyed_count(vmstat_.read(buffer_, "oom_kill "), "oom_kill"));
  sample_.readings.set(Metric::HostOomKills, oom_kills_.total());
  if (kills > 0) sink.event(oom_kill_event(now, kHostSubject, kills, "on this host"));
}

void HostProbe::read_dev_shm(int pid) {
  const auto space = dev_shm_.read(pid);
  dev_shm_is_filling_ = space && space->used > space->total / 2;
  sample_.readings.set(Metric::DevShmUsedBytes, space ? std::optional(space->used) : std::nullopt);
  sample_.readings.set(Metric::DevShmTotalBytes,
                       space ? std::optional(space->total) : std::nullopt);
}

}  // namespace rv
