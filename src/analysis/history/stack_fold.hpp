#pragma once

#include <map>
#include <unordered_map>

#include "analysis/history/stack_history.hpp"
#include "analysis/summary.hpp"

namespace rv {

// Adds one recording's stacks to a history.
class StackFold : public RecordingSink {
 public:
  StackFold(const Recording& recording, const Summary& summary, const TimeGrid& grid,
            StackHistory& history);

  void chunk(const ClockPair& start) override { chunk_start_ = start.monotonic; }
  void rollup(const Rollup& rollup) override;
  void describe(const Subject& subject) override;
  void stacks(const StackRound& round) override;
  void finish();

 private:
  struct Thread {
    StackPlace place;
    Nanos since = 0;  // On the clock of `sampled_`.
  };

  // Empty unless it is a thread of a known process.
  std::optional<StackPlace> place_of(const Subject& subject);
  std::uint32_t group_of(const ProcessSummary& process);
  void settle(Thread& thread);
  void move_to(std::size_t slot);

  Nanos origin_;
  TimeGrid grid_;
  StackHistory& history_;
  std::unordered_map<SubjectId, const ProcessSummary*> processes_;
  std::map<ProcessGroup, std::uint32_t> groups_;
  std::unordered_map<SubjectId, Thread> threads_;
  StackCopier copier_;
  Nanos chunk_start_ = 0;
  Nanos sampled_ = 0;  // The time that all rounds so far stand for.
  std::size_t slot_ = 0;
  std::vector<StackStay> stays_;  // In `slot_`.
};

}  // namespace rv
