#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "probes/linux/host/polled_file.hpp"
#include "probes/linux/memory/address_spaces.hpp"

namespace rv::memory {

// Reads the job's anonymous memory from its cgroup, which counts each page exactly once. That works
// only if the job has the cgroup to itself, apart from small processes such as a shell.
class CgroupTotal {
 public:
  // `folder` is that of the job's memory cgroup, or empty. `job_bytes` is what the job holds now.
  void follow(const std::string& folder, double job_bytes);

  // Empty if the cgroup's figure is not the job's.
  std::optional<double> read(Nanos now, std::span<const MemoryCounters> job,
                             const AddressSpaces& spaces);

 private:
  // A process in the cgroup that is not the job's.
  struct Other {
    std::optional<Nanos> cpu_time;
    Nanos read = 0;
    double bytes = 0;
  };

  std::optional<double> read_job_bytes(Nanos now, std::span<const MemoryCounters> job,
                                       const AddressSpaces& spaces);
  std::optional<double> bytes_of_other(Nanos now, int pid, const AddressSpaces& spaces);

  std::string folder_;
  bool has_followed_ = false;
  PolledFile stat_;
  std::string buffer_;
  std::map<int, Other> others_;
  Nanos next_try_ = 0;
  Nanos pause_ = 0;
};

}  // namespace rv::memory
