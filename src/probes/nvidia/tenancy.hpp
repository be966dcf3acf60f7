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

// Says whose the pids in the driver's lists are, and learns whether they can be trusted: in a
// container, some drivers give the host's pids, and others leave outsiders out.
class PidMatcher {
 public:
  enum class Kind { Job, OtherTask, Outsider, MpsServer, Unmatched };

  // A process with all of `marks` in its environment is another task's, of the same job.
  explicit PidMatcher(std::string proc, Variables marks = {});

  void update(Nanos now, std::span<const JobProcess> processes);

  // kNoSubject unless it is a living process of the job.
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
  bool bears_marks(int pid) const;

  std::string proc_;
  Variables marks_;
  std::map<int, bool> other_tasks_;
  bool in_container_;
  bool proven_ = false;
  Nanos now_ = 0;
  std::vector<std::pair<int, SubjectId>> living_;
  std::map<int, Nanos> departed_;  // When each was last heard of.
};

// Who else is on a device.
struct Company {
  bool neighbour = false;            // A process outside the job computes on it.
  bool unmatched = false;            // It lists a pid that means nothing here...
  bool unmatched_neighbour = false;  // ...and that is no desktop.
  bool unlisted_memory = false;      // Much of its memory belongs to no listed process...
  bool unlisted_work = false;        // ...and so does its load.

  void add(const Company& other);
};

// Follows one device's process lists.
class Tenancy {
 public:
  void observe(Nanos now, const Report& report, PidMatcher& pids);

  bool ever_listed() const { return ever_listed_; }
  bool held() const { return held_; }
  bool held_by_other_task() const { return held_by_other_task_; }
  const Company& company() const { return company_; }

 private:
  void look_for_unlisted(Nanos now, const Report& report);

  bool ever_listed_ = false;
  bool held_ = false;
  bool held_by_other_task_ = false;
  Company company_;
  std::map<int, PidMatcher::Kind> strangers_;  // In the last list.
  std::optional<Nanos> unlisted_work_since_;
};

}  // namespace rv::gpu
