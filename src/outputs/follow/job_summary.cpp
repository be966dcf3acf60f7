#include "outputs/follow/job_summary.hpp"

#include <unistd.h>

#include <algorithm>

#include "analysis/runs/listing.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "os/clock.hpp"
#include "os/wait.hpp"
#include "os/warn.hpp"
#include "outputs/text/summary.hpp"
#include "store/claims.hpp"
#include "store/listing_file.hpp"
#include "store/writer_identity.hpp"

namespace rv {
namespace {

std::string ended_claim_of(const RecordingPath& path) {
  return "ended." + path.writer;
}

// Whether a task's recorder has died or stopped writing.
bool is_lost(const RecordingPath& path) {
  constexpr Nanos kGracePeriod = 5 * kSecond;
  const RunHeader header = read_header(path).value_or(RunHeader{});
  return is_known_gone(header.writer) ||
         disk_time(path.directory) - path.extent().written_wall >=
             std::min(header.interval + kGracePeriod, kLongestSilence);
}

bool have_all_ended(const RecordingPath& own, const Outline& outline, const Claims& claims) {
  // A task that has not joined by then writes to another disk, or is not recorded.
  constexpr Nanos kTimeToJoin = 3 * kSecond;
  const std::set<std::string> made = claims.made();
  const std::string launch = WriterName::of(own).launch;
  int tasks = 0;
  for (const RecordingPath& path : list_recordings(own.directory)) {
    if (path.attempt != own.attempt || WriterName::of(path).launch != launch) continue;
    if (!made.contains(ended_claim_of(path)) && !is_lost(path)) return false;
    ++tasks;
  }
  return tasks >= outline.header.launch.tasks ||
         outline.last_time - outline.header.began > kTimeToJoin;
}

// The last task to end is elected, or the first to fail, since the rest may then be killed.
bool is_elected_to_summarize(const RecordingPath& own, const Outline& outline,
                             const Claims& claims) {
  // Some launchers, such as Open MPI, kill the other tasks as soon as one has exited.
  constexpr Nanos kTimeForOthersToEnd = 500 * kMillisecond;
  constexpr Nanos kLongestTeardown = 60 * kSecond;
  claims.claim(ended_claim_of(own));
  const bool has_failed =
      outline.ending && outline.ending->exit.has_failed() && !outline.ending->stop_signal;
  if (!have_all_ended(own, outline, claims)) {
    if (!has_failed) return false;
    poll_until({}, monotonic_now() + kTimeForOthersToEnd);
  }
  return claims.claim_anew("summary", kLongestTeardown);
}

void print_to_stderr(const std::string& text) {
  write_all(STDERR_FILENO, '\n' + text);
}

// The job's exit waits for this, so a large attempt is left for later.
void summarize_all_tasks(const RecordingPath& path, bool prints_summary,
                         LiveAggregates& aggregates) {
  constexpr std::size_t kMostTasks = 64;
  constexpr std::int64_t kMostBytes = 2 << 20;
  const Run run = open_attempt_of(path);
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < std::min(run.recordings.size(), kMostTasks); ++i) {
    bytes += run.recordings[i].path.extent().bytes;
  }
  if (run.recordings.size() <= kMostTasks && bytes <= kMostBytes) {
    const Summary summary = summarize(run);
    aggregates.write(summary.gpus, /*is_last=*/true);
    if (prints_summary) print_to_stderr(summary_as_text(summary));
  } else if (prints_summary) {
    print_to_stderr(
        as_warning(format("{} tasks were recorded. To see how it went: runvitals summary {}",
                          run.recordings.size(), show_command({path.directory}))));
  }
}

void summarize_only_task(const Run& run, const FoldedRecording& own, bool prints_summary) {
  const std::string fingerprint = fingerprint_of_run(run.directory);
  const bool is_whole_run = list_recordings(run.directory).size() == 1;
  if (!prints_summary && !is_whole_run) return;
  const Summary summary = summarize(run, {own});
  if (prints_summary) print_to_stderr(summary_as_text(summary));
  if (is_whole_run) keep_listing(summary, fingerprint);
}

}  // namespace

void summarize_job(const Run& own_run, const FoldedRecording& own, bool prints_summary,
                   LiveAggregates& aggregates) {
  const Claims claims(own.recording.path);
  if (claims.is_alone()) {
    summarize_only_task(own_run, own, prints_summary);
  } else if (is_elected_to_summarize(own.recording.path, own.outline, claims)) {
    summarize_all_tasks(own.recording.path, prints_summary, aggregates);
  }
}

}  // namespace rv
