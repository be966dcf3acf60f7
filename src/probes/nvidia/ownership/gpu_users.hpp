#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/job_process.hpp"
#include "probes/nvidia/protocol.hpp"

namespace rv::gpu {

// Classifies the pids in the driver's lists, and learns whether they can be trusted. In a
// container, some drivers give the host's pids, and others omit processes outside the container.
class PidMatcher {
 public:
  enum class Kind { Job, OtherTask, Outsider, MpsServer, Unmatched };

  // A process with all of `shared_variables` in its environment belongs to another task of the same
  // job.
  explicit PidMatcher(std::string proc, Variables shared_variables = {});

  void update(Nanos now, std::span<const JobProcess> processes);

  // Returns kNoSubject unless the pid is a living process of the job.
  SubjectId subject_of(int pid) const;
  // The driver goes on listing a process for a while after it has ended.
  bool is_or_was_job(int pid) const;
  bool is_other_task(int pid) const;
  Kind classify(int pid);

  bool in_container() const { return in_container_; }
  // Older drivers give a container the host's pids with each process's load.
  bool translates_loads(std::string_view driver_version) const;
  bool proven() const { return proven_; }

 private:
  bool has_shared_variables(int pid) const;

  std::string proc_;
  Variables shared_variables_;
  std::map<int, bool> other_tasks_;
  bool in_container_;
  bool proven_ = false;
  Nanos now_ = 0;
  std::vector<std::pair<int, SubjectId>> living_;
  std::map<int, Nanos> ended_;  // When each ended process of the job was last seen.
};

// The signs that something other than the job uses a device.
struct OtherGpuUsers {
  bool outsider = false;            // A process outside the job computes on it.
  bool unmatched = false;           // It lists a pid that does not exist in this namespace.
  bool unmatched_outsider = false;  // Such a pid is not a desktop program.
  bool unlisted_memory = false;     // Much of its memory belongs to no listed process.
  bool unlisted_work = false;       // Much of its utilization also belongs to none.

  void add(const OtherGpuUsers& other);
};

// Tracks who uses one device, from its process lists.
class GpuUsers {
 public:
  void observe(Nanos now, const DeviceReport& report, PidMatcher& pids);

  bool ever_listed() const { return ever_listed_; }
  bool held() const { return held_; }
  bool held_by_other_task() const { return held_by_other_task_; }
  const OtherGpuUsers& other_users() const { return other_users_; }

 private:
  void look_for_unlisted(Nanos now, const DeviceReport& report);

  bool ever_listed_ = false;
  bool held_ = false;
  bool held_by_other_task_ = false;
  OtherGpuUsers other_users_;
  std::map<int, PidMatcher::Kind> non_job_pids_;  // From the last list.
  std::optional<Nanos> unlisted_work_since_;
};

}  // namespace rv::gpu
