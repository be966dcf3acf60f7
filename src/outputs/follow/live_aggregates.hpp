#pragma once

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <string>

#include "analysis/summary/shared_figures.hpp"
#include "model/format.hpp"
#include "os/throttle.hpp"
#include "os/warn.hpp"
#include "outputs/csv/csv.hpp"
#include "outputs/follow/followed_attempt.hpp"
#include "outputs/follow/output_folder.hpp"

namespace rv {

// Keeps the aggregate CSV of an attempt current.
class LiveAggregates {
 public:
  // An empty `path` is the usual place in the run's directory. One follower keeps the file for all.
  LiveAggregates(const RecordingPath& own, const std::string& path, const JobText& job,
                 bool is_keeper)
      : path_(path.empty() ? format("{}/{}", own.directory, kAggregateCsvName) : path),
        folder_(OutputFolder::of_file(path, job)) {
    if (path.empty() && is_keeper && own.attempt != 1) {
      // The file of the previous attempt would otherwise be overwritten.
      const std::string kept =
          format("{}/{}", own.directory, aggregate_csv_name_of(own.attempt - 1));
      if (access(kept.c_str(), F_OK) != 0) std::rename(path_.c_str(), kept.c_str());
    }
  }

  void write(const std::vector<GpuSummary>& gpus, bool is_last) {
    if (!folder_.is_ready(is_last)) return;
    std::string text = aggregate_csv(gpus);
    if (is_stream(path_) ? !is_last : text == written_ && access(path_.c_str(), F_OK) == 0) return;
    if (replace_file(path_, text)) {
      written_ = std::move(text);
    } else if (!std::exchange(has_warned_, true)) {
      warn(format(
          "cannot write {}: {}. `runvitals export --format aggregate-csv` can write it later.",
          path_, error_text(errno)));
    }
  }

  // Reads and writes the GPUs of every task, as often as half a percent of a core allows.
  void write_for_all_tasks(FollowedAttempt& attempt, bool is_last) {
    if (!throttle_.is_due()) return;
    throttle_.run([&] {
      attempt.read_others(FollowedAttempt::Hosts::All);
      std::vector<GpuSummary> gpus;
      for (const LiveRecording* task : attempt.all())
        std::ranges::move(task->gpus(), std::back_inserter(gpus));
      write(merge_gpus(std::move(gpus)), is_last);
    });
  }

 private:
  std::string path_;
  OutputFolder folder_;
  std::string written_;
  bool has_warned_ = false;
  Throttle throttle_{200};
};

}  // namespace rv
