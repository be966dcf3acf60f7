#pragma once

#include <string>
#include <vector>

#include "analysis/findings/facts/recording_history.hpp"
#include "analysis/read/sinks.hpp"

namespace rv {

// Folds a recording into its total and its history, which are both kept to a bounded size.
class RecordingFold : public TotalFold {
 public:
  explicit RecordingFold(RunShape shape = {}) : history_(shape) {}

  ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) override { return ChunkUse::Rollup; }
  void total_of_chunks(const Rollup& total, std::size_t chunks) override;
  bool wants_records_of(const Rollup& rollup, ChunkContents& contents) override;
  void chunk(const ClockPair& start) override;
  void header(const RunHeader& header) override {
    interval_ = header.interval;
    history_.header(header);
  }
  void rollup(const Rollup& rollup) override;
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;
  void event(const Event& event) override;

  const findings::RecordingHistory& history() const { return history_; }
  // The job's readings after the first interval. Empty if only their rollup was kept.
  const std::optional<Readings>& once_running() const { return once_running_; }
  // Each notice is listed once, and of the other events the first thousand.
  const std::vector<std::string>& notices() const { return notices_; }
  const std::vector<Event>& events() const { return events_; }

 private:
  static constexpr std::size_t kSpareSubjects = 2000;

  void add(const Rollup& rollup) override;
  void keep_to_size();
  void forget_pruned();
  void note_first_tick(const Sample& sample);

  std::size_t prune_at_ = kSpareSubjects;
  Pruned to_forget_;
  Nanos interval_ = 0;
  Nanos chunk_start_ = 0;
  bool has_rollups_ = false;
  std::optional<Readings> once_running_;
  findings::RecordingHistory history_;
  std::vector<std::string> notices_;
  std::vector<Event> events_;
};

}  // namespace rv
