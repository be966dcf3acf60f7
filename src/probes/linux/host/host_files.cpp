#include "probes/linux/host/host_files.hpp"

#include <algorithm>

#include "model/text.hpp"
#include "probes/linux/host/polled_file.hpp"

namespace rv {
namespace {

std::optional<double> take_count_after(std::string_view& line, int skipped_words) {
  while (skipped_words-- > 0) take_word(line);
  return parse_count(take_word(line));
}

std::optional<double> less(std::optional<double> whole, std::optional<double> part) {
  if (!whole || !part) return std::nullopt;
  return std::max(0.0, *whole - *part);
}

}  // namespace

std::optional<HostCpuTimes> parse_host_cpu_times(std::string_view stat) {
  std::string_view line = take_until(stat, '\n');
  if (take_word(line) != "cpu") return std::nullopt;

  // The two guest columns that follow are already part of user and nice.
  enum Column { User, Nice, System, Idle, Iowait, Irq, SoftIrq, Steal };
  HostCpuTimes times;
  for (int column = User; column <= Steal; ++column) {
    const auto ticks = parse_count(take_word(line));
    if (!ticks) return std::nullopt;
    times.total += *ticks;
    if (column == Iowait) times.iowait = *ticks;
    if (column != Idle && column != Iowait) times.busy += *ticks;
  }
  while (take_until(stat, '\n').starts_with("cpu")) ++times.cpus;
  return times;
}

HostMemory parse_host_memory(std::string_view meminfo) {
  const auto bytes = [meminfo](std::string_view key) {
    auto value = keyed_count(meminfo, key);
    if (value) *value *= 1024;
    return value;
  };
  HostMemory memory{.total = bytes("MemTotal:"), .swap_total = bytes("SwapTotal:")};
  memory.used = less(memory.total, bytes("MemAvailable:"));
  memory.swap_used = less(memory.swap_total, bytes("SwapFree:"));
  memory.file_cache = less(bytes("Cached:"), bytes("Shmem:"));
  if (memory.file_cache) *memory.file_cache += bytes("Buffers:").value_or(0);
  return memory;
}

std::vector<DeviceBytes> parse_disk_bytes(std::string_view diskstats) {
  constexpr double kSectorBytes = 512;  // In this file, whatever the disk's own sector size.
  std::vector<DeviceBytes> disks;
  while (!diskstats.empty()) {
    std::string_view line = take_until(diskstats, '\n');
    if (!take_count_after(line, 1)) continue;
    const std::string_view name = take_word(line);
    const auto read = take_count_after(line, 2);
    const auto written = take_count_after(line, 3);
    if (read && written) disks.push_back({name, *read * kSectorBytes, *written * kSectorBytes});
  }
  return disks;
}

std::vector<DeviceBytes> parse_network_bytes(std::string_view net_dev) {
  std::vector<DeviceBytes> interfaces;
  while (!net_dev.empty()) {
    std::string_view line = take_until(net_dev, '\n');
    const std::string_view name = trim(take_until(line, ':'));
    const auto received = take_count_after(line, 0);
    const auto sent = take_count_after(line, 7);
    if (received && sent) interfaces.push_back({name, *received, *sent});
  }
  return interfaces;
}

}  // namespace rv
