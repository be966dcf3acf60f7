#include "outputs/follower.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "analysis/summary.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"
#include "os/wait.hpp"
#include "os/warn.hpp"
#include "outputs/aggregate_csv.hpp"
#include "outputs/event_file.hpp"
#include "outputs/fleet/exporter.hpp"
#include "outputs/live_alerts.hpp"
#include "outputs/output_file.hpp"
#include "outputs/tensorboard.hpp"
#include "outputs/text_summary.hpp"

namespace rv {
namespace {

class LiveTensorBoard {
 public:
  LiveTensorBoard(const Recording& recording, const LiveOutputs& outputs)
      : reader_(recording.path), points_(recording.origin, {outputs.log_every, outputs.axis}) {
    if (outputs.tensorboard.empty()) return;
    try {
      file_ = tensorboard::create_event_file(outputs.tensorboard, recording.path.host);
      append(tensorboard::first_record(wall_now()));
    } catch (const Error& error) {
      give_up(error.what());
    }
  }

  bool is_wanted() const { return static_cast<bool>(file_); }

  void update(bool is_last) {
    if (!file_) return;
    reader_.read(points_);
    if (is_last) points_.close_point();
    append(points_.take_records());
  }

 private:
  void append(const std::string& records) {
    if (!write_all(file_.get(), records))
      give_up("cannot write to TensorBoard: " + error_text(errno));
  }

  void give_up(const std::string& cause) {
    warn(cause + ". `runvitals export --format tensorboard` can write them later.");
    file_.close();
  }

  RecordingReader reader_;
  TensorBoardPoints points_;
  Fd file_;
};

class LiveAggregateCsv {
 public:
  LiveAggregateCsv(const RecordingPath& recording, std::string path) : path_(std::move(path)) {
    if (!path_.empty()) {
      make_parent_directory(path_);
      return;
    }
    path_ = format("{}/{}", recording.directory, kAggregateCsvName);
    if (recording.attempt == 1) return;
    const std::string kept =
        format("{}attempt-{}.csv", path_.substr(0, path_.rfind("csv")), recording.attempt - 1);
    if (access(kept.c_str(), F_OK) != 0) std::rename(path_.c_str(), kept.c_str());
  }

  void update(const std::vector<GpuSummary>& gpus) {
    std::string text = aggregate_csv(gpus);
    if (text == written_) return;
    if (replace_file(path_, text)) {
      written_ = std::move(text);
    } else if (!std::exchange(has_warned_, true)) {
      warn(format(
          "cannot write {}: {}. `runvitals export --format aggregate-csv` can write it later.",
          path_, error_text(errno)));
    }
  }

 private:
  std::string path_;
  std::string written_;
  bool has_warned_ = false;
};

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

}  // namespace

void follow(const RecordingPath& path, const Fd& recorder, const LiveOutputs& outputs) {
  constexpr Nanos kLongestPause = 5 * kSecond;
  // It waits for its last push as it goes out of scope, after the summary has been printed.
  const fleet::Exporter exporter(path, recorder, outputs.fleet);
  const Run run = open_run(path);
  const Recording& recording = run.recordings.front();
  RecordingReader reader(path);
  RecordingFold fold;
  OutlineTaker taker(fold);
  LiveTensorBoard board(recording, outputs);
  LiveAggregateCsv aggregates(path, outputs.aggregate_csv);
  LiveAlerts alerts(run, outputs.status_file);

  for (bool is_last = false;;) {
    reader.read(taker);
    alerts.update({recording, taker.outline(), fold}, is_last);
    const auto gpus = summarize_gpus(recording.host, fold.total());
    aggregates.update(gpus);
    board.update(is_last);
    if (is_last) break;
    // With nothing to keep current, it wakes ever more rarely.
    const Nanos now = monotonic_now();
    const Nanos pause =
        board.is_wanted() || !gpus.empty() ? outputs.log_every : (now - recording.origin) / 2;
    const Nanos longest = std::min(kLongestPause, taker.outline().header.hang_after / 4);
    is_last = await_news(recorder, now + std::max(std::min(pause, longest), kSecond / 2));
  }
  if (outputs.prints_summary && taker.outline().ending) {
    write_all(STDERR_FILENO,
              '\n' + summary_as_text(summarize(run, {recording, taker.outline(), fold})));
  }
}

}  // namespace rv
