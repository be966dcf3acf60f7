#pragma once

#include <optional>

#include "analysis/pipeline/summary.hpp"
#include "analysis/read/sinks.hpp"
#include "analysis/series/live_state.hpp"

namespace rv {

// A growing recording, which is decoded once for all the live outputs that need it.
class LiveRecording {
 public:
  // Each keeps more than the one before it, and costs more.
  enum class Keep { Nothing, Gpus, Fold, FoldAndState };

  LiveRecording(Recording recording, Keep keep, RunShape shape = {})
      : recording_(std::move(recording)), reader_(recording_.path) {
    if (keep == Keep::Gpus) sinks_.add(gpu_fold_);
    if (keep >= Keep::Fold) fold_.emplace(shape);
    if (keep == Keep::Fold) sinks_.add(*fold_);
    if (keep == Keep::FoldAndState)
      sinks_.add(state_.emplace(recording_.window.end, *fold_, shape));
  }

  LiveRecording(const LiveRecording&) = delete;
  LiveRecording& operator=(const LiveRecording&) = delete;

  // Reads what is new. Returns false if the deadline cut that short. Throws Error.
  bool read(Nanos deadline = kForever) {
    return outline().ending || outline_reader_.read(reader_, deadline);
  }

  // Sends the recording to `sink` too. What has been read already is replayed for it first.
  void add_sink(RecordingSink& sink) {
    // The file may have grown since the last read, and that part will come with the next one.
    struct Replay : TimeWindow {
      using TimeWindow::TimeWindow;
      void ending(const RunEnding& /*ending*/) override {}
    };
    if (outline().last_time != 0) {
      Replay replay({0, outline().last_time}, sink);
      RecordingReader(recording_.path).read(replay);
      if (const auto& ending = outline().ending) sink.ending(*ending);
    }
    sinks_.add(sink);
  }

  const Recording& recording() const { return recording_; }
  const Outline& outline() const { return outline_reader_.outline(); }
  // The span of time that has been read.
  Window covered() const { return recording_.covered(outline()); }
  // Whether the recording ended within that span, so that it has no current values.
  bool is_over() const { return outline().ending && outline().last_time <= recording_.window.end; }

  // gpus() needs Keep::Gpus, state() needs Keep::FoldAndState, and the rest need Keep::Fold.
  std::vector<GpuSummary> gpus() const {
    return summarize_gpus(recording_, fold_ ? fold_->total() : gpu_fold_.total);
  }

  const RecordingFold& fold() const { return *fold_; }
  FoldedRecording folded() const { return {recording_, outline(), *fold_}; }
  const LiveState& state() const { return *state_; }

 private:
  // Folds only a recording's GPUs, which is cheap enough for a thousand tasks.
  struct GpuFold : RecordingSink {
    ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) override { return ChunkUse::Rollup; }

    void rollup(const Rollup& chunk) override {
      Rollup gpus;
      for (const auto& one : chunk.subjects) {
        if (one.second.subject.scope() == Scope::Gpu) gpus.subjects.insert(one);
      }
      total.merge(gpus);
    }

    void describe(const Subject& subject) override {
      if (subject.scope() == Scope::Gpu) total.describe(subject);
    }

    void sample(const Sample& sample) override {
      if (total.find(sample.subject) != nullptr) total.sample(sample);
    }

    Rollup total;
  };

  Recording recording_;
  RecordingReader reader_;
  TeeSink sinks_;
  TimeWindow window_{recording_.window, sinks_};
  OutlineReader outline_reader_{window_};
  GpuFold gpu_fold_;
  std::optional<RecordingFold> fold_;
  std::optional<LiveState> state_;
};

}  // namespace rv
