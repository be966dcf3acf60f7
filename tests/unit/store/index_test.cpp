#include <gtest/gtest.h>

#include <random>
#include <set>

#include "model/format.hpp"
#include "model/observations/observation.hpp"
#include "store/encoding/frames.hpp"
#include "store/index_reader.hpp"
#include "store/recording_reader.hpp"
#include "support/made_run.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

// Takes totals where it is offered them, and keeps what tells one way of reading from another.
struct Totals : RecordingSink {
  bool takes_total(Nanos /*begin*/, Nanos /*end*/) const override { return true; }
  void total_of_chunks(const Rollup& of_chunks, std::size_t chunks) override {
    total.merge(of_chunks);
    chunks_in_totals += left_in_total = static_cast<int>(chunks);
  }
  void chunk(const ClockPair& start) override {
    starts.push_back(start.monotonic);
    is_in_total = left_in_total-- > 0;
  }
  ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) override { return use; }
  void rollup(const Rollup& rollup) override {
    if (!is_in_total) total.merge(rollup);
    rollups.push_back(rollup.subjects);
  }
  void describe(const Subject& subject) override { total.describe(subject); }
  void sample(const Sample& sample) override { total.sample(sample); }
  void stacks(const StackRound& round) override { total.stacks(round); }
  void event(const Event& event) override {
    if (const auto* labels = report_in<Labels>(event)) {
      for (const auto& [key, value] : labels->tags) names.insert(key);
    } else {
      events.push_back(event.text);
    }
  }

  Nanos sampled() const { return total.profile.rounds().time; }

  ChunkUse use = ChunkUse::Rollup;
  Rollup total;
  int chunks_in_totals = 0;
  int left_in_total = 0;
  bool is_in_total = false;
  std::vector<Nanos> starts;
  std::vector<std::map<SubjectId, SubjectRollup>> rollups;
  std::vector<std::string> events;
  std::set<std::string> names;
};

class IndexedFile : public testing::Test {
 protected:
  // Every minute has an event, and every other one a process that lives for 90 seconds.
  void write(int minutes, Nanos span, std::int64_t max_size = 1 << 30) {
    std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
    constexpr SubjectId kMainThread = 9;
    StackTable table;
    test::MadeRun run(folder.path(), max_size);
    run.describe({.id = kMainThread, .info = ThreadInfo{.name = "MainThread"}});
    Subject process{.id = kMainThread, .info = ProcessInfo{}};
    for (Nanos time = 0; time < minutes * kMinute; time += span) {
      if (time % (2 * kMinute) == 0) {
        process = {.id = process.id + 1, .began = run.now(), .info = ProcessInfo{.name = "ls"}};
        run.describe(process);
      }
      if (time % (2 * kMinute) == 90 * kSecond) {
        process.ended = run.now();
        run.describe(process);
      }
      if (time % kMinute == 0) {
        run.event({EventKind::OomKill, run.now(), kJobSubject, 1, format("at {}", time)});
        run.event(observed(run.now(), kJobSubject,
                           Labels{.tags = {{time < 2 * kMinute ? "old" : "new", ""}}}));
      }
      Readings readings;
      readings.set(Metric::MemoryBytes, random() % (1ULL << 36));
      readings.set(Metric::CpuTime, to_seconds(time));
      if (time / kMinute % 3 != 1) readings.set(Metric::Threads, random() % 100);
      const ThreadState state{
          kMainThread, table.push(kEmptyStack, table.intern({format("f{}", random() % 4)}), 1)};
      run.tick(readings, span, [&] {
        run.sample({process.id, run.now(), 0, readings});
        run.stacks({run.now(), span, &table, {&state, 1}});
      });
    }
    ASSERT_TRUE(run.finish());
  }

  // A read with a deadline goes through the frames, and so uses no index.
  Totals read(Nanos deadline = kForever) const {
    Totals totals;
    RecordingReader(path).read(totals, deadline);
    return totals;
  }
  Totals read_without_index() const { return read(kForever - 1); }

