#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "model/job_process.hpp"
#include "recorder/marks/allocator_ledger.hpp"
#include "recorder/marks/board_reader.hpp"
#include "recorder/marks/latest_figures.hpp"
#include "recorder/marks/phase_ledger.hpp"
#include "recorder/marks/thread_phases.hpp"

namespace rv {

// Records what the job says of itself: steps, phases and allocator figures. The other probes'
// records pass through it, because phases are made from them and allocator figures join them.
class MarksProbe : public RecordSink {
 public:
  MarksProbe(SubjectIds& ids, RecordSink& next)
      : ids_(ids), next_(next), phases_(ids), threads_(ids) {}

  // Returns the number by which to say that the process has gone.
  std::uint64_t add_sender(int pid, BoardReader board);
  void note_gone(std::uint64_t sender, Nanos now);

  // Call on each tick, before the GPUs and the job are sampled.
  void read(Nanos now, bool everything, std::span<const JobProcess> processes,
            std::span<const GpuDevice> devices);

  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;
  void event(const Event& event) override { next_.event(event); }

  const LatestFigures& latest() const { return latest_; }

 private:
  struct Sender {
    int pid = 0;
    BoardReader board;
    std::optional<Nanos> gone;
    Subject stepper;  // Described at its first step.
    std::int64_t steps = 0;
    std::int64_t steps_before = 0;  // The job's, by processes that had ended when this one began.
    std::vector<std::int64_t> step_micros;  // Not yet recorded.
    Nanos step_times_recorded = 0;
  };

  void read_steps(Sender& sender, Nanos now, bool everything,
                  std::span<const JobProcess> processes);
  void read_phases(Sender& sender, Nanos now);
  void begin_steps(SubjectId subject, Nanos now);
  void finish_tick(const Sample& job);

  SubjectIds& ids_;
  RecordSink& next_;
  std::map<std::uint64_t, Sender> senders_;
  std::uint64_t senders_added_ = 0;
  LatestFigures latest_;
  PhaseLedger phases_;
  ThreadPhases threads_;
  AllocatorLedger allocators_;
  Nanos now_ = 0;
  Readings job_steps_;
  std::int64_t steps_of_gone_ = 0;
};

}  // namespace rv
