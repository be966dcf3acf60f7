#include "analysis/history/resampled_run.hpp"

#include <cmath>

#include "analysis/history/stack_fold.hpp"
#include "analysis/read/sinks.hpp"

namespace rv {
namespace {

constexpr std::size_t kMostSlots = 6000;
constexpr std::size_t kMostSlotsOfAllSeries = 180'000;
constexpr std::size_t kMostStackEntries = 240'000;

// Past this, summed over hosts, replaying every sample takes too long, and rollups stand in.
constexpr Nanos kLongestReplay = 8 * 3600 * kSecond;
constexpr Nanos kChunkLength = 60 * kSecond;
// With fewer slots than this a graph would show nothing, however many hosts there are.
constexpr Nanos kFewestChunks = 120;

// The folds take records and rollups alike, so the run's length decides for all of them.
struct Folds : TeeSink {
  explicit Folds(ChunkUse wanted) : use(wanted) {}
  ChunkUse use;
  ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) override { return use; }
};

}  // namespace

ResampledRun resample_run(const Run& run, const Summary& summary,
                          const std::vector<Sources>& wanted) {
  const Nanos begin = std::llround(summary.start_seconds * kSecond);
  const Nanos length = std::llround(summary.duration_seconds * kSecond);
  const bool is_long =
      length >
          std::max(kLongestReplay / std::ssize(run.recordings), kFewestChunks * kChunkLength) ||
      is_too_much_to_replay(run, summary.duration_seconds, summary.attempt.duration_seconds);
  Nanos interval = 0;
  for (const Recording& recording : run.recordings)
    interval = std::max(interval, recording.interval);

  const std::size_t slots = kMostSlotsOfAllSeries / std::max<std::size_t>(wanted.size(), 1);
  const auto grid = TimeGrid::covering(begin, begin + length, is_long ? kChunkLength : interval,
                                       std::clamp<std::size_t>(slots, 1, kMostSlots));
  ResampledRun resampled{grid,
                         interval,
                         {wanted.size(), Resampler(grid)},
                         {grid, kMostStackEntries},
                         {grid, summary.ranks.size()}};
  SeriesFold series(grid, wanted, resampled.series);
  const RankLayout layout(summary);
  using Use = RecordingSink::ChunkUse;
  const auto fold_stacks = [&](const Recording& recording, Folds folds) {
    StackHistory history(grid, kMostStackEntries);
    StackFold stacks(recording, summary, layout, grid, history, resampled.ranks);
    folds.add(stacks);
    read_recording(recording, folds);
    stacks.end();
    return history;
  };
  // Series are shared by all recordings, so they are folded one after another. In a long run they
  // need only the briefs, and the stacks are folded apart, in parallel.
  const auto read = [&](const Recording& recording) {
    return is_long ? std::optional(fold_stacks(recording, Folds(Use::Stacks))) : std::nullopt;
  };
  for_each_recording(run, read,
                     [&](const Recording& recording, std::optional<StackHistory>& stacks) {
                       RankFold ranks(recording, summary.ranks, resampled.ranks);
                       Folds folds(is_long ? Use::Rollup : Use::Records);
                       folds.add(series);
                       folds.add(ranks);
                       series.begin(recording);
                       if (is_long) {
                         read_recording(recording, folds);
                       } else {
                         stacks = fold_stacks(recording, folds);
                       }
                       series.end();
                       resampled.stacks.add(stacks.value());
                     });
  resampled.stacks.finish();
  return resampled;
}

}  // namespace rv
