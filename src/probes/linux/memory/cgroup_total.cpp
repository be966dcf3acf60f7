#include "probes/linux/memory/cgroup_total.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "os/clock.hpp"

namespace rv::memory {
namespace {

// A process that moves leaves its pages charged to its old cgroup.
constexpr double kMostBytesAtMove = 16 << 20;
constexpr std::size_t kMostOthers = 16;
// The others' sizes are subtracted, which is wrong by what they share among themselves.
constexpr double kLargestShareOfOthers = 0.04;
constexpr Nanos kLongestTrustInSleeper = 2 * kSecond;
constexpr Nanos kShortestPause = 200 * kMillisecond;
constexpr Nanos kLongestPause = 10 * kSecond;

bool has_child_cgroups(const std::string& folder) {
  struct stat status{};
  return stat(folder.c_str(), &status) != 0 || status.st_nlink > 2;
}

}  // namespace

void CgroupTotal::follow(const std::string& folder, double job_bytes) {
  if (folder == folder_) return;
  folder_ = folder;
  const bool has_left_pages = std::exchange(has_followed_, true) && job_bytes > kMostBytesAtMove;
  stat_ = PolledFile(folder.empty() || has_left_pages ? "" : folder + "/memory.stat");
  next_try_ = pause_ = 0;
}

std::optional<double> CgroupTotal::read(Nanos now, std::span<const MemoryCounters> job,
                                        const AddressSpaces& spaces) {
  if (folder_.empty() || now < next_try_) return std::nullopt;
  const auto bytes = read_job_bytes(now, job, spaces);
  next_try_ = bytes ? 0 : now + pause_;
  pause_ = bytes ? 0 : std::clamp(2 * pause_, kShortestPause, kLongestPause);
  return bytes;
}

std::optional<double> CgroupTotal::read_job_bytes(Nanos now, std::span<const MemoryCounters> job,
                                                  const AddressSpaces& spaces) {
  // The list is read last, so that it has every process whose memory is in the figure.
  const std::string_view stat = stat_.read(buffer_);
  auto bytes = keyed_count(stat, "anon");
  if (!bytes) bytes = keyed_count(stat, "total_rss");  // Version 1.
  if (!bytes || has_child_cgroups(folder_)) return std::nullopt;
  // Version 1 keeps the list from when the file was opened.
  const auto listed = parse_pids(read_file(folder_ + "/cgroup.procs").value_or(""));
  std::set<int> others(listed.begin(), listed.end());
  for (const MemoryCounters& process : job) {
    if (others.erase(process.pid) == 0) return std::nullopt;
  }
  // A process in another pid namespace is listed as 0.
  if (others.size() > kMostOthers || others.contains(0)) return std::nullopt;
  std::erase_if(others_, [&](const auto& known) { return !others.contains(known.first); });
  double of_others = 0;
  for (const int pid : others) {
    const auto of_other = bytes_of_other(now, pid, spaces);
    if (!of_other) return std::nullopt;
    of_others += *of_other;
  }
  if (of_others > kLargestShareOfOthers * *bytes) return std::nullopt;
  return *bytes - of_others;
}

// Most of them sleep, and then only swapping changes their size.
std::optional<double> CgroupTotal::bytes_of_other(Nanos now, int pid, const AddressSpaces& spaces) {
  Other& other = others_[pid];
  const auto cpu_time = process_cpu_time(pid);
  if (!cpu_time || cpu_time != other.cpu_time || now - other.read >= kLongestTrustInSleeper) {
    const auto memory = spaces.memory(pid);
    if (!memory) return std::nullopt;
    other = {cpu_time, now, static_cast<double>(memory->anonymous)};
  }
  return other.bytes;
}

}  // namespace rv::memory
