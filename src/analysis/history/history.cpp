#include "analysis/history/history.hpp"

#include <cmath>

#include "analysis/history/rank_fold.hpp"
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
  HistoryFold(std::array<RecordingSink*, 3> folds, ChunkUse use) : folds_(folds), use_(use) {}

  ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) override { return use_; }
  void header(const RunHeader& header) override { tell(&RecordingSink::header, header); }
  void chunk(const ClockPair& start) override { tell(&RecordingSink::chunk, start); }
  void rollup(const Rollup& rollup) override { tell(&RecordingSink::rollup, rollup); }
  void describe(const Subject& subject) override { tell(&RecordSink::describe, subject); }
  void sample(const Sample& sample) override { tell(&RecordSink::sample, sample); }
  void stacks(const StackRound& round) override { tell(&RecordSink::stacks, round); }

 private:
  template <class Method, class Record>
  void tell(Method method, const Record& record) {
    for (RecordingSink* fold : folds_) (fold->*method)(record);
  }

  std::array<RecordingSink*, 3> folds_;
  ChunkUse use_;
};

}  // namespace

History read_history(const Run& run, const Summary& summary, const std::vector<Sources>& wanted) {
  using Use = RecordingSink::ChunkUse;
  const Nanos begin = std::llround(summary.start_seconds * kSecond);
  const Nanos length = std::llround(summary.duration_seconds * kSecond);
  const bool is_long =
      length >
          std::max(kLongestReplay / std::ssize(run.recordings), kFewestChunks * kChunkLength) ||
      is_too_much_to_replay(run, summary.duration_seconds, summary.attempt.duration_seconds);
  Nanos interval = 0;
  for (const Recording& recording : run.recordings)
    interval = std::max(interval, read_header(recording.path).value_or(RunHeader{}).interval);

  const std::size_t slots = kMostSlotsOfAllSeries / std::max<std::size_t>(wanted.size(), 1);
  const auto grid = TimeGrid::covering(begin, begin + length, is_long ? kChunkLength : interval,
                                       std::clamp<std::size_t>(slots, 1, kMostSlots));
  History history{grid,
                  interval,
                  {wanted.size(), Series(grid)},
                  {grid, kMostStays},
                  {grid, summary.ranks.size()}};
  const std::vector<RankSubjects> subjects = find_rank_subjects(summary);
  SeriesFold series(grid, wanted, history.series);
  StackFold stacks(summary, grid, history.stacks, history.ranks);
  for (const Recording& recording : run.recordings) {
    series.begin(recording);
    stacks.begin(recording);
    RankFold ranks(recording, subjects, history.ranks);
    HistoryFold fold({&series, &stacks, &ranks}, is_long ? Use::Rollup : Use::Records);
    read_recording(recording, fold);
    series.end();
    stacks.end();
  }
  return history;
}

}  // namespace rv
