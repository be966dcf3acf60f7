#include "store/read_progress.hpp"

#include <sys/stat.h>

#include <algorithm>

namespace rv {
namespace {

ReadObserver& current_observer() {
  // Reads on other threads are not reported.
  thread_local ReadObserver observer;
  return observer;
}

}  // namespace

void observe_reads(ReadObserver observer) {
  current_observer() = std::move(observer);
}

void report_read(const RecordingPath& path, bool is_last) {
  if (current_observer()) current_observer()(path, is_last ? std::nullopt : std::optional(1.0));
}

ReadProgress::ReadProgress(const RecordingPath& path, const std::vector<int>& segments)
    : path_(path) {
  if (!current_observer()) return;
  for (const int number : segments) {
    starts_[number] = total_;
    if (struct stat status{}; stat(path.segment(number).c_str(), &status) == 0)
      total_ += status.st_size;
  }
}

ReadProgress::~ReadProgress() {
  if (current_observer()) current_observer()(path_, std::nullopt);
}

void ReadProgress::begin_segment(int number) {
  start_ = starts_[number];
}

void ReadProgress::reach(std::uint64_t offset) const {
  if (total_ == 0 || !current_observer()) return;
  current_observer()(path_, std::min(static_cast<double>(start_ + offset) / total_, 1.0));
}

}  // namespace rv
