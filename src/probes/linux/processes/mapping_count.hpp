#pragma once

#include <cstdint>
#include <optional>

#include "model/time.hpp"

namespace rv {

// Counts the lines of /proc/PID/maps. Empty if there are none, or they cannot be read.
std::optional<int> count_mappings(int pid);

// One process's count of mappings, and when to take it again. A count costs about a millisecond for
// each thousand, so it waits for a sign of new ones: an address space that is larger than it was.
class MappingCount {
 public:
  enum class Need {
    None,
    Routine,  // It is taken if the job's budget allows.
    Urgent,   // The count is on its way to the limit.
  };

  explicit MappingCount(Nanos began) : counted_(began), window_began_(began) {}

  // A fork starts with its parent's mappings, so it needs no count until it outgrows that size.
  void inherit(std::int64_t size) { usual_size_ = size; }
  // Call on each sample with the size of the address space.
  Need need(Nanos now, std::int64_t size);
  // `cost` is the CPU time that the count took.
  void note(Nanos now, std::optional<int> count, Nanos cost, std::optional<double> limit);

  std::optional<int> count() const { return count_; }
  Nanos counted() const { return counted_; }

 private:
  std::optional<int> count_;
  Nanos counted_;
  Nanos pause_ = 500 * kMillisecond;
  bool is_urgent_ = false;

  std::int64_t size_ = 0;
  std::int64_t usual_size_ = 0;  // The largest that was counted, until it is out of date.
  std::int64_t largest_in_window_ = 0;
  Nanos window_began_;
};

}  // namespace rv
