#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace rv {

// From /proc/stat, in clock ticks summed over the CPUs.
struct HostCpuTimes {
  double busy = 0;
  double iowait = 0;
  double total = 0;
  int cpus = 0;
};

std::optional<HostCpuTimes> parse_host_cpu_times(std::string_view stat);

// From /proc/meminfo, in bytes.
struct HostMemory {
  std::optional<double> total;
  std::optional<double> used;
  std::optional<double> file_cache;
  std::optional<double> swap_total;
  std::optional<double> swap_used;
};

HostMemory parse_host_memory(std::string_view meminfo);

// The bytes that a disk has read and written, or that a network interface has received and sent.
struct DeviceBytes {
  std::string_view name;
  double in = 0;
  double out = 0;
};

std::vector<DeviceBytes> parse_disk_bytes(std::string_view diskstats);
std::vector<DeviceBytes> parse_network_bytes(std::string_view net_dev);

}  // namespace rv
