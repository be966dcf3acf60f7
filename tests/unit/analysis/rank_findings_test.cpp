#include <gtest/gtest.h>

#include <algorithm>

#include "analysis/pipeline/recording_fold.hpp"
#include "analysis/pipeline/summary.hpp"
#include "support/made_run.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

// Four ranks under one torchrun, whose main threads are where a test puts them.
class RankFindings : public testing::Test {
 protected:
  static constexpr int kRanks = 4;
  using Where = std::function<StackId(int rank, int tenth)>;

  RankFindings() {
    const SubjectId launcher = add(ProcessInfo{.pid = 99, .name = "torchrun", .is_root = true});
    for (int rank = 0; rank < kRanks; ++rank) {
      processes.push_back(add(info_of(rank, launcher)));
      threads.push_back(add(ThreadInfo{processes.back(), 100 + rank, "MainThread"}));
    }
  }

  static ProcessInfo info_of(int rank, SubjectId launcher) {
    return {100 + rank, launcher, "python", {"python"}, false, rank, {}, RankSource::Torchrun};
  }

  SubjectId add(Subject::Info info) {
    const SubjectId id = ids.next();
    run.describe({.id = id, .began = run.now(), .info = std::move(info)});
    return id;
  }

  StackId at(int line, const char* callee = nullptr, const char* file = "/app/train.py") {
    const StackId caller =
        table.push(kEmptyStack, table.intern({"<module>", "/app/train.py"}), line);
    return callee == nullptr ? caller : table.push(caller, table.intern({callee, file}), 7);
  }

  StackId in_collective(int line, const char* name) {
    return at(line, name, "/env/site-packages/torch/distributed/distributed_c10d.py");
  }

  void go_on(int seconds, const Where& where, bool writes = true) {
    constexpr Nanos kTenth = kSecond / 10;
    for (int second = 0; second < seconds; ++second) {
      written += writes ? 1000 : 0;
      run.tick(test::readings_of({{Metric::CpuTime, 10}, {Metric::WrittenBytes, written}}), kSecond,
               [&] {
                 for (int tenth = 0; tenth < 10; ++tenth) {
                   std::vector<ThreadState> states;
                   states.reserve(kRanks);
                   for (int rank = 0; rank < kRanks; ++rank)
                     states.push_back({threads[rank], where(rank, tenth), RunState::Running});
                   run.stacks({run.now() - (9 - tenth) * kTenth, kTenth, &table, states});
                 }
               });
    }
  }

  void train(int seconds) {
    go_on(seconds, [&](int, int tenth) { return tenth < 8 ? forward : all_reduce; });
  }

  void end_rank(int rank, Exit exit) {
    ProcessInfo info = info_of(rank, processes[0] - 1);
    info.exit = exit;
    const ThreadInfo thread{processes[rank], info.pid};
    run.describe({threads[rank], test::MadeRun::kBegan, run.now(), thread});
    run.describe({processes[rank], test::MadeRun::kBegan, run.now(), info});
  }

  std::optional<Finding> find(std::string_view id, Exit of_job = {.code = 0}) {
    EXPECT_TRUE(run.finish(of_job));
    const auto found = summarize(open_run({.run = folder.path()})).findings;
    const auto one = std::ranges::find(found, id, &Finding::id);
    return one == found.end() ? std::nullopt : std::optional(*one);
  }

  test::ScratchFolder folder;
  test::MadeRun run{folder.path()};
  SubjectIds ids;
  StackTable table;
  std::vector<SubjectId> processes;
  std::vector<SubjectId> threads;
  double written = 0;
  StackId forward = at(10, "forward");
  StackId all_reduce = in_collective(11, "all_reduce");
};

std::int64_t rank_in(const std::optional<Finding>& finding) {
  const auto* rank = finding ? finding->evidence.find<std::int64_t>("rank") : nullptr;
  return rank == nullptr ? -1 : *rank;
}

TEST_F(RankFindings, AWaitWithNoFrameOfItsOwnStillShowsTheLateRank) {
  train(2);
  go_on(60, [&](int rank, int tenth) { return tenth < (rank == 2 ? 10 : 6) ? forward : at(12); });
  const auto found = find("straggler");
  ASSERT_EQ(rank_in(found), 2);
  EXPECT_NEAR(*found->evidence.find<double>("share"), 0.39, 0.02);
  EXPECT_EQ(*found->evidence.find<std::string>("function"), "forward");
}

TEST_F(RankFindings, OneFastRankMakesNoStragglerOfItself) {
  go_on(60,
        [&](int rank, int tenth) { return tenth < (rank == 2 ? 3 : 9) ? forward : all_reduce; });
  EXPECT_FALSE(find("straggler"));
}

TEST_F(RankFindings, NorDoesItWhereNeitherWorkNorWaitHasAFrame) {
  train(2);
  go_on(60, [&](int rank, int tenth) { return tenth < (rank == 0 ? 2 : 10) ? at(10) : at(12); });
  EXPECT_FALSE(find("straggler"));
}

