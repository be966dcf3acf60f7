#include "probes/linux/processes/tracked_process.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <future>
#include <thread>

#include "os/clock.hpp"
#include "support/collecting_sink.hpp"

namespace rv {
namespace {

void spin_for(Nanos cpu_time) {
  for (const Nanos end = thread_cpu_time() + cpu_time; thread_cpu_time() < end;) {
  }
}

// Follows a real child, which works when it is told to, on a simulated clock.
class QuietProcess : public testing::Test {
 protected:
  static constexpr char kWake = 'w';
  static constexpr char kGrow = 'g';
  static constexpr std::size_t kGrowth = 128 << 20;

  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    orders = Fd(ends[0]);
    const Fd theirs(ends[1]);
    child = ::fork();
    if (child == 0) obey(theirs);
    process = TrackedProcess::open(child, now, /*is_new=*/true, /*hides_arguments=*/false);
    ASSERT_NE(process, nullptr);
    process->begin_subject(kSubject, nullptr, /*is_root=*/true, sink);
    for (int round = 0; round < 40; ++round) order(kWake);
  }

  void TearDown() override {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }

  // Unlike read and write, recv and send do not count as I/O.
  void obey(const Fd& socket) {
    orders.close();
    for (char what = 0; recv(socket.get(), &what, 1, 0) == 1; send(socket.get(), &what, 1, 0)) {
      spin_for(kMillisecond);
      if (what != kGrow) continue;
      std::memset(
          mmap(nullptr, kGrowth, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
          kGrowth);
    }
    _exit(0);
  }

  void order(char what) {
    ASSERT_EQ(send(orders.get(), &what, 1, 0), 1);
    ASSERT_EQ(recv(orders.get(), &what, 1, 0), 1);
    while (read_process_stat(child).value_or(ProcessStat{}).state == 'R') sched_yield();
    tick();
  }

  void tick() {
    process->read_clock();
    process->refresh(now += 100 * kMillisecond, /*everything=*/false, {});
    process->report(now, std::nullopt, {}, sink);
  }

  double latest(Metric metric) const { return sink.latest(kSubject).get(metric).value_or(-1); }

  static constexpr SubjectId kSubject = 100;
  Fd orders;
  int child = 0;
  Nanos now = 1000 * kSecond;
  std::unique_ptr<TrackedProcess> process;
  test::CollectingSink sink;
};

TEST_F(QuietProcess, IsReportedRarelyWithItsMeanLoad) {
  sink.samples.clear();
  for (int round = 0; round < 30; ++round) {
    order(kWake);
    tick();
  }
  EXPECT_LT(sink.samples.size(), 30U);
  EXPECT_GT(latest(Metric::CpuCores), 0);
}

TEST_F(QuietProcess, IsSeenToGrowAtOnce) {
  const double before = latest(Metric::RssBytes);
  order(kGrow);
  EXPECT_GT(latest(Metric::RssBytes), before + 0.9 * kGrowth);
}

TEST_F(QuietProcess, EndsUpWithAllItsCpuTimeAndNoLoadOnceItSleeps) {
  order(kWake);
  for (int round = 0; round < 70; ++round) tick();
  EXPECT_NEAR(latest(Metric::CpuTime), to_seconds(process_cpu_time(child).value_or(0)), 1e-5);
  EXPECT_EQ(latest(Metric::CpuCores), 0);
}

TEST_F(QuietProcess, IsSeenToStopWithinASecond) {
  kill(child, SIGSTOP);
  ASSERT_EQ(waitpid(child, nullptr, WUNTRACED), child);
  for (int round = 0; round < 10; ++round) tick();
  EXPECT_EQ(latest(Metric::Stopped), 1);
}

// With `is_pid_untried`, the thread's work leaves no trace in the process's CPU time.
void expect_child_of_sleeping_thread(bool is_pid_untried) {
  std::promise<void> wake;
  std::promise<int> forked;
  std::promise<void> end;
  std::thread sleeper([&] {
    wake.get_future().wait();
    if (!is_pid_untried) spin_for(50 * kMillisecond);
    const int pid = ::fork();
    if (pid == 0) _exit(0);
    forked.set_value(pid);
    end.get_future().wait();
  });
  ThreadStats threads(getpid());
  const auto update = [&](Nanos now) {
    return threads.update(now,
                          {.threads = read_process_stat(getpid()).value_or(ProcessStat{}).threads,
                           .cpu_time = is_pid_untried ? 0 : process_cpu_time(getpid()).value_or(0),
                           .new_pids = {now, is_pid_untried && now > 10 * kSecond ? now : 0}});
  };
  for (const int second : {1, 2, 10}) EXPECT_TRUE(update(second * kSecond).empty());

  wake.set_value();
  const int child = forked.get_future().get();
  EXPECT_EQ(update(20 * kSecond), std::vector{child});
  end.set_value();
  sleeper.join();
  waitpid(child, nullptr, 0);
}

TEST(SleepingThreads, AreReadOnceTheOthersDoNotExplainTheCpuTime) {
  expect_child_of_sleeping_thread(/*is_pid_untried=*/false);
}

TEST(SleepingThreads, AreReadWhenANewPidCouldNotBeTried) {
  expect_child_of_sleeping_thread(/*is_pid_untried=*/true);
}

}  // namespace
}  // namespace rv
