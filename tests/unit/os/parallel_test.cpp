#include "os/parallel.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <memory>
#include <numeric>
#include <thread>

namespace rv {
namespace {

TEST(Parallel, ResultsAreTakenInOrderOnTheCallingThread) {
  std::vector<std::size_t> taken;
  std::atomic<std::size_t> made = 0;
  make_in_parallel(
      1000,
      [&](std::size_t index) {
        ++made;
        return index;
      },
      [&, caller = std::this_thread::get_id()](std::size_t /*index*/, std::size_t result) {
        EXPECT_EQ(std::this_thread::get_id(), caller);
        EXPECT_LT(made, result + 200);
        taken.push_back(result);
      });
  std::vector<std::size_t> expected(1000);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(taken, expected);
}

TEST(Parallel, ResultsLiveUntilTakenAndAreFreedSoonAfter) {
  const auto shared = std::make_shared<int>();
  make_in_parallel(
      1000, [&](std::size_t /*index*/) { return std::shared_ptr(shared); },
      [&](std::size_t /*index*/, const std::shared_ptr<int>& result) {
        EXPECT_EQ(result, shared);
        EXPECT_LT(shared.use_count(), 400);
      });
  EXPECT_EQ(shared.use_count(), 1);
}

TEST(Parallel, SeveralWorkAtOnceAndMayRunLoopsOfTheirOwn) {
  std::latch all_have_begun(4);
  std::atomic<int> inner = 0;
  run_in_parallel(4, [&](std::size_t /*index*/) {
    all_have_begun.arrive_and_wait();
    run_in_parallel(50, [&](std::size_t /*index*/) { ++inner; });
  });
  EXPECT_EQ(inner, 200);
}

TEST(Parallel, TheFirstErrorIsThrownAfterAllBeforeItAreFinished) {
  std::size_t finished = 0;
  const auto work = [](std::size_t index) {
    if (index >= 40) throw std::runtime_error(std::to_string(index));
  };
  try {
    run_in_parallel(100, work, [&](std::size_t /*index*/) { ++finished; });
    FAIL();
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "40");
  }
  EXPECT_EQ(finished, 40);
}

}  // namespace
}  // namespace rv