TEST_F(RankFindings, ARareCheckpointOnOneRankIsNoStraggler) {
  train(100);
  go_on(8,
        [&](int rank, int) { return rank == 0 ? at(20, "save") : in_collective(21, "barrier"); });
  EXPECT_FALSE(find("straggler"));
}

TEST_F(RankFindings, ARankThatLoopsWhileTheOthersWaitIsAHang) {
  train(70);
  go_on(
      400, [&](int rank, int tenth) { return rank == 3 ? at(30 + tenth, "retry") : all_reduce; },
      false);
  const auto found = find("hang");
  ASSERT_EQ(rank_in(found), 3);
  EXPECT_EQ(found->severity, Severity::Warning);
  EXPECT_NE(found->message.find("still at work in `retry`"), std::string::npos) << found->message;
}

TEST_F(RankFindings, AWideRunShowsTheSameHangFromFewerRecords) {
  for (int part = 0; part < 5; ++part) {
    written += 1e9;  // So that the minutes of training are skipped too.
    train(23);
  }
  go_on(400, [&](int, int) { return all_reduce; }, false);
  train(70);
  ASSERT_TRUE(run.finish());
  struct CountingFold : RecordingFold {
    using RecordingFold::RecordingFold;
    void stacks(const StackRound& round) override {
      rounds_in_wait += round.time > from && round.time < from + 300 * kSecond ? 1 : 0;
      RecordingFold::stacks(round);
    }
    Nanos from = test::MadeRun::kBegan + 121 * kSecond;
    int rounds_in_wait = 0;
  };
  CountingFold narrow({.recordings = RunShape::kMostReplayedFreely});
  CountingFold wide({.recordings = 1024});
  for (CountingFold* fold : {&narrow, &wide}) {
    RecordingReader(list_recordings(folder.path()).front()).read(*fold);
    ASSERT_EQ(fold->history().stalls().size(), 1U);
    const findings::Stall& stall = fold->history().stalls().front();
    EXPECT_TRUE(stall.is_over);
    const StackTable& stacks = fold->history().progress().table();
    EXPECT_EQ(stacks.function_at(stall.processes.at(processes[2]).main().state.stack).name,
              "all_reduce");
  }
  // A wait that begins in a skipped chunk counts from that chunk's end.
  EXPECT_NEAR(wide.history().stalls()[0].begin, test::MadeRun::kBegan + 120 * kSecond, 2 * kSecond);
  EXPECT_NEAR(wide.history().stalls()[0].end, narrow.history().stalls()[0].end, kSecond);
  EXPECT_LT(wide.rounds_in_wait, narrow.rounds_in_wait);
}

TEST_F(RankFindings, OfTwoCollectivesTheRarerIsTheOddOne) {
  train(10);
  go_on(
      400, [&](int rank, int) { return rank == 1 ? in_collective(21, "barrier") : all_reduce; },
      false);
  EXPECT_EQ(rank_in(find("hang")), 1);
}

TEST_F(RankFindings, ARankThatLeftEarlyIsTheOddOne) {
  train(10);
  end_rank(2, {.code = 0});
  go_on(400, [&](int, int) { return all_reduce; }, false);
  const auto found = find("hang");
  ASSERT_EQ(rank_in(found), 2);
  EXPECT_NE(found->message.find("had exited with code 0"), std::string::npos) << found->message;
}

TEST_F(RankFindings, AFailureInACollectiveNamesTheRankThatHadLeft) {
  train(10);
  end_rank(2, {.code = 0});
  go_on(1, [&](int, int) { return all_reduce; });
  end_rank(0, {.code = 1});
  const auto found = find("failed", {.code = 1});
  ASSERT_EQ(rank_in(found), 0);
  ASSERT_NE(found->evidence.find<std::int64_t>("early_rank"), nullptr) << found->message;
  EXPECT_EQ(*found->evidence.find<std::int64_t>("early_rank"), 2);
}

TEST_F(RankFindings, AFailureElsewhereDoesNot) {
  train(10);
  end_rank(2, {.code = 0});
  go_on(1, [&](int, int) { return at(20, "save"); });
  end_rank(0, {.code = 1});
  const auto found = find("failed", {.code = 1});
  ASSERT_EQ(rank_in(found), 0);
  EXPECT_EQ(found->evidence.find<std::int64_t>("early_rank"), nullptr) << found->message;
}

TEST_F(RankFindings, ARankThatOutlastsTheOthersTimeoutMayHaveHung) {
  train(10);
  go_on(30, [&](int rank, int) { return rank == 1 ? at(20, "stuck") : all_reduce; });
  end_rank(0, {.code = 1});
  const auto found = find("straggler", {.code = 1});
  ASSERT_EQ(rank_in(found), 1);
  EXPECT_NE(found->advice.find("may have hung"), std::string::npos) << found->advice;
}

TEST_F(RankFindings, NoRankIsBlamedWhenAllWaitAlike) {
  train(10);
  go_on(400, [&](int, int) { return all_reduce; }, false);
  const auto found = find("hang");
  ASSERT_TRUE(found);
  EXPECT_EQ(rank_in(found), -1);
}

}  // namespace
}  // namespace rv
