#include "outputs/live_aggregates.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "analysis/shared_figures.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"
#include "os/warn.hpp"
#include "outputs/aggregate_csv.hpp"
#include "outputs/output_file.hpp"

namespace rv {

LiveAggregates::LiveAggregates(RecordingPath own, std::string path)
    : own_(std::move(own)),
      is_usual_path_(path.empty()),
      path_(path.empty() ? format("{}/{}", own_.directory, kAggregateCsvName) : std::move(path)) {
  if (!is_usual_path_) make_parent_directory(path_);
}

void LiveAggregates::keep_earlier_file() const {
  if (!is_usual_path_ || own_.attempt == 1) return;
  const std::string kept =
      format("{}attempt-{}.csv", path_.substr(0, path_.rfind("csv")), own_.attempt - 1);
  if (access(kept.c_str(), F_OK) != 0) std::rename(path_.c_str(), kept.c_str());
}

void LiveAggregates::write(const std::vector<GpuSummary>& gpus) {
  std::string text = aggregate_csv(gpus);
  if (text == written_) return;
  if (replace_file(path_, text)) {
    written_ = std::move(text);
  } else if (!std::exchange(has_warned_, true)) {
    warn(
        format("cannot write {}: {}. `runvitals export --format aggregate-csv` can write it later.",
               path_, error_text(errno)));
  }
}

void LiveAggregates::write_for_all_tasks() {
  constexpr Nanos kRestPerWork = 200;
  if (monotonic_now() < due_) return;
  const Nanos began = thread_cpu_time();
  find_new_tasks();
  std::vector<GpuSummary> gpus;
  for (Task& task : tasks_) {
    task.reader.read(task);
    std::ranges::move(summarize_gpus(task.recording, task.gpus), std::back_inserter(gpus));
  }
  write(merge_gpus(std::move(gpus)));
  due_ = monotonic_now() + kRestPerWork * (thread_cpu_time() - began);
}

void LiveAggregates::find_new_tasks() {
  if (!tasks_.empty() && std::ssize(tasks_) == Seat::of(own_).tasks) return;
  allow_many_descriptors();
  auto known = tasks_.begin();
  for (const Recording& recording : open_attempt_of(own_).recordings) {
    const bool is_known = known != tasks_.end() && known->recording.path == recording.path;
    known = std::next(is_known ? known : tasks_.emplace(known, recording));
  }
  tasks_.erase(known, tasks_.end());
}

void LiveAggregates::Task::rollup(const Rollup& chunk) {
  Rollup part;
  for (const auto& one : chunk.subjects) {
    if (one.second.subject.scope() == Scope::Gpu) part.subjects.insert(one);
  }
  gpus.merge(part);
}

void LiveAggregates::Task::describe(const Subject& subject) {
  if (subject.scope() == Scope::Gpu) gpus.describe(subject);
}

void LiveAggregates::Task::sample(const Sample& sample) {
  if (gpus.find(sample.subject) != nullptr) gpus.sample(sample);
}

}  // namespace rv
