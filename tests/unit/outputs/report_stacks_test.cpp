#include <gtest/gtest.h>

#include "model/text.hpp"
#include "outputs/report/stack_text.hpp"

namespace rv::report {
namespace {

TEST(ReportStacks, TheRarestFramesGiveTheirTimeToTheirCallers) {
  constexpr int kFunctions = 9000;
  const TimeGrid grid{0, kSecond, kSecond};
  StackHistory history(grid, 2 * kFunctions);
  StackTable& table = history.table;
  const StackId main = table.push(kEmptyStack, table.intern({"main", "a.py"}), 1);
  std::vector<StackEntry> entries;
  const auto add_entry = [&](const std::string& name, Nanos time) {
    const StackId stack = table.push(main, table.intern({name, "a.py"}), 2);
    entries.push_back({{0, true, RunState::Running, stack}, time});
  };
  for (int i = 0; i < kFunctions; ++i)
    add_entry(std::string(190, 'x') + std::to_string(i), 100 * kMicrosecond);
  add_entry("hot", 100 * kMillisecond);
  history.add(0, entries);
  history.finish();

  const StackText text = stacks_as_text(history, grid);
  EXPECT_TRUE(text.is_cut);
  EXPECT_LT(text.functions.size(), kFunctions);
  EXPECT_EQ(text.functions.at(1).first, "hot");
  int parts = 0;
  const auto numbers = split(text.slots, ' ');
  for (std::size_t i = 2; i < numbers.size(); i += 3) parts += *parse_integer<int>(numbers[i]);
  EXPECT_EQ(parts, 10'000);
}

}  // namespace
}  // namespace rv::report
