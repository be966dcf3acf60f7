#include "probes/linux/memory/cgroup_total.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "model/format.hpp"
#include "support/scratch_folder.hpp"

namespace rv::memory {
namespace {

// The neighbour is a real process, for its CPU clock. Its size and the cgroup are made up.
TEST(CgroupTotal, ReadsANeighbourAgainOnceItHasRunOrSleptForLong) {
  constexpr double kMib = 1 << 20;
  const int neighbour = ::fork();
  ASSERT_GE(neighbour, 0);
  while (neighbour == 0) raise(SIGSTOP);
  const auto await_stop = [&] {
    ASSERT_EQ(waitpid(neighbour, nullptr, WUNTRACED), neighbour);
    // Reading this file waits until the process has left its CPU.
    read_file(format("/proc/{}/syscall", neighbour));
  };
  await_stop();

  const test::ScratchFolder cgroup({{"memory.stat", format("anon {}\n", 1000 << 20)},
                                    {"cgroup.procs", format("{}\n{}\n", getpid(), neighbour)}});
  const test::ScratchFolder proc;
  const auto resize = [&](int mebibytes) {
    proc.write(format("{}/status", neighbour), format("\nVmRSS:\t{} kB\n", 1024 * mebibytes));
  };
  CgroupTotal total;
  total.follow(cgroup.path(), 0);
  const std::array job{MemoryCounters{.pid = getpid()}};
  const auto read_at = [&](Nanos now) { return total.read(now, job, AddressSpaces(proc.path())); };

  resize(10);
  EXPECT_EQ(read_at(kSecond), 990 * kMib);
  resize(20);
  EXPECT_EQ(read_at(2 * kSecond), 990 * kMib);
  EXPECT_EQ(read_at(3 * kSecond), 980 * kMib);
  resize(30);
  kill(neighbour, SIGCONT);
  await_stop();
  EXPECT_EQ(read_at(4 * kSecond), 970 * kMib);
  kill(neighbour, SIGKILL);
  waitpid(neighbour, nullptr, 0);
}

}  // namespace
}  // namespace rv::memory
