#include "store/attempts.hpp"

#include <gtest/gtest.h>

#include "model/format.hpp"
#include "model/text.hpp"
#include "os/file.hpp"
#include "store/claims.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

class Attempts : public testing::Test {
 protected:
  RecordingPath begin(const std::string& host, const Launch& launch) {
    RecordingPath path = next_recording(folder.path(), host, launch);
    EXPECT_TRUE(replace_file(path.segment(0), ""));
    return path;
  }

  void gather(int attempt, const std::string& writer) {
    EXPECT_TRUE(replace_file(RecordingPath{folder.path(), attempt, writer}.segment(0), ""));
  }

  // Such as "1: a b; 2: a".
  std::string hosts() const {
    std::vector<std::string> parts;
    for (const Attempt& attempt : list_attempts(folder.path())) {
      parts.push_back(format("{}:", attempt.number));
      for (const RecordingPath& path : attempt.recordings)
        parts.back() += ' ' + WriterName::of(path).host;
    }
    return join(parts, "; ");
  }

  test::ScratchFolder folder;
};

Launch task(std::optional<int> number, int tasks = 2) {
  return {.id = "0123abcd", .task = number, .tasks = tasks};
}

TEST_F(Attempts, TasksJoinOneAttemptAndARepeatedTaskBeginsTheNext) {
  begin("b", task(1));
  begin("a", task(0));
  begin("c", task(0));
  begin("c", task(0));
  begin("d", task(1));
  begin("alone", {});
  EXPECT_EQ(hosts(), "1: a b; 2: c d; 3: c; 4: alone");
}

TEST_F(Attempts, NodesWithNoNumberFillAnAttemptAndThenBeginAnother) {
  for (const char* host : {"a", "a", "b", "c"}) begin(host, task(std::nullopt));
  EXPECT_EQ(hosts(), "1: a a; 2: b c");
}

TEST_F(Attempts, GatheredFilesFindTheirAttemptWhateverNumberTheirDiskGaveThem) {
  gather(1, "a_0000000a_0of2");
  gather(1, "b_0000000a_1of2");
  gather(5, "a_0000000b_0of2");
  gather(2, "c_0000000b_1of2");
  EXPECT_EQ(hosts(), "1: a b; 5: a c");
}

TEST_F(Attempts, ANodeThatReplacedAnotherJoinsTheLaterAttempt) {
  gather(1, "a_0000000a_0of2");
  gather(1, "b_0000000a_1of2");
  gather(2, "a_0000000a_0of2");
  gather(1, "c_0000000a_1of2");
  EXPECT_EQ(hosts(), "1: a b; 2: a c");
}

TEST_F(Attempts, UnderscoresInAHostNameAreNotParsedAsATask) {
  for (const char* host : {"gpu_node_1", "a_12345678_b", "_", "x_12345678_1of"}) {
    EXPECT_EQ(WriterName::of({"", 1, host}).host, host);
    EXPECT_EQ(WriterName::of(begin(host, task(1))).host, host);
  }
}

TEST_F(Attempts, OneFollowerWinsEachClaim) {
  const Claims first(begin("a", task(0, 3)));
  const Claims second(begin("a", task(1, 3)));
  const Claims third(begin("b", task(2, 3)));
  EXPECT_TRUE(second.claim("port", "second"));
  EXPECT_FALSE(first.claim("port", "first"));
  EXPECT_EQ(third.text_of("port"), "second");
  EXPECT_TRUE(first.claim_anew("hang", 3600 * kSecond));
  EXPECT_FALSE(second.claim_anew("hang", 3600 * kSecond));
  EXPECT_TRUE(second.claim_anew("hang", -kSecond));
}

}  // namespace
}  // namespace rv