  std::string bytes() const { return read_file(path.segment(0)).value(); }
  void rewrite(const std::string& content) const {
    folder.write("attempt-1.node1.0000.vitals", content);
  }
  std::vector<FrameLocation> frames() const {
    std::vector<FrameLocation> all;
    FrameFile file(open_to_read(path.segment(0)));
    for (auto frame = file.find(0); frame; frame = file.find(frame->end())) all.push_back(*frame);
    return all;
  }

  static constexpr Nanos kMinute = 60 * kSecond;
  test::ScratchFolder folder;
  RecordingPath path{folder.path(), 1, "node1"};
};

void expect_same_totals(const Totals& indexed, const Totals& plain) {
  EXPECT_EQ(indexed.starts, plain.starts);
  EXPECT_EQ(indexed.events, plain.events);
  EXPECT_EQ(indexed.names, plain.names);
  EXPECT_EQ(indexed.total.profile.rounds(), plain.total.profile.rounds());
  ASSERT_EQ(indexed.total.subjects.size(), plain.total.subjects.size());
  for (const auto& [id, expected] : plain.total.subjects) {
    const SubjectRollup& found = indexed.total.subjects.at(id);
    EXPECT_EQ(found.subject, expected.subject);
    for (const auto& [metric, statistics] : expected.series) {
      Statistics merged = found.series.at(metric);
      EXPECT_NEAR(merged.weighted_sum, statistics.weighted_sum, 1e-9 * statistics.weighted_sum);
      merged.weighted_sum = statistics.weighted_sum;
      EXPECT_EQ(merged, statistics);
    }
  }
}

TEST_F(IndexedFile, TotalsAndBriefsSayWhatTheRollupsDo) {
  write(150, 10 * kSecond);
  const Totals indexed = read();
  const Totals plain = read_without_index();
  EXPECT_EQ(indexed.chunks_in_totals, 151);
  EXPECT_EQ(plain.chunks_in_totals, 0);
  EXPECT_EQ(indexed.events.size(), 150);
  EXPECT_EQ(indexed.names, (std::set<std::string>{"old", "new"}));
  expect_same_totals(indexed, plain);

  ASSERT_EQ(indexed.rollups.size(), plain.rollups.size());
  for (std::size_t chunk = 0; chunk < plain.rollups.size(); ++chunk) {
    auto expected = plain.rollups[chunk];
    for (auto& [id, subject] : expected) {
      for (auto& [metric, statistics] : subject.series) {
        const Statistics& brief = indexed.rollups[chunk].at(id).series.at(metric);
        EXPECT_NEAR(brief.mean(), statistics.mean(), 0.05);
        statistics.weighted_sum = brief.weighted_sum;
        statistics.buckets.clear();
      }
    }
    EXPECT_EQ(indexed.rollups[chunk], expected) << chunk;
  }
}

