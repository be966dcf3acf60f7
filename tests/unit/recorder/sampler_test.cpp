#include "recorder/sampling/sampler.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "os/clock.hpp"
#include "os/process_stat.hpp"
#include "support/collecting_sink.hpp"

namespace rv {
namespace {

// Samples a real child on a simulated clock. It sleeps, writes, sleeps and spins.
TEST(Sampler, ReadsTheHostLessOftenOnlyWhileTheJobSleeps) {
  const std::string bytes(2 << 20, 'x');
  const int child = ::fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    raise(SIGSTOP);
    // The kernel counts these bytes as written, though it copies none.
    const bool has_written = write(open("/dev/null", O_WRONLY), bytes.data(), bytes.size()) > 0;
    raise(has_written ? SIGSTOP : SIGKILL);
    while (true) getppid();
  }
  const auto await_stop = [&] { ASSERT_EQ(waitpid(child, nullptr, WUNTRACED), child); };
  await_stop();
  Nanos now = monotonic_now();
  test::CollectingSink sink;
  Sampler sampler({.root = child, .helpers = [] { return std::vector<int>(); }}, {.began = now},
                  {.gpus = {.mode = GpuSelection::Mode::None}, .stack_rate = 0}, sink);
  const auto host_samples_in = [&](int seconds) {
    sink.samples.clear();
    for (int tick = 0; tick < 10 * seconds; ++tick)
      sampler.sample(now += 100 * kMillisecond, Sampler::Depth::Usual);
    return std::ranges::count(sink.samples, kHostSubject, &Sample::subject);
  };
  EXPECT_GE(host_samples_in(8), 8);
  host_samples_in(8);
  const bool is_host_full =
      sampler.near_memory_limit() ||
      sink.latest(kHostSubject).get(Metric::DevShmUsedBytes).value_or(0) >
          sink.latest(kHostSubject).get(Metric::DevShmTotalBytes).value_or(0) / 2;
  EXPECT_EQ(host_samples_in(16) == 4, !is_host_full);

  kill(child, SIGCONT);
  await_stop();
  EXPECT_GE(host_samples_in(8), 7);
  host_samples_in(8);

  kill(child, SIGCONT);
  while (process_cpu_time(child) < 50 * kMillisecond) sched_yield();
  kill(child, SIGSTOP);
  await_stop();
  EXPECT_GE(host_samples_in(8), 7);
  sampler.sample(now + kSecond, Sampler::Depth::Closing);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

}  // namespace
}  // namespace rv
