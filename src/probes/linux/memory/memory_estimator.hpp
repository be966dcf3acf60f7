#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/checks.hpp"
#include "model/records.hpp"
#include "probes/linux/memory/memory_counters.hpp"

namespace rv {

// Each page is counted once, however many of the job's processes map it.
struct MemoryEstimate {
  std::int64_t memory_bytes = 0;  // Anonymous and shared memory.
  // The most that the job may have held, if that is notably more and can no longer be measured.
  std::optional<std::int64_t> upper_bytes;
  std::int64_t shared_memory_bytes = 0;
  std::int64_t mapped_file_bytes = 0;
  // Each process's part of `memory_bytes`, in the order of the counters.
  std::vector<std::int64_t> process_bytes;
};

// Computes the job's memory from the processes' counters, which count a shared page once in each
// process. When they leave doubt it asks the job's cgroup, or measures the processes' pages within
// a budget of CPU time.
class MemoryEstimator {
 public:
  explicit MemoryEstimator(const std::string& proc = "/proc");
  MemoryEstimator(MemoryEstimator&&) noexcept;
  MemoryEstimator& operator=(MemoryEstimator&&) noexcept;
  ~MemoryEstimator();

  // Takes every living process of the job. The result is valid until the next call.
  const MemoryEstimate& update(Nanos now, std::span<const MemoryCounters> processes,
                               RecordSink& notices, bool is_last = false);
  // Takes the folder of the job's memory cgroup, which is empty if there is none.
  void follow_cgroup(const std::string& folder);
  // Takes the number of page faults that the caller has had. Reading a fork's memory makes the
  // kernel copy pages for it, and counts those faults for the reader.
  void follow_own_faults(std::int64_t count);
  // The CPU time that measuring has taken.
  Nanos cpu_time() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

std::vector<Check> check_memory(const std::string& proc = "/proc");

}  // namespace rv
