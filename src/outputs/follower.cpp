#include "outputs/follower.hpp"

#include <unistd.h>

#include <algorithm>

#include "analysis/summary.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "os/clock.hpp"
#include "os/wait.hpp"
#include "os/warn.hpp"
#include "outputs/fleet/exporter.hpp"
#include "outputs/last_word.hpp"
#include "outputs/live_aggregates.hpp"
#include "outputs/live_alerts.hpp"
#include "outputs/live_tensorboard.hpp"
#include "outputs/text_summary.hpp"

namespace rv {
namespace {

// Returns whether the recording is closed.
bool await_news(const Fd& recorder, Nanos deadline) {
  // Urgent samples are announced as they are handed to the disk, which takes a moment.
  constexpr Nanos kTimeToWrite = 5 * kMillisecond;
  if (!wait_readable(recorder, deadline)) return false;
  std::array<char, 256> announcements{};
  if (read(recorder.get(), announcements.data(), announcements.size()) <= 0) return true;
  wait_readable(recorder, monotonic_now() + kTimeToWrite);
  return false;
}

void print(const std::string& text) {
  write_all(STDERR_FILENO, '\n' + text);
}

// The job's exit waits for this, so a large attempt is left for later.
void sum_up_all_tasks(const RecordingPath& path, bool prints_summary, LiveAggregates& aggregates) {
  constexpr std::size_t kMostTasks = 64;
  constexpr std::int64_t kMostBytes = 2 << 20;
  const Run run = open_attempt_of(path);
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < std::min(run.recordings.size(), kMostTasks); ++i) {
    bytes += run.recordings[i].path.extent().bytes;
  }
  if (run.recordings.size() <= kMostTasks && bytes <= kMostBytes) {
    const Summary summary = summarize(run);
    aggregates.write(summary.gpus);
    if (prints_summary) print(summary_as_text(summary));
  } else if (prints_summary) {
    print(as_warning(format("{} tasks were recorded. To see how it went: runvitals summary {}",
                            run.recordings.size(), show_command({path.directory}))));
  }
}

// Returns how the recording stands when it has ended, or its writer has gone.
Outline follow_attempt(const RecordingPath& path, const Fd& recorder, const LiveOutputs& outputs) {
  constexpr Nanos kLongestPause = 5 * kSecond;

  const Run run = open_run(path);
  const Recording& recording = run.recordings.front();
  const Claims claims(path);
  // It waits for its last push as it goes out of scope, after the summary has been printed.
  const fleet::Exporter exporter(path, recorder, outputs.fleet, claims.claim_for_host("export"));
  RecordingReader reader(path);
  RecordingFold fold;
  OutlineTaker taker(fold);
  const Outline& outline = taker.outline();
  LiveTensorBoard board(recording, outputs.tensorboard, {outputs.log_every, outputs.axis});
  LiveAlerts alerts(run, outputs.status_file);
  LiveAggregates aggregates(path, outputs.aggregate_csv);
  const bool keeps_aggregates = claims.claim("aggregates");
  if (keeps_aggregates) aggregates.keep_earlier_file();

  for (bool is_last = false;;) {
    reader.read(taker);
    is_last |= outline.ending.has_value();
    alerts.update({recording, outline, fold}, is_last);
    const auto gpus = summarize_gpus(recording, fold.total());
    if (keeps_aggregates && !claims.is_alone() && !gpus.empty()) {
      aggregates.write_for_all_tasks();
    } else if (keeps_aggregates) {
      aggregates.write(gpus);
    }
    board.update(is_last);
    if (is_last) break;
    // With nothing to keep current, it wakes ever more rarely.
    const Nanos now = monotonic_now();
    const Nanos pause =
        board.is_wanted() || !gpus.empty() ? outputs.log_every : (now - recording.origin) / 2;
    const Nanos longest = std::min(kLongestPause, outline.header.hang_after / 4);
    is_last = await_news(recorder, now + std::max(std::min(pause, longest), kSecond / 2));
  }
  if (!outline.ending || outline.ending->reason == RunEnding::Reason::Restarted) return outline;
  if (claims.is_alone()) {
    if (outputs.prints_summary) print(summary_as_text(summarize(run, {recording, outline, fold})));
  } else if (has_last_word(path, outline, claims)) {
    sum_up_all_tasks(path, outputs.prints_summary, aggregates);
  }
  return outline;
}

// The same writer's next attempt, once its disk has taken it.
std::optional<RecordingPath> await_next_attempt(const RecordingPath& ended,
                                                const WriterIdentity& writer, const Fd& recorder) {
  for (bool is_closed = false;; is_closed = await_news(recorder, monotonic_now() + kSecond)) {
    for (const RecordingPath& path : list_recordings(ended.directory)) {
      if (path.attempt <= ended.attempt || Seat::of(path).host != Seat::of(ended).host) continue;
      if (read_header(path).value_or(RunHeader{}).writer == writer) return path;
    }
    if (is_closed) return std::nullopt;
  }
}

}  // namespace

void follow(const RecordingPath& first, const Fd& recorder, const LiveOutputs& outputs) {
  for (std::optional path = first; path;) {
    const Outline outline = follow_attempt(*path, recorder, outputs);
    if (!outline.ending || outline.ending->reason != RunEnding::Reason::Restarted) return;
    path = await_next_attempt(*path, outline.header.writer, recorder);
  }
}

}  // namespace rv
