#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "analysis/findings/activity.hpp"
#include "analysis/findings/gpu_idleness.hpp"
#include "analysis/findings/timeline.hpp"
#include "analysis/pruning.hpp"
#include "store/recording_reader.hpp"

namespace rv::findings {

// A time in which a job that had been working made no progress.
struct Stall {
  Nanos begin = 0;
  Nanos end = 0;
  bool is_over = false;
  std::set<SubjectId> busy;  // Processes that moved on, while a rank stayed in a collective.
  std::map<SubjectId, ThreadState> main_threads;  // By process; the stacks are Activity's.
};

// What the rules need beyond a run's totals: the order in which things happened.
class History : public RecordingSink {
 public:
  // The more recordings an attempt has, the fewer chunks of each are read in full.
  explicit History(std::size_t recordings = 1);
  void header(const RunHeader& header) override;
  void chunk(const ClockPair& start) override;
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;
  void rollup(const Rollup& chunk) override;
  // Yes for every chunk of a short run, an ever thinner sample of a long one, and chunks in which
  // something died or may have begun to hang.
  bool wants_records_of(const Rollup& chunk) override;

  void forget(const Pruned& pruned);

  const Timeline& timeline() const { return timeline_; }
  const Activity& activity() const { return activity_; }
  const GpuIdleness& idleness() const { return idleness_; }
  // The latest few, oldest first.
  const std::vector<Stall>& stalls() const { return stalls_; }

 private:
  void watch_for_stall(Nanos now);
  bool stays_as_it_was(const Rollup& chunk);

  Timeline timeline_;
  Activity activity_;
  GpuIdleness idleness_;
  Nanos hang_after_ = kDefaultHangAfter;
  Nanos longest_tick_ = kForever;
  std::vector<Stall> stalls_;
  Nanos excused_until_ = 0;
  std::optional<std::uint64_t> posture_;  // Of the last chunk, if it showed no progress.
  Nanos posture_since_ = 0;
  bool is_still_ = false;  // The present chunk holds nothing new.
  std::uint64_t chunks_in_full_;
  std::uint64_t chunks_offered_ = 0;
};

}  // namespace rv::findings
