#include <gtest/gtest.h>

#include "analysis/pipeline/summary.hpp"
#include "model/error.hpp"
#include "outputs/profiles/formats.hpp"
#include "outputs/text/pages.hpp"
#include "support/made_stacks.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

using enum RunState;
using Names = std::vector<std::string>;

// Five minutes, so several chunks. One worker is killed at 100 s and the other ends well at 110 s.
class RecordedStacks : public testing::Test {
 protected:
  void SetUp() override {
    test::MadeStacks run(folder_.path());
    run.start(10);
    run.start_thread(10, 11, "heartbeat");
    run.start(20, "pt_data_worker", 10);
    run.start(30, "pt_data_worker", 10);
    run.enter(10, {"main train.py", "step train.py"});
    run.enter(11, {"beat train.py"}, Sleeping);
    run.enter(20, {"decode data.py"}, WaitingForDisk);
    run.enter(30, {"augment data.py"}, Running, /*shortened=*/true);
    run.pass(100);
    run.end(20, {.signal = 9});
    run.pass(10);
    run.end(30, {.code = 0});
    run.pass(90);
    run.enter(10, {"main train.py", "get /usr/lib/python3.12/queue.py"}, Sleeping);
    run.pass(100);
    run.end(10, {.code = 1});
    ASSERT_TRUE(run.finish());
  }

  rv::Run open(int since = 0, int until = 1000) const {
    return open_run({.run = folder_.path(), .since = since * kSecond, .until = until * kSecond});
  }

  static Names innermost(const StackSnapshot& snapshot) {
    Names names;
    for (const auto& thread : snapshot.threads)
      names.push_back(
          snapshot.table.function(snapshot.table.frame(thread.state.stack).function).name);
    return names;
  }

  // The slices of one thread, as "B 0" for one that begins at 0 s.
  Names slices(const rv::Run& run, const StackSelection& selection) const {
    const std::string path = folder_.path() + "/trace.json";
    OutputFile out(path);
    write_trace(run, selection, out);
    out.finish();
    const std::string text = read_file(path).value_or("");
    Names found;
    for (std::string_view line : split(text, '\n')) {
      if (!line.starts_with(R"({"ph":"B")") && !line.starts_with(R"({"ph":"E")")) continue;
      const long long micros = std::stoll(std::string(line.substr(line.find(R"("ts":)") + 5)));
      found.push_back(line[7] + (' ' + std::to_string(micros / 1'000'000)));
    }
    return found;
  }

 private:
  test::ScratchFolder folder_;
};

TEST_F(RecordedStacks, TheSummaryCountsEachRoleAndNoIdleHelper) {
  const StackSummary stacks = summarize(open()).stacks;
  ASSERT_EQ(stacks.roles.size(), 2U);
  const RoleProfile& trainer = stacks.roles[0];
  EXPECT_EQ(trainer.spent.time, 300 * kSecond);
  ASSERT_EQ(trainer.functions.size(), 2U);
  EXPECT_EQ(trainer.functions[0].function.name, "step");
  EXPECT_EQ(trainer.functions[0].spent.on_cpu, 200 * kSecond);
  EXPECT_EQ(trainer.functions[1].calls.at(0).name, "queue.get");
  EXPECT_EQ(stacks.roles[1].processes, 2);
  EXPECT_EQ(stacks.roles[1].functions.at(1).spent.disk_wait, 100 * kSecond);
  EXPECT_EQ(stacks.rate_hz, 1);
  EXPECT_EQ(stacks.shortened_share, 110.0 / (200 + 100 + 110));
}

TEST_F(RecordedStacks, TheLastStacksIncludeAWorkerThatWasKilledLongBefore) {
  const StackSnapshot snapshot = read_last_stacks(open(), {});
  EXPECT_EQ(innermost(snapshot), (Names{"get", "beat", "decode"}));
  EXPECT_NE(stacks_as_text(snapshot).find("then ended by SIGKILL"), std::string::npos);
  EXPECT_EQ(snapshot.threads.back().seconds, 100);
}

TEST_F(RecordedStacks, TheLastStacksFollowTheWindowAndTheSelection) {
  EXPECT_EQ(innermost(read_last_stacks(open(0, 70), {})),
            (Names{"step", "beat", "decode", "augment"}));
  EXPECT_EQ(innermost(read_last_stacks(open(0, 70), {.on_cpu = true})), (Names{"step", "augment"}));
  EXPECT_EQ(innermost(read_last_stacks(open(), {.processes = {"30"}})), Names{"augment"});
  EXPECT_THROW(read_last_stacks(open(), {.threads = {"absent"}}), Error);
}

TEST_F(RecordedStacks, ASliceRunsOnAcrossChunks) {
  StackSelection main{.processes = {"trainer"}, .threads = {"main"}};
  EXPECT_EQ(slices(open(), main), (Names{"B 0", "B 0", "E 200", "B 200", "E 300", "E 300"}));
  EXPECT_EQ(slices(open(70, 190), main), (Names{"B 70", "B 70", "E 190", "E 190"}));
  EXPECT_EQ(slices(open(), {.processes = {"20"}}), (Names{"B 0", "E 100"}));
  main.on_cpu = true;
  EXPECT_EQ(slices(open(), main), (Names{"B 0", "B 0", "E 200", "E 200"}));
}

}  // namespace
}  // namespace rv
