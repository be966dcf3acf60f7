#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "analysis/history/rank_fold.hpp"
#include "analysis/history/stack_history.hpp"
#include "analysis/pipeline/summary.hpp"

namespace rv {

// What is decided for all of a run's recordings together.
struct RankLayout {
  explicit RankLayout(const Summary& summary);

  bool pools_ranks = false;
  std::set<std::pair<std::string, int>> unpooled_ranks;     // By host and rank.
  std::map<std::pair<std::size_t, int>, std::size_t> rows;  // By recording and pid.
};

// Makes the history of one recording's stacks. Of `ranks`, it changes only that recording's rows.
class StackFold : public RecordingSink {
 public:
  StackFold(const Recording& recording, const Summary& summary, const RankLayout& layout,
            const TimeGrid& grid, StackHistory& history, RankSeries& ranks);

  void end() { close_slot(); }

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

  const RankLayout& layout_;
  TimeGrid grid_;
  StackHistory& history_;
  RankSeries& ranks_;
  Nanos origin_;
  std::vector<std::optional<bool>> awaits_ranks_;  // By stack.
  std::unordered_map<SubjectId, const ProcessSummary*> processes_;
  std::unordered_map<SubjectId, Thread> threads_;
  StackCopier copier_;
  Nanos chunk_start_ = 0;
  Nanos sampled_ = 0;  // The time that all rounds so far stand for.
  std::size_t slot_ = 0;
  // These two are of `slot_`.
  std::vector<StackEntry> entries_;
  std::map<std::size_t, std::array<Nanos, 2>> rank_times_;  // By row: not waiting, and waiting.
};

}  // namespace rv
