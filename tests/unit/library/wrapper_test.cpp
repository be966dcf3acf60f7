#include <gtest/gtest.h>

#include <runvitals/runvitals.hpp>
#include <set>
#include <thread>

#include "library/name_table.hpp"
#include "support/scratch_folder.hpp"

namespace rv::library {
namespace {

TEST(Wrapper, AWatchMovesAndOutlivesItsStop) {
  const test::ScratchFolder folder;
  runvitals::Watch first({{"output", folder.path()}, {"interval", "1h"}});
  runvitals::Watch watch = std::move(first);
  runvitals::step();
  EXPECT_EQ(watch.sample().at("steps"), 1);
  watch.stop();
  watch.stop();
  EXPECT_EQ(watch.path(), folder.path());
  EXPECT_TRUE(watch.sample().empty());
  EXPECT_FALSE(watch.next().contains("steps"));
  EXPECT_EQ(watch.next().at("steps"), 1);
  EXPECT_EQ(watch.next(), watch.latest());
  EXPECT_TRUE(watch.next().empty());
  EXPECT_EQ(watch.summary().json(), runvitals::load(folder.path()).json());
  EXPECT_TRUE(watch.summary().csv().starts_with("time,"));
}

TEST(Wrapper, AWatchTakesLabelsAndCanKeepOnlyItsSummary) {
  runvitals::Watch watch(
      {{"name", "sweep-7"}, {"tag", "a=x=1"}, {"tag", "b=y,2"}, {"keep", "false"}});
  watch.stop();
  EXPECT_EQ(watch.path(), "");
  for (const char* label : {"sweep-7", "x=1", "y,2"})
    EXPECT_NE(watch.summary().json().find(label), std::string::npos) << label;
  EXPECT_THROW(watch.summary().csv(), std::invalid_argument);
}

TEST(Wrapper, WrongCallsThrow) {
  EXPECT_THROW((void)runvitals::Watch({{"tag", "a"}}), std::invalid_argument);
  EXPECT_THROW((void)runvitals::Watch({{"intreval", "1s"}}), std::invalid_argument);
  EXPECT_THROW((void)runvitals::Watch({{"interval", "0"}}), std::invalid_argument);
  EXPECT_THROW(runvitals::snapshot({{"pid", "x"}}), std::invalid_argument);
  EXPECT_THROW(runvitals::load("/nowhere"), std::runtime_error);
  EXPECT_EQ(runvitals::snapshot().at("processes"), 1);
}

TEST(NameTable, RacingThreadsAgreeOnEveryNumber) {
  static NameTable<256, 8> table;
  std::array<std::vector<std::size_t>, 4> numbers;
  std::vector<std::jthread> threads;
  threads.reserve(numbers.size());
  for (auto& own : numbers) {
    threads.emplace_back([&own] {
      for (int name = 0; name < 60; ++name) own.push_back(*table.number_of(std::to_string(name)));
    });
  }
  threads.clear();
  for (const auto& own : numbers) EXPECT_EQ(own, numbers[0]);
  EXPECT_EQ(std::set(numbers[0].begin(), numbers[0].end()).size(), 60);
}

}  // namespace
}  // namespace rv::library
