#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "analysis/history/rank_fold.hpp"
#include "analysis/history/stack_history.hpp"
#include "analysis/pipeline/summary.hpp"

namespace rv {

// Adds the stacks of recordings, one after another, to a history.
class StackFold : public RecordingSink {
 public:
  StackFold(const Summary& summary, const TimeGrid& grid, StackHistory& history, RankSeries& ranks);

  void begin(const Recording& recording);
  void end();

  void chunk(const ClockPair& start) override { chunk_start_ = start.monotonic; }
  void rollup(const Rollup& rollup) override;
  void describe(const Subject& subject) override;
  void stacks(const StackRound& round) override;

 private:
  struct Thread {
    StackKey key;
    std::optional<std::size_t> row;  // Set for the main thread of a rank.
    Nanos since = 0;                 // What `sampled_` was at its last flush.
  };

  // Returns nothing unless the subject is a thread of a known process.
  std::optional<Thread> thread_of(const Subject& subject);
  std::uint32_t group_of(const ProcessSummary& process);
  void add_time(const Thread& thread, Nanos time);
  void flush(Thread& thread);
  void move_to(std::size_t slot);
  void close_slot();

  const Summary& summary_;
  TimeGrid grid_;
  StackHistory& history_;
  RankSeries& ranks_;
  bool pools_ranks_ = false;
  std::set<std::pair<std::string, int>> unpooled_ranks_;     // By host and rank.
  std::map<std::pair<std::size_t, int>, std::size_t> rows_;  // By recording and pid.
  std::map<ProcessGroup, std::uint32_t> groups_;
  std::unordered_map<StackId, bool> awaits_ranks_;

  // The rest belongs to the recording that is being read.
  Nanos origin_ = 0;
  std::unordered_map<SubjectId, const ProcessSummary*> processes_;
  std::unordered_map<SubjectId, Thread> threads_;
  StackCopier copier_;
  Nanos chunk_start_ = 0;
  Nanos sampled_ = 0;  // The time that all rounds so far stand for.
  std::size_t slot_ = 0;
  std::vector<StackEntry> entries_;  // In `slot_`.
};

}  // namespace rv
