#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "store/run_directory.hpp"

namespace rv {

// Called with the share of a recording that has been read, and with no share when the read ends.
using ReadObserver = std::function<void(const RecordingPath& path, std::optional<double> share)>;

// Sets the observer of every later read on this thread. An empty observer turns reporting off.
void observe_reads(ReadObserver observer);

// Reports a recording that another thread has read.
void report_read(const RecordingPath& path, bool is_last);

// Reports the progress of one pass over a recording's files to the observer.
class ReadProgress {
 public:
  ReadProgress(const RecordingPath& path, const std::vector<int>& segments);
  ReadProgress(const ReadProgress&) = delete;
  ReadProgress& operator=(const ReadProgress&) = delete;
  ~ReadProgress();

  void begin_segment(int number);
  void reach(std::uint64_t offset) const;

 private:
  const RecordingPath& path_;
  std::map<int, std::uint64_t> starts_;
  std::uint64_t start_ = 0;
  std::uint64_t total_ = 0;
};

}  // namespace rv
