#include "store/attempts.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "model/format.hpp"
#include "model/text.hpp"
#include "store/recording_reader.hpp"

namespace rv {
namespace {

constexpr std::size_t kLaunchIdLength = 8;

// Identifies a task within an attempt: no two of the attempt's recordings have the same key.
using TaskKey = std::pair<std::string, int>;

TaskKey task_key_of(const WriterName& writer_name) {
  return {writer_name.is_self_numbered || writer_name.launch.empty() ? writer_name.host : "",
          writer_name.task};
}

// The recordings that have the same attempt number and launch id.
struct LaunchGroup {
  Attempt attempt;
  std::string launch;
  std::size_t tasks = 0;
  std::set<TaskKey> task_keys;

  bool has_room_for(std::size_t more) const {
    return tasks == 0 || task_keys.size() + more <= tasks;
  }
};

// When files are gathered from several disks, two tries of one task may have the same attempt
// number. This sorts them, earliest first.
void sort_by_start(std::vector<RecordingPath>& tries) {
  if (tries.size() < 2) return;
  std::ranges::sort(tries, {}, [](const RecordingPath& path) {
    return read_header(path).value_or(RunHeader{}).began_wall;
  });
}

std::vector<LaunchGroup> list_launch_groups(const std::string& directory) {
  std::map<std::tuple<int, std::string, TaskKey>, std::vector<RecordingPath>> by_task;
  for (RecordingPath& path : list_recordings(directory)) {
    const WriterName writer_name = WriterName::of(path);
    std::vector<RecordingPath>& tries =
        by_task[{path.attempt, writer_name.launch, task_key_of(writer_name)}];
    tries.push_back(std::move(path));
  }
  std::map<std::tuple<int, std::string, std::size_t>, LaunchGroup> by_number;
  for (auto& [key, tries] : by_task) {
    const auto& [number, launch, task_key] = key;
    sort_by_start(tries);
    for (std::size_t try_index = 0; try_index < tries.size(); ++try_index) {
      LaunchGroup& group = by_number[{number, launch, try_index}];
      group.attempt.number = number;
      group.launch = launch;
      group.tasks = std::max<std::size_t>(group.tasks, WriterName::of(tries[try_index]).tasks);
      group.task_keys.insert(task_key);
      group.attempt.recordings.push_back(std::move(tries[try_index]));
    }
  }
  std::vector<LaunchGroup> groups;
  groups.reserve(by_number.size());
  for (auto& [key, group] : by_number) groups.push_back(std::move(group));
  return groups;
}

// Whether a group belongs to an earlier run of the same command. A new recorder must not join such
// a group, even if some of its tasks are missing.
bool is_over(const LaunchGroup& group, const Launch& launch) {
  constexpr Nanos kLongestSilence = 120 * kSecond;
  if (launch.is_unique) return false;
  const Nanos now = disk_time(group.attempt.recordings.front().directory);
  return std::ranges::all_of(group.attempt.recordings, [&](const RecordingPath& member) {
    if (now - member.extent().written_wall > kLongestSilence) return true;
    const auto ending = read_header_and_ending(member).ending;
    return ending && (!launch.task || ending->exit.has_failed());
  });
}

bool can_merge(const LaunchGroup& earlier, const LaunchGroup& later) {
  return earlier.tasks > 0 && earlier.has_room_for(later.task_keys.size()) &&
         std::ranges::none_of(later.task_keys,
                              [&](const auto& one) { return earlier.task_keys.contains(one); });
}

}  // namespace

WriterName WriterName::of(const RecordingPath& path) {
  const std::string_view name = path.writer;
  const std::size_t last = name.rfind('_');
  if (last == name.npos || last <= kLaunchIdLength || name[last - kLaunchIdLength - 1] != '_')
    return {path.writer};
  std::string_view numbers = name.substr(last + 1);
  const bool is_self_numbered = numbers.starts_with('n');
  if (is_self_numbered) numbers.remove_prefix(1);
  const auto task = parse_integer<int>(take_until(numbers, 'o'));
  const auto tasks = numbers.starts_with('f') ? parse_integer<int>(numbers.substr(1)) : -1;
  if (!task || !tasks || *task < 0 || *tasks < 0) return {path.writer};
  return {std::string(name.substr(0, last - kLaunchIdLength - 1)),
          std::string(name.substr(last - kLaunchIdLength, kLaunchIdLength)), *task, *tasks,
          is_self_numbered};
}

std::string WriterName::name() const {
  if (launch.empty()) return host;
  return format("{}_{}_{}{}of{}", host, launch, is_self_numbered ? "n" : "", task, tasks);
}

RecordingPath next_recording(const std::string& directory, const std::string& host,
                             const Launch& launch) {
  WriterName writer_name{safe_file_name(host), launch.id, launch.task.value_or(0), launch.tasks,
                         !launch.task};
  const std::vector<LaunchGroup> groups = list_launch_groups(directory);
  const LaunchGroup* joined = nullptr;
  for (const LaunchGroup& group : groups) {
    if (!launch.is_shared() || group.launch != launch.id) continue;
    if (launch.task && group.task_keys.contains(task_key_of(writer_name))) {
      joined = nullptr;
    } else if (joined == nullptr && group.has_room_for(1) && !is_over(group, launch)) {
      joined = &group;
    }
  }
  if (joined == nullptr) {
    const int next = groups.empty() ? 1 : groups.back().attempt.number + 1;
    return {directory, std::max(next, launch.first_attempt), writer_name.name()};
  }
  while (joined->task_keys.contains(task_key_of(writer_name))) ++writer_name.task;
  return {directory, joined->attempt.number, writer_name.name()};
}

std::vector<Attempt> list_attempts(const std::string& directory) {
  std::vector<LaunchGroup> merged;
  for (LaunchGroup& group : list_launch_groups(directory)) {
    const auto earlier = std::find_if(merged.rbegin(), merged.rend(), [&](const LaunchGroup& one) {
      return one.launch == group.launch;
    });
    if (earlier == merged.rend() || !can_merge(*earlier, group)) {
      merged.push_back(std::move(group));
      continue;
    }
    earlier->task_keys.merge(group.task_keys);
    earlier->attempt.number = group.attempt.number;
    std::ranges::move(group.attempt.recordings, std::back_inserter(earlier->attempt.recordings));
  }

  std::map<int, int> groups_per_number;
  for (const LaunchGroup& group : merged) ++groups_per_number[group.attempt.number];
  std::multimap<std::pair<int, Nanos>, Attempt> ordered;
  for (LaunchGroup& group : merged) {
    Attempt& attempt = group.attempt;
    const auto header = groups_per_number[attempt.number] > 1
                            ? read_header(attempt.recordings.front())
                            : std::nullopt;
    ordered.emplace(std::pair{attempt.number, header ? header->began_wall : 0}, std::move(attempt));
  }
  std::vector<Attempt> attempts;
  for (auto& [order, attempt] : ordered) {
    if (!attempts.empty()) attempt.number = std::max(attempt.number, attempts.back().number + 1);
    std::ranges::stable_sort(attempt.recordings, {}, [](const RecordingPath& path) {
      return task_key_of(WriterName::of(path));
    });
    attempts.push_back(std::move(attempt));
  }
  return attempts;
}

}  // namespace rv
