#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "model/job_process.hpp"
#include "model/observations/labels.hpp"
#include "recorder/marks/allocator_totals.hpp"
#include "recorder/marks/latest_figures.hpp"
#include "recorder/marks/marks_reader.hpp"
#include "recorder/marks/phase_tracker.hpp"
#include "recorder/marks/thread_phases.hpp"
#include "recorder/marks/worker_finder.hpp"
#include "recorder/steps/step_log.hpp"

namespace rv {

// Records what the job reports about itself: steps, phases and allocator figures. The other probes'
// records pass through it, because phases' figures are computed from them, and allocator figures
// are added to the GPU samples.
class MarksProbe : public RecordSink {
 public:
  MarksProbe(SubjectIds& ids, RecordSink& next, bool hides_errors = false)
      : next_(next), hides_errors_(hides_errors), phases_(ids), threads_(ids), steps_(ids, next) {}

  // Adds a process that sends marks. Returns the number to pass to note_gone().
  std::uint64_t add_sender(int pid, MarksReader shared_marks);
  void note_gone(std::uint64_t sender, Nanos now);
  void add_error(int pid, std::string_view traceback) { tracebacks_[pid] = traceback; }
  // Takes "name=NAME", "tag=KEY=VALUE", or the id of a tracker's run under its setup key.
  void add_label(Nanos now, std::string_view label);

  // Call on each tick, before the GPUs and the job are sampled.
  void read(Nanos now, bool everything, std::span<const JobProcess> processes,
            std::span<const GpuDevice> devices);

  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;
  void event(const Event& event) override { next_.event(event); }

  const LatestFigures& latest() const { return latest_; }
  const WorkerFinder& workers() const { return workers_; }
  const ThreadPhases& thread_phases() const { return threads_; }
  StepLog& steps() { return steps_; }

 private:
  struct Sender {
    int pid = 0;
    MarksReader shared_marks;
    std::optional<Nanos> gone;
    SubjectId stepper = kNoSubject;         // Until its first step.
    std::vector<std::int64_t> step_micros;  // Step times that are not yet recorded.
    Nanos step_times_recorded = 0;
  };

  void read_steps(Sender& sender, Nanos now, bool everything,
                  std::span<const JobProcess> processes);
  void read_errors(Nanos now, std::span<const JobProcess> processes);
  void read_phases(Sender& sender, Nanos now);
  void finish_tick(const Sample& job);

  RecordSink& next_;
  bool hides_errors_;
  std::map<int, std::string> tracebacks_;  // By pid, until the next tick.
  Labels labels_;                          // Until the next tick.
  std::map<std::uint64_t, Sender> senders_;
  std::uint64_t senders_added_ = 0;
  LatestFigures latest_;
  WorkerFinder workers_;
  PhaseTracker phases_;
  ThreadPhases threads_;
  AllocatorTotals allocators_;
  StepLog steps_;
  Nanos now_ = 0;
};

}  // namespace rv
