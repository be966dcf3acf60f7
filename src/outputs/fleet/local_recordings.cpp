#include "outputs/fleet/local_recordings.hpp"

#include <algorithm>

#include "os/clock.hpp"

namespace rv::fleet {

void LocalRecordings::update(bool is_last) {
  if (is_last || monotonic_now() >= listing_due_) look_for_recordings();
  for (LiveRecording& recording : recordings_) {
    if (!recording.outline().ending) recording.update();
  }
  if (!recordings_.empty() && (is_last || monotonic_now() >= summary_due_)) renew_summary();
}

void LocalRecordings::look_for_recordings() {
  constexpr Nanos kLongestPause = 10 * kSecond;
  auto listed = list_recordings(own_.directory);
  // Tasks join early, and every host lists the one shared folder.
  if (!recordings_.empty()) {
    const Nanos age = monotonic_now() - recordings_.front().outline().header.began;
    listing_due_ = monotonic_now() + std::min(age / 10, kLongestPause);
  }
  if (listed == listed_) return;

  Run attempt = open_attempt_of(own_);
  const auto own = std::ranges::find(attempt.recordings, own_, &Recording::path);
  // A file whose header is still to come has no origin.
  if (own == attempt.recordings.end() || own->origin == 0) return;
  run_.directory = attempt.directory;
  run_.attempt = attempt.attempt;
  run_.expected_tasks = attempt.expected_tasks;
  for (const Recording& recording : attempt.recordings) {
    if (recording.origin == 0) {
      listed.clear();
    } else if (recording.host == own->host &&
               std::ranges::count(run_.recordings, recording.path, &Recording::path) == 0) {
      run_.recordings.push_back(recording);
      run_.recordings.back().index = recordings_.size();
      recordings_.emplace_back(run_.recordings.back());
    }
  }
  listed_ = std::move(listed);
}

void LocalRecordings::renew_summary() {
  constexpr Nanos kRestPerWork = 100;
  const Nanos began = thread_cpu_time();
  std::vector<FoldedRecording> parts;
  parts.reserve(recordings_.size());
  for (const LiveRecording& one : recordings_)
    parts.push_back({one.recording(), one.outline(), one.fold()});
  summary_ = summarize(run_, parts);
  summary_due_ = monotonic_now() + kRestPerWork * (thread_cpu_time() - began);
}

}  // namespace rv::fleet
