#include "outputs/follow/host_claim.hpp"

#include <gtest/gtest.h>

#include <filesystem>

#include "support/scratch_folder.hpp"

namespace rv::test {
namespace {

class TwoTasksOnAHost : public testing::Test {
 protected:
  HostClaim claim_of(int task) const {
    return {{folder_.path(), 1, format("node0_8420a31d_{}of2", task)}, "export"};
  }

  ScratchFolder folder_;
  HostClaim first_ = claim_of(0);
  HostClaim second_ = claim_of(1);
};

TEST_F(TwoTasksOnAHost, TheSecondTakesOverWithTheNoteOfTheFirst) {
  EXPECT_TRUE(first_.try_take());
  EXPECT_FALSE(second_.try_take());
  first_.release("period 7");
  EXPECT_TRUE(second_.try_take());
  EXPECT_FALSE(second_.is_first_holder());
  EXPECT_EQ(second_.note(), "period 7");
}

TEST_F(TwoTasksOnAHost, OneIsElectedOnceTheDiskRecovers) {
  folder_.write("claims", "a file in the way of the folder");
  EXPECT_FALSE(first_.try_take());
  EXPECT_FALSE(second_.try_take());
  std::filesystem::remove(folder_.path() + "/claims");
  EXPECT_TRUE(second_.try_take());
  EXPECT_FALSE(first_.try_take());
}

TEST_F(TwoTasksOnAHost, DeletingTheClaimsElectsNoSecondHolder) {
  EXPECT_TRUE(first_.try_take());
  EXPECT_FALSE(second_.try_take());
  std::filesystem::remove_all(folder_.path() + "/claims");
  EXPECT_FALSE(second_.try_take());
}

}  // namespace
}  // namespace rv::test
