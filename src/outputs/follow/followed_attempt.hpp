#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/pipeline/live_recording.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"
#include "os/file.hpp"
#include "os/warn.hpp"

namespace rv {

// The recordings that a follower reads: its own, and those of other tasks of the attempt while it
// writes an output that covers them.
class FollowedAttempt {
 public:
  using Recordings = std::vector<LiveRecording*>;
  enum class Hosts { Own, All };

  // What is kept of each recording depends on the outputs that this follower may come to write.
  FollowedAttempt(const Recording& own, bool needs_metrics, bool needs_gpus)
      : keep_on_host_(needs_gpus ? Keep::Gpus : Keep::Nothing) {
    if (needs_metrics) keep_on_host_ = Keep::FoldAndState;
    const Keep keep = std::max(keep_on_host_, Keep::Fold);
    all_ = on_host_ = {&by_writer_.try_emplace(own.path.writer, own, keep).first->second};
  }

  // Looks for tasks that have joined. It does so ever more rarely, except the last time.
  void find_tasks(Hosts hosts, bool is_last) {
    constexpr Nanos kLongestPause = 10 * kSecond;
    const Recording& recording = own().recording();
    const WriterName writer = WriterName::of(recording.path);
    const Nanos now = monotonic_now();
    const bool is_due =
        hosts != listed_for_ || now >= listing_due_ || (is_last && listing_due_ != kForever);
    if (writer.launch.empty() || !is_due) return;

    const std::vector<RecordingPath> paths = list_tasks_with(recording.path);
    if (paths.empty()) return;
    if (hosts == Hosts::All) allow_many_descriptors();
    bool has_all = std::ssize(paths) == writer.tasks;
    all_.clear();
    for (const RecordingPath& path : paths) {
      const bool is_on_host = WriterName::of(path).host == writer.host;
      if (!is_on_host && hosts == Hosts::Own) continue;
      LiveRecording* task = find_or_open(path, is_on_host);
      if (task != nullptr) all_.push_back(task);
      has_all &= task != nullptr;
    }
    // Tasks join early, and listing is costly when every host does it in one shared directory.
    listing_due_ =
        has_all ? kForever : now + std::min((now - recording.origin) / 10, kLongestPause);
    listed_for_ = hosts;
  }

  // Reads what is new in the other tasks' recordings. Returns false if the deadline cut that short.
  bool read_others(Hosts hosts, Nanos deadline = kForever) {
    bool is_up_to_date = true;
    for (LiveRecording* task : hosts == Hosts::Own ? on_host_ : all_) {
      if (task == &own() || unreadable_.contains(task)) continue;
      try {
        is_up_to_date &= task->read(deadline);
      } catch (const Error& error) {
        warn(format("{}. Live outputs go on without that task.", error.what()));
        unreadable_.insert(task);
      }
    }
    return is_up_to_date;
  }

  LiveRecording& own() const { return *on_host_.front(); }
  // Its own comes first, and each keeps its place.
  const Recordings& on_host() const { return on_host_; }
  // In the order of their tasks.
  const Recordings& all() const { return all_; }

 private:
  using Keep = LiveRecording::Keep;

  static std::vector<RecordingPath> list_tasks_with(const RecordingPath& own) {
    for (Attempt& attempt : list_attempts(own.directory)) {
      if (std::ranges::count(attempt.recordings, own) != 0) return std::move(attempt.recordings);
    }
    return {};
  }

  // Null while the recording has no header.
  LiveRecording* find_or_open(const RecordingPath& path, bool is_on_host) {
    if (const auto known = by_writer_.find(path.writer); known != by_writer_.end())
      return &known->second;
    if (!read_header(path)) return nullptr;
    const Keep keep = is_on_host ? keep_on_host_ : Keep::Gpus;
    LiveRecording& task =
        by_writer_.try_emplace(path.writer, open_run(path).recordings.front(), keep).first->second;
    if (is_on_host) on_host_.push_back(&task);
    return &task;
  }

  Keep keep_on_host_;
  std::map<std::string, LiveRecording> by_writer_;
  Recordings on_host_;
  Recordings all_;
  std::set<const LiveRecording*> unreadable_;
  std::optional<Hosts> listed_for_;
  Nanos listing_due_ = 0;
};

}  // namespace rv
