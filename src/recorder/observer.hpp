#pragma once

#include <memory>
#include <span>

#include "model/job_process.hpp"
#include "model/records.hpp"
#include "model/run.hpp"
#include "recorder/options.hpp"

namespace rv {

// What an observer may use. All of it outlives the observer.
struct ObserverContext {
  const RunHeader& header;
  const RecorderOptions& options;
  SubjectIds& ids;
  RecordSink& sink;
  std::function<double()> written_bytes;  // All that the job has passed to write calls so far.
  const StackProbe* stacks = nullptr;     // Null if stacks are off.
};

// Looks for the evidence behind one kind of fault, or for part of the job's setup. It must cost
// next to nothing while the job is well, and must never wait for a disk.
class Observer {
 public:
  virtual ~Observer() = default;

  // Called on each sample with the living processes, or a few times a second while the job is at
  // rest. `is_last` marks the recording's last sample.
  virtual void follow(Nanos now, std::span<const JobProcess> processes, bool is_last) = 0;
  // Called before that for each process that has ended, which may never have been seen alive.
  virtual void note_ended(Nanos /*now*/, int /*pid*/, SubjectId /*process*/) {}

  // For an observer that starts a child, which is not part of the job.
  virtual bool owns(int /*pid*/) const { return false; }
  virtual void reap(int /*pid*/) {}
};

// Each of these is null if its option is off.
std::unique_ptr<Observer> observe_errors(const ObserverContext& context);
std::unique_ptr<Observer> observe_waits(const ObserverContext& context);
std::unique_ptr<Observer> observe_makers(const ObserverContext& context);
std::unique_ptr<Observer> observe_volumes(const ObserverContext& context);
std::unique_ptr<Observer> observe_allocations(const ObserverContext& context);
std::unique_ptr<Observer> observe_hooks(const ObserverContext& context);
std::unique_ptr<Observer> observe_git(const ObserverContext& context);
std::unique_ptr<Observer> observe_versions(const ObserverContext& context);
std::unique_ptr<Observer> observe_run_ids(const ObserverContext& context);

}  // namespace rv
