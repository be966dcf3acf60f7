#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "store/run_directory.hpp"

namespace rv {

// Hears what share of a recording has been read, and gets no share when that read ends.
using ReadObserver = std::function<void(const RecordingPath& path, std::optional<double> share)>;

// Applies to every later read in the process. An empty observer turns it off.
void observe_reads(ReadObserver observer);

// One pass over a recording's files, as the observer hears of it.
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
