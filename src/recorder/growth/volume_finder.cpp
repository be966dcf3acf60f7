#include "recorder/growth/volume_finder.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "model/format.hpp"
#include "os/file.hpp"
#include "probes/linux/volumes/written_files.hpp"

namespace rv {
namespace {

// Processes with the same view see the same files at the same paths. Empty if it is gone or hidden.
std::string view_of_files(int pid) {
  const auto root = read_link(format("/proc/{}/root", pid));
  return root ? read_link(format("/proc/{}/ns/mnt", pid)).value_or("") + *root : "";
}

// Asking one of these for its space contacts no server.
bool is_local(const Mount& mount) {
  constexpr std::array<std::string_view, 10> kTypes{"ext2", "ext3", "ext4",  "xfs",     "btrfs",
                                                    "zfs",  "f2fs", "tmpfs", "overlay", "vfat"};
  return std::ranges::count(kTypes, mount.type) != 0;
}

}  // namespace

VolumeFinder::VolumeFinder(std::vector<std::string> command)
    : command_(std::move(command)), own_view_(view_of_files(getpid())) {}

bool VolumeFinder::follow(Nanos now, std::span<const JobProcess> processes) {
  constexpr std::int64_t kLargeWrite = 1 << 20;
  constexpr Nanos kShortestPause = 250 * kMillisecond;
  constexpr Nanos kLongestPause = 60 * kSecond;
  constexpr Nanos kStartUp = kSecond;
  if (began_ == 0) began_ = now;
  // One process is looked at: one that may be writing a large file now, or else the most overdue.
  const JobProcess* chosen = nullptr;
  std::pair<bool, Nanos> best{};
  for (const JobProcess& process : processes) {
    Seen& seen = seen_[process.subject];
    if (std::exchange(seen.execs, process.execs) != process.execs) seen.pause = 0;
    const bool is_writing =
        process.written_bytes - std::exchange(seen.written_at_sample, process.written_bytes) >=
        kLargeWrite;
    // A fork starts with its parent's folder and files.
    const bool is_unknown = seen.pause == 0 && !process.is_fork;
    const bool is_due = is_unknown || (process.written_bytes != seen.written_at_look &&
                                       now - seen.looked >= seen.pause);
    const std::pair claim{is_writing, now - seen.looked};
    if ((is_writing || is_due) && claim > best) {
      best = claim;
      chosen = &process;
    }
  }
  // Wrappers change directory and mount things in the job's first moments.
  if (chosen != nullptr && (now - began_ < kStartUp || throttle_.is_due())) {
    Seen& seen = seen_[chosen->subject];
    if (seen.pause == 0 && now - began_ < 10 * kStartUp) view_.clear();
    throttle_.run([&] { look_at(chosen->pid, now); });
    seen.written_at_look = chosen->written_bytes;
    seen.looked = now;
    seen.pause = std::clamp(2 * seen.pause, kShortestPause, kLongestPause);
  }
  if (seen_.size() > 2 * processes.size() + 64) {
    std::erase_if(seen_, [&](const auto& one) {
      return std::ranges::find(processes, one.first, &JobProcess::subject) == processes.end();
    });
  }
  return std::exchange(has_news_, false);
}

void VolumeFinder::look_at(int pid, Nanos now) {
  constexpr Nanos kLongestMountsAge = 60 * kSecond;
  const std::string view = view_of_files(pid);
  if (view.empty()) return;
  // A path of the recorder's own still works once the job has ended.
  root_ = view == own_view_ ? "" : format("/proc/{}/root", pid);
  if (std::exchange(view_, view) != view || now - mounts_read_ > kLongestMountsAge)
    read_mounts(pid, now);

  const auto use = [&](const std::string& path) {
    const Mount* mount = mount_of(mounts_, path);
    FoundVolume* volume = add(mount);
    if (volume != nullptr && !std::exchange(volume->is_used, true)) {
      volume->mount_point = mount->point;
      has_news_ = true;
    }
    return volume;
  };
  use(read_link(format("/proc/{}/cwd", pid)).value_or(""));
  for (const WrittenFile& file : written_files(pid)) {
    FoundVolume* volume = use(file.path);
    if (volume == nullptr || file.position <= volume->largest_file) continue;
    volume->largest_file = file.position;
    volume->folder = file.path.substr(0, std::max<std::size_t>(file.path.rfind('/'), 1));
  }
}

void VolumeFinder::read_mounts(int pid, Nanos now) {
  constexpr std::size_t kMostGuesses = 32;
  mounts_ = parse_mounts(read_file(format("/proc/{}/mountinfo", pid)).value_or(""));
  mounts_read_ = now;
  const auto guess = [&](const Mount* mount) {
    // A container's /etc has single files from the host's disk.
    if (mount == nullptr || mount->point.starts_with("/etc/")) return;
    if (volumes_.size() < kMostGuesses || volumes_.contains(mount->device)) add(mount);
  };
  for (const std::string& argument : command_) {
    const std::size_t path = argument.starts_with('/') ? 0 : argument.find('=') + 1;
    guess(mount_of(mounts_, std::string_view(argument).substr(path)));
  }
  for (const Mount& mount : mounts_) {
    if (is_local(mount)) guess(&mount);
  }
}

FoundVolume* VolumeFinder::add(const Mount* mount) {
  constexpr std::size_t kMostVolumes = 48;
  if (mount == nullptr || mount->is_read_only || mount->type == "autofs" ||
      is_system_path(mount->point) ||
      (volumes_.size() == kMostVolumes && !volumes_.contains(mount->device)))
    return nullptr;
  const auto [place, is_new] = volumes_.try_emplace(mount->device, FoundVolume{mount->point});
  FoundVolume& volume = place->second;
  if (is_new || volume.path.starts_with("/proc/")) volume.path = root_ + mount->point;
  has_news_ |= is_new;
  return &volume;
}

}  // namespace rv
