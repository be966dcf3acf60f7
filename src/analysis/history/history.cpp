#include "analysis/history/history.hpp"

#include <cmath>

#include "analysis/history/stack_fold.hpp"

namespace rv {
namespace {

constexpr std::size_t kMostSlots = 6000;
constexpr std::size_t kMostSlotsOfAllSeries = 180'000;
constexpr std::size_t kMostStays = 240'000;

// Past this, summed over hosts, replaying every sample takes too long, and rollups stand in.
constexpr Nanos kLongestReplay = 8 * 3600 * kSecond;
constexpr Nanos kChunkLength = 60 * kSecond;
// With fewer slots than this there would be no course to see, however many hosts there are.
constexpr Nanos kFewestChunks = 120;

class HistoryFold : public RecordingSink {
 public:
  HistoryFold(SeriesFold& series, StackFold& stacks, ChunkUse use)
      : series_(series), stacks_(stacks), use_(use) {}

  void header(const RunHeader& header) override { series_.header(header); }
  void chunk(const ClockPair& start) override {
    series_.chunk(start);
    stacks_.chunk(start);
  }
  ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) override { return use_; }
  void rollup(const Rollup& rollup) override {
    series_.rollup(rollup);
    stacks_.rollup(rollup);
  }
  void describe(const Subject& subject) override {
    series_.describe(subject);
    stacks_.describe(subject);
  }
  void sample(const Sample& sample) override { series_.sample(sample); }
  void stacks(const StackRound& round) override { stacks_.stacks(round); }

 private:
  SeriesFold& series_;
  StackFold& stacks_;
  ChunkUse use_;
};

}  // namespace

History read_history(const Run& run, const Summary& summary, const std::vector<Sources>& wanted) {
  using Use = RecordingSink::ChunkUse;
  const Nanos begin = std::llround(summary.start_seconds * kSecond);
  const Nanos length = std::llround(summary.duration_seconds * kSecond);
  const bool is_long =
      length > std::max(kLongestReplay / std::ssize(run.recordings), kFewestChunks * kChunkLength);
  Nanos interval = 0;
  for (const Recording& recording : run.recordings)
    interval = std::max(interval, read_header(recording.path).value_or(RunHeader{}).interval);

  const std::size_t slots = kMostSlotsOfAllSeries / std::max<std::size_t>(wanted.size(), 1);
  const auto grid = TimeGrid::covering(begin, begin + length, is_long ? kChunkLength : interval,
                                       std::clamp<std::size_t>(slots, 1, kMostSlots));
  History history{grid, interval, {wanted.size(), Series(grid)}, {grid, kMostStays}};
  for (const Recording& recording : run.recordings) {
    SeriesFold series(recording, wanted, history.series);
    StackFold stacks(recording, summary, grid, history.stacks);
    HistoryFold fold(series, stacks, is_long ? Use::Rollup : Use::Records);
    read_recording(recording, fold);
    stacks.finish();
  }
  return history;
}

}  // namespace rv