TEST_F(IndexedFile, IsUsedWhereverTheFileIsCutOff) {
  write(8, 10 * kSecond);
  const std::string whole = bytes();
  bool has_total = false;
  for (const FrameLocation& frame : frames()) {
    for (const std::uint64_t size : {frame.offset + 5, frame.end() - 1, frame.end()}) {
      for (const std::size_t zeros : {0, 10'000}) {
        SCOPED_TRACE(size);
        rewrite(whole.substr(0, size) + std::string(zeros, '\0'));
        const Totals indexed = read();
        expect_same_totals(indexed, read_without_index());
        EXPECT_TRUE(indexed.chunks_in_totals > 0 || !has_total);
      }
    }
    has_total |= read().chunks_in_totals > 0;
  }
  EXPECT_TRUE(has_total);
}

TEST_F(IndexedFile, AReaderThatUsedItGoesOnAsTheFileGrows) {
  write(8, 10 * kSecond);
  const std::string whole = bytes();
  const Totals expected = read_without_index();
  for (const FrameLocation& frame : frames()) {
    rewrite(whole.substr(0, frame.end() + 3));
    RecordingReader reader(path);
    Totals totals;
    reader.read(totals);
    rewrite(whole);
    reader.read(totals);
    EXPECT_EQ(totals.starts, expected.starts);
    EXPECT_EQ(totals.events, expected.events);
    EXPECT_EQ(totals.sampled(), expected.sampled());
  }
}

TEST_F(IndexedFile, DamageToAnyFrameOrAShiftLosesNoStatistics) {
  write(8, 10 * kSecond);
  const std::string whole = bytes();
  for (const FrameLocation& frame : frames()) {
    std::string damaged = whole;
    damaged[frame.end() - 1] ^= 0x5a;
    rewrite(damaged);
    EXPECT_EQ(read().sampled(), 8 * kMinute) << frame.offset;
  }
  rewrite(std::string(100, 'x') + whole);
  EXPECT_EQ(read().chunks_in_totals, 0);
  EXPECT_EQ(read().sampled(), 8 * kMinute);
}

TEST_F(IndexedFile, DamageAcrossFramesCountsNoChunkTwice) {
  write(8, 10 * kSecond);
  const std::string whole = bytes();
  const std::vector<Nanos> starts = read().starts;
  for (const FrameLocation& frame : frames()) {
    std::string damaged = whole;
    const std::size_t count = std::min<std::size_t>(700, whole.size() - frame.end() + 1);
    rewrite(damaged.replace(frame.end() - 1, count, count, '\0'));
    for (const auto use : {RecordingSink::ChunkUse::Rollup, RecordingSink::ChunkUse::Records}) {
      Totals totals;
      totals.use = use;
      RecordingReader(path).read(totals);
      EXPECT_LE(totals.starts.size(), starts.size()) << frame.offset;
    }
  }
}

// The checksums are made to match, so that the changes reach the decoders.
TEST_F(IndexedFile, AChangedIndexOrTotalIsReadSafely) {
  write(8, 10 * kSecond);
  const std::string whole = bytes();
  const std::vector<FrameLocation> all = frames();
  const FrameLocation index = all.end()[-2];
  ASSERT_EQ(index.type, FrameType::Index);
  int with_total = 0;
  int without_total = 0;
  for (const FrameLocation& frame : {all.end()[-3], index}) {
    for (std::size_t at = 0; at < frame.payload_size; ++at) {
      std::string payload = whole.substr(frame.end() - frame.payload_size, frame.payload_size);
      payload[at] = static_cast<char>(payload[at] ^ 1 << at % 8);
      std::string changed = whole.substr(0, frame.offset);
      append_frame(changed, frame.type, payload);
      rewrite(changed + whole.substr(frame.end()));
      ++(read().chunks_in_totals == 9 ? with_total : without_total);
    }
  }
  EXPECT_GT(with_total, 0);
  EXPECT_GT(without_total, 0);
}

TEST_F(IndexedFile, AChunkThatLostItsEndIsReadBetweenTheOthers) {
  write(10, 10 * kSecond);
  const std::string whole = bytes();
  IndexWriter writer;
  std::string rewritten;
  int rollups = 0;
  for (const FrameLocation& frame : frames()) {
    if (is_for_seeking(frame.type) || (frame.type == FrameType::Rollup && ++rollups == 5)) continue;
    writer.add(whole.substr(frame.offset, frame.end() - frame.offset), rewritten);
  }
  rewrite(rewritten);
  EXPECT_GE(read().chunks_in_totals, 9);
  EXPECT_EQ(read().sampled(), 10 * kMinute);
  expect_same_totals(read(), read_without_index());
}

TEST_F(IndexedFile, FilesThatLostTheirSamplesToTheSizeLimitHaveOne) {
  write(60, kSecond, 192 << 10);
  FrameFile first(open_to_read(path.segment(0)));
  const std::vector<Index> indexes = read_indexes(first);
  ASSERT_EQ(indexes.size(), 1);
  EXPECT_FALSE(indexes.front().chunks.front().has_detail);
  EXPECT_EQ(read().sampled(), 60 * kMinute);
  EXPECT_GT(read().chunks_in_totals, 55);
}

}  // namespace
}  // namespace rv
