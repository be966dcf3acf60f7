#pragma once

#include <vector>
#include "analysis/read/run.hpp"
#include "analysis/stacks/run_profile.hpp"

#include "analysis/findings/facts/recording_facts.hpp"
#include "analysis/pipeline/memory_holders.hpp"
#include "analysis/pipeline/recording_fold.hpp"

namespace rv {

// The figures of an attempt, and what was found in it.
struct Summary : RunFigures {
  std::vector<Finding> findings;              // Worst first.
  std::vector<MemoryHolders> memory_holders;  // Highest peak first.
};

// A recording that has been read, by summarize() or by a follower as it grew.
struct FoldedRecording {
  const Recording& recording;
  const Outline& outline;
  const RecordingFold& fold;

  findings::RecordingData with(const Figures& figures, std::span<const GpuSummary> gpus) const {
    return {recording, outline, fold.total(), fold.history(), fold.events(), figures, gpus};
  }
};

// The figures and facts of one recording. It refers to the parts of the FoldedRecording.
struct AnalysedRecording : FoldedRecording {
  explicit AnalysedRecording(const FoldedRecording& folded);
  AnalysedRecording(const AnalysedRecording&) = delete;
  AnalysedRecording& operator=(const AnalysedRecording&) = delete;

  TaskSummary task;
  std::vector<GpuSummary> gpus;
  findings::RecordingFacts facts;
};

// Both throw Error.
Summary summarize(const Run& run);
Summary summarize(const Run& run, const std::vector<FoldedRecording>& parts);

// Throws Error if the run cannot be read, or if the selection matches no stack.
RunProfile read_profile(const Run& run, const StackSelection& selection);

}  // namespace rv
