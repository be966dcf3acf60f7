#include "os/file.hpp"

#include <gtest/gtest.h>

#include "support/scratch_folder.hpp"

namespace rv {
namespace {

TEST(File, ReadsAnOpenFileAgainFromItsStart) {
  const test::ScratchFolder folder({{"a", "first"}});
  const Fd file = open_to_read(folder.path() + "/a");
  std::string buffer;
  EXPECT_EQ(read_all(file, buffer), "first");

  const std::string long_text(100'000, 'x');
  folder.write("a", long_text);
  EXPECT_EQ(read_all(file, buffer), long_text);
}

TEST(File, ReadingStopsOnlyAfterTheWholeWantedLine) {
  const std::string start = std::string(4090, 'x') + "\nkey 123456\n";
  const test::ScratchFolder folder({{"a", start + std::string(100'000, 'x')}});
  std::string buffer;
  const auto text = read_all(open_to_read(folder.path() + "/a"), buffer, "key ").value_or("");
  EXPECT_TRUE(text.starts_with(start));
  EXPECT_LT(text.size(), 100'000U);
}

TEST(File, MakesNestedDirectoriesButNotOverAFile) {
  const test::ScratchFolder folder({{"file", ""}});
  EXPECT_TRUE(make_directories(folder.path() + "/a/b/c/"));
  EXPECT_TRUE(make_directories(folder.path() + "/a/b"));
  EXPECT_EQ(list_directory(folder.path() + "/a/b"), std::vector<std::string>{"c"});
  EXPECT_FALSE(make_directories(folder.path() + "/file"));
  EXPECT_EQ(errno, ENOTDIR);
}

TEST(File, ReplacingLeavesOpenReadersTheOldContentAndNoDraft) {
  const test::ScratchFolder folder({{"a", "old"}});
  const Fd reader = open_to_read(folder.path() + "/a");
  ASSERT_TRUE(replace_file(folder.path() + "/a", "new"));
  std::string buffer;
  EXPECT_EQ(read_all(reader, buffer), "old");
  EXPECT_EQ(read_file(folder.path() + "/a"), "new");
  EXPECT_EQ(list_directory(folder.path()), std::vector<std::string>{"a"});
}

}  // namespace
}  // namespace rv
