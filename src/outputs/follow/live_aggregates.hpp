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
#include "outputs/files/output_file.hpp"
#include "outputs/follow/followed_attempt.hpp"

namespace rv {

// Keeps the aggregate CSV of an attempt current.
class LiveAggregates {
 public:
  // An empty `path` is the usual place in the run's directory. One follower keeps the file for all.
  LiveAggregates(const RecordingPath& own, const std::string& path, bool is_keeper)
      : path_(path.empty() ? format("{}/{}", own.directory, kAggregateCsvName) : path) {
    if (!path.empty()) {
      make_parent_directory(path);
    } else if (is_keeper && own.attempt != 1) {
      // The file of the previous attempt would otherwise be overwritten.
      const std::string kept =
          format("{}attempt-{}.csv", path_.substr(0, path_.rfind("csv")), own.attempt - 1);
      if (access(kept.c_str(), F_OK) != 0) std::rename(path_.c_str(), kept.c_str());
    }
  }

  void write(const std::vector<GpuSummary>& gpus) {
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

  // Reads and writes the GPUs of every task, as often as half a percent of a core allows.
  void write_for_all_tasks(FollowedAttempt& attempt) {
    if (!throttle_.is_due()) return;
    throttle_.run([&] {
      attempt.read_others(FollowedAttempt::Hosts::All);
      std::vector<GpuSummary> gpus;
      for (const LiveRecording* task : attempt.all())
        std::ranges::move(task->gpus(), std::back_inserter(gpus));
      write(merge_gpus(std::move(gpus)));
    });
  }

 private:
  std::string path_;
  std::string written_;
  bool has_warned_ = false;
  Throttle throttle_{200};
};

}  // namespace rv
