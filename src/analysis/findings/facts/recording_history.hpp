#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "analysis/findings/facts/gpu_idleness.hpp"
#include "analysis/findings/facts/observations.hpp"
#include "analysis/findings/facts/progress.hpp"
#include "analysis/read/pruning.hpp"
#include "analysis/read/run_shape.hpp"
#include "analysis/series/timeline.hpp"
#include "store/recording_reader.hpp"

namespace rv::findings {

// A time in which a job that had been working made no progress.
struct Stall {
  Nanos begin = 0;
  Nanos end = 0;
  bool is_over = false;
  std::set<SubjectId> busy;  // The processes that moved on while a rank stayed in a collective.
  JobSnapshot processes;
};

// Folds a recording into what rules need beyond its totals: the order in which things happened.
class RecordingHistory : public RecordingSink {
 public:
  // The more recordings an attempt has, the fewer chunks of each are replayed.
  explicit RecordingHistory(RunShape shape = {});
  void header(const RunHeader& header) override;
  void chunk(const ClockPair& start) override;
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;
  void event(const Event& event) override;
  void rollup(const Rollup& chunk) override;
  // Asks for every chunk of a short run, an ever thinner sample of a long one, and each chunk in
  // which something died or may have begun to hang. Of a wide run's sample, it takes only excerpts.
  bool wants_records_of(const Rollup& chunk, ChunkContents& contents) override;

  void forget(const Pruned& pruned);

  const Timeline& timeline() const { return timeline_; }
  const ProgressTracker& progress() const { return progress_; }
  const GpuIdleness& idleness() const { return idleness_; }
  const MainThreadLog& log() const { return log_; }
  const Observations& observations() const { return observations_; }
  // Returns the latest few, oldest first.
  const std::vector<Stall>& stalls() const { return stalls_; }

 private:
  // A wait of one rank, which counts as a stall if it ends in a timeout.
  struct RankWait {
    Nanos begin = 0;
    Nanos end = 0;
    std::shared_ptr<const Stall> seen;
  };

  bool is_stalled() const { return !stalls_.empty() && !stalls_.back().is_over; }
  Nanos quiet_since() const { return std::max(progress_.last_progress(), excused_until_); }
  bool explains_a_death(const Rollup& chunk) const;
  Nanos time_at_share(const Rollup& chunk, double share) const;
  void read_excerpt(const Rollup& chunk, ChunkContents& contents, double weight);
  void watch_for_stall(Nanos now);
  void add_stall(Stall stall);
  void watch_ranks(Nanos now);
  void note_timeout(SubjectId rank, Nanos time, bool is_certain);
  bool is_idle_as_before(const Rollup& chunk);
  bool waits_as_before(const Rollup& chunk) const;
  bool becomes_hang(const Rollup& chunk) const;
  bool needs_places(const Rollup& chunk) const;
  bool may_skip_as_still(const Rollup& chunk) const;
  bool read_places(ChunkContents& contents);

  Timeline timeline_;
  ProgressTracker progress_;
  GpuIdleness idleness_;
  MainThreadLog log_;
  Observations observations_;
  Nanos hang_after_ = kDefaultHangAfter;
  Nanos longest_tick_ = kForever;
  std::vector<Stall> stalls_;
  std::map<SubjectId, RankWait> rank_waits_;
  Nanos excused_until_ = 0;  // The job was suspended, or waited for input, until then.
  std::optional<std::uint64_t> fingerprint_;  // Of the last chunk, if it showed no progress.
  Nanos fingerprint_since_ = 0;
  bool is_chunk_idle_ = false;
  bool is_chunk_still_ = false;
  bool has_read_places_ = false;
  Nanos chunk_start_ = 0;
  RunShape shape_;
  std::uint64_t chunks_in_full_;
  std::uint64_t chunks_offered_ = 0;
};

}  // namespace rv::findings
