#include "analysis/live/live_run.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/quantities.hpp"
#include "os/clock.hpp"

namespace rv {

LiveHost::LiveHost(Recording recording)
    : recording_(std::move(recording)),
      reader_(recording_.path),
      present_(recording_.window.end, fold_),
      window_(recording_.window, present_),
      taker_(window_) {}

Window LiveHost::covered() const {
  return {std::max(recording_.window.begin, outline().header.began),
          std::min(recording_.window.end, outline().last_time)};
}

bool LiveHost::is_over() const {
  return outline().ending && outline().last_time <= recording_.window.end;
}

LiveRun::LiveRun(RunQuery query) : query_(std::move(query)) {
  open();
  update();
  const bool is_past_the_end = std::ranges::all_of(hosts_, [](const LiveHost& host) {
    return host.recording().window.begin > host.outline().last_time;
  });
  if (is_past_the_end) {
    throw Error(format("--since is past the end of the recording, which covers {}",
                       show_seconds(summary_.attempt.duration_seconds)));
  }
}

void LiveRun::update() {
  const auto listed = list_recordings(run_.directory);
  // A file that was opened before its header was written gave no start time.
  const bool has_late_header = std::ranges::any_of(hosts_, [](const LiveHost& host) {
    return host.recording().origin == 0 && host.outline().header.began != 0;
  });
  if (!listed.empty() && (listed != listed_ || has_late_header)) open();

  bool has_new_status = statuses_.size() != hosts_.size();
  statuses_.resize(hosts_.size());
  for (std::size_t i = 0; i < hosts_.size(); ++i) {
    const Nanos read_to = hosts_[i].covered().end;
    hosts_[i].update();
    summary_is_old_ |= hosts_[i].covered().end != read_to;
    const RunStatus status = hosts_[i].outline().status();
    has_new_status |= std::exchange(statuses_[i], status) != status;
  }
  if (has_new_status || (summary_is_old_ && monotonic_now() >= summary_due_)) renew_summary();
}

void LiveRun::open() {
  query_.run = open_run(query_).directory;
  listed_ = list_recordings(query_.run);
  run_ = open_run(query_);
  // Summarising would read them all again, each time.
  run_.other_attempts.clear();
  hosts_.clear();
  summary_ = {};
  statuses_.clear();
  for (const Recording& recording : run_.recordings) hosts_.emplace_back(recording);
}

void LiveRun::renew_summary() {
  constexpr Nanos kRestPerWork = 100;
  const Nanos began = thread_cpu_time();
  std::vector<FoldedRecording> parts;
  parts.reserve(hosts_.size());
  for (const LiveHost& host : hosts_)
    parts.push_back({host.recording(), host.outline(), host.fold()});
  summary_ = summarize(run_, parts);
  summary_is_old_ = false;
  summary_due_ = monotonic_now() + kRestPerWork * (thread_cpu_time() - began);
}

}  // namespace rv
