#include "recorder/marks/worker_finder.hpp"

#include <gtest/gtest.h>

namespace rv {
namespace {

TEST(WorkerFinder, AProcessIsAWorkerOnceItTakesTheNameOfOne) {
  WorkerFinder finder;
  finder.describe({.id = 10, .info = ProcessInfo{.name = "python"}});
  finder.describe({.id = 11, .info = ProcessInfo{.parent = 10, .name = "python"}});
  EXPECT_FALSE(finder.is_worker(11));
  finder.describe({.id = 11, .info = ProcessInfo{.parent = 10, .name = "pt_data_worker"}});
  EXPECT_TRUE(finder.is_worker(11));
  EXPECT_FALSE(finder.is_worker(10));
}

TEST(WorkerFinder, TheChildOfAProcessOnAGpuIsAWorkerUnlessItHasAGpuToo) {
  WorkerFinder finder;
  finder.describe({.id = 10, .info = ProcessInfo{}});
  for (const SubjectId child : {11, 12}) {
    finder.describe({.id = child, .info = ProcessInfo{.parent = 10}});
  }
  finder.describe({.id = 20, .info = GpuProcessInfo{.process = 10}});
  finder.describe({.id = 21, .info = GpuProcessInfo{.process = 12}});
  EXPECT_FALSE(finder.is_worker(10));
  EXPECT_TRUE(finder.is_worker(11));
  EXPECT_FALSE(finder.is_worker(12));
}

}  // namespace
}  // namespace rv
