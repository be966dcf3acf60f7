#include "outputs/follow/follower.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "os/clock.hpp"
#include "os/wait.hpp"
#include "outputs/follow/job_summary.hpp"
#include "outputs/follow/live_aggregates.hpp"
#include "outputs/follow/live_alerts.hpp"
#include "outputs/follow/live_metrics.hpp"
#include "outputs/follow/live_tensorboard.hpp"

namespace rv {
namespace {

// Waits until the deadline, or until the recorder announces an urgent sample or closes its pipe.
// Returns whether it has closed the pipe.
bool await_recorder(const Fd& recorder, Nanos deadline) {
  // A sample is announced just before it is written.
  constexpr Nanos kTimeToWrite = 5 * kMillisecond;
  if (!wait_readable(recorder, deadline)) return false;
  std::array<char, 256> announcements{};
  if (read(recorder.get(), announcements.data(), announcements.size()) <= 0) return true;
  wait_readable(recorder, monotonic_now() + kTimeToWrite);
  return false;
}

bool was_restarted(const Outline& outline) {
  return outline.ending && outline.ending->reason == RunEnding::Reason::Restarted;
}

// Writes the live outputs of one attempt.
class Follower {
 public:
  Follower(const RecordingPath& path, const LiveOutputs& outputs)
      : outputs_(outputs),
        run_(open_run(path)),
        keeps_aggregates_(Claims(path).claim("aggregates")),
        attempt_(run_.recordings.front(), outputs.monitoring.has_any(), keeps_aggregates_),
        tensorboard_(attempt_, outputs.tensorboard, outputs.job, {outputs.log_every, outputs.axis}),
        alerts_(run_, outputs.status_file, outputs.job, outputs.prints_alerts),
        aggregates_(path, outputs.aggregate_csv, outputs.job, keeps_aggregates_),
        metrics_(attempt_, outputs.monitoring) {
    metrics_.try_to_start();
  }

  // Returns when the recording has ended, or its recorder has gone.
  Outline follow(const Fd& recorder) {
    LiveRecording& own = attempt_.own();
    for (bool is_last = false;; is_last = await_recorder(recorder, next_update())) {
      own.read();
      is_last |= own.outline().ending.has_value();
      alerts_.update(own.folded(), is_last);
      update_shared_outputs(is_last);
      if (is_last) break;
    }
    tensorboard_.hand_over();
    if (own.outline().ending && !was_restarted(own.outline()))
      summarize_job(run_, own.folded(), outputs_.prints_summary, aggregates_);
    return own.outline();
  }

 private:
  // Each of these outputs is written by one follower for several tasks.
  void update_shared_outputs(bool is_last) {
    // After a takeover there may be days to read, which must hold up neither alerts nor the exit.
    const Nanos longest_read = is_last ? kSecond : 250 * kMillisecond;
    using enum FollowedAttempt::Hosts;
    tensorboard_.try_to_start(is_last);
    if (!is_last) metrics_.try_to_start();
    const std::vector<GpuSummary> gpus = attempt_.own().gpus();
    has_gpus_ = !gpus.empty();
    const bool reads_host = tensorboard_.needs_other_tasks() || metrics_.is_exporting();
    const bool reads_all = keeps_aggregates_ && has_gpus_;

    if (reads_host || reads_all) attempt_.find_tasks(reads_all ? All : Own, is_last);
    tensorboard_.add_new_tasks();
    is_behind_ = reads_host && !attempt_.read_others(Own, monotonic_now() + longest_read);

    if (!is_behind_) {
      metrics_.update(is_last);
      tensorboard_.update(is_last);
    }
    // The exporter may wake this more often than the table should be written.
    if (!is_last && monotonic_now() < table_due_) return;
    table_due_ = monotonic_now() + pause();
    if (reads_all && attempt_.all().size() > 1) {
      aggregates_.write_for_all_tasks(attempt_, is_last);
    } else if (keeps_aggregates_) {
      aggregates_.write(gpus, is_last);
    }
  }

  // With no file to keep current, it wakes ever more rarely.
  Nanos pause() const {
    constexpr Nanos kLongest = 5 * kSecond;
    const Nanos age = monotonic_now() - run_.recordings.front().origin;
    const Nanos wanted = tensorboard_.is_wanted() || has_gpus_ ? outputs_.log_every : age / 2;
    const Nanos for_hangs = attempt_.own().outline().header.hang_after / 4;
    return std::max(std::min({wanted, kLongest, for_hangs}), kSecond / 2);
  }

  Nanos next_update() const {
    return is_behind_ ? monotonic_now() : std::min(table_due_, metrics_.due());
  }

  const LiveOutputs& outputs_;
  const Run run_;  // It has only this follower's own recording.
  const bool keeps_aggregates_;
  FollowedAttempt attempt_;
  LiveTensorBoard tensorboard_;
  LiveAlerts alerts_;
  LiveAggregates aggregates_;
  LiveMetrics metrics_;  // Its destructor waits for the last push, after the summary is printed.
  bool has_gpus_ = false;
  bool is_behind_ = false;
  Nanos table_due_ = 0;
};

// Waits for the same recorder's next recording to appear. Empty if the recorder ends first.
std::optional<RecordingPath> await_next_attempt(const RecordingPath& ended,
                                                const WriterIdentity& writer, const Fd& recorder) {
  for (bool is_closed = false;; is_closed = await_recorder(recorder, monotonic_now() + kSecond)) {
    for (const RecordingPath& path : list_recordings(ended.directory)) {
      if (path.attempt <= ended.attempt || WriterName::of(path).host != WriterName::of(ended).host)
        continue;
      if (read_header(path).value_or(RunHeader{}).writer == writer) return path;
    }
    if (is_closed) return std::nullopt;
  }
}

}  // namespace

std::vector<std::string> LiveOutputs::as_watch_options() const {
  std::vector<std::string> options;
  const auto add_path = [&](std::string_view name, const std::string& path) {
    std::error_code ignored;
    if (!path.empty())
      options.push_back(format("{}={}", name, std::filesystem::absolute(path, ignored).string()));
  };
  add_path("tensorboard", tensorboard);
  options.push_back(format("log_every={:.9f}", to_seconds(log_every)));
  options.emplace_back(axis == TensorBoardAxis::Time ? "tensorboard_axis=time"
                                                     : "tensorboard_axis=steps");
  add_path("aggregate_csv", aggregate_csv);
  add_path("status_file", status_file);
  add_path("prometheus_file", monitoring.prometheus_file);
  if (monitoring.prometheus) options.push_back("prometheus=" + monitoring.prometheus->text());
  // The rest of the URL may hold a password.
  if (monitoring.otlp)
    options.push_back(format("otlp={}", monitoring::authority_of(*monitoring.otlp)));
  return options;
}

void follow(const RecordingPath& first, const Fd& recorder, const LiveOutputs& outputs) {
  for (std::optional path = first; path;) {
    const Outline outline = Follower(*path, outputs).follow(recorder);
    if (!was_restarted(outline)) return;
    path = await_next_attempt(*path, outline.header.writer, recorder);
  }
}

}  // namespace rv
