#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "model/time.hpp"
#include "store/segment_files.hpp"

namespace rv {

struct DiskOptions {
  std::vector<RunLocation> locations;  // The first that can be written is used.
  std::int64_t max_size = std::int64_t{2} << 30;
  // Both are called on the writer's thread. `created` gets null if nothing could be written.
  std::function<void(const RecordingPath*)> created;
  std::function<void(const std::string&)> warn;
};

// Does all of a recorder's file work on a thread of its own, behind a bounded queue, so that no
// call here waits for the disk. A failed write is tried again until it succeeds.
class DiskWriter {
 public:
  DiskWriter(DiskOptions options, RunHeader header);
  DiskWriter(const DiskWriter&) = delete;
  DiskWriter& operator=(const DiskWriter&) = delete;
  ~DiskWriter();

  // False if the queue is full; the frames are then dropped.
  bool offer(std::string frames, bool starts_chunk);
  // Says that no more frames will be offered for this attempt.
  void end_attempt();
  // Frames offered from now on go into the next attempt.
  void begin_attempt(RunHeader header);

  // Waits until all that was offered is on disk. False if writing fails or the time runs out.
  bool drain(Nanos timeout);

 private:
  // The state is shared with the thread, which outlives this object if the disk hangs.
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace rv
