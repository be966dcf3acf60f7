// How much the probe reads, of intact memory and of damaged memory.

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <future>
#include <random>
#include <thread>

#include "memory_image.hpp"
#include "model/format.hpp"
#include "object_image.hpp"
#include "probes/python/threads/python_process.hpp"

namespace {

struct Reads {
  std::size_t calls = 0;
  std::size_t bytes = 0;
} reads;

}  // namespace

// Counts the probe's reads on their way to the kernel.
extern "C" ssize_t process_vm_readv(pid_t pid, const iovec* local, unsigned long local_count,
                                    const iovec* remote, unsigned long remote_count,
                                    unsigned long flags) noexcept {
  ++reads.calls;
  for (unsigned long index = 0; index < local_count; ++index) reads.bytes += local[index].iov_len;
  return syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}

namespace rv::python {
namespace {

const std::vector<std::string_view> kCalls{"main", "train", "step", "forward"};
constexpr std::string_view kStack = "main:8 train:8 step:8 forward:8 ";

// Samples a memory image, using a simulated clock.
class Sampled {
 public:
  explicit Sampled(const MemoryImage& image) : process_(image.runtime()) {}

  Reads sample(Nanos span = 10 * kMillisecond) {
    reads = {};
    now_ += span;
    process_.sample({now_, span, table_}, kForever);
    return reads;
  }

  PythonProcess& process() { return process_; }

  bool sample_leads() {
    now_ += 10 * kMillisecond;
    return process_.sample_leads({now_, 10 * kMillisecond, table_});
  }

  ThreadState state() const {
    const auto& threads = process_.threads();
    return threads.empty() ? ThreadState{} : process_.state_of(threads.begin()->second);
  }

  std::size_t depth() const { return table_.frames(state().stack).size(); }

  std::string stack() const {
    std::string text;
    for (const Frame& frame : table_.frames(state().stack)) {
      text += format("{}:{} ", table_.function(frame.function).name, frame.line);
    }
    return text;
  }

 private:
  PythonProcess process_;
  StackTable table_;
  Nanos now_ = kSecond;
};

class EveryLayout : public testing::TestWithParam<const Layout*> {
 protected:
  const Layout& layout() const { return *GetParam(); }
};

TEST_P(EveryLayout, ABusyThreadCostsAboutOneReadARound) {
  const MemoryImage image(layout(), kCalls);
  Sampled sampled(image);
  for (int round = 0; round < 1000; ++round) sampled.sample();
  std::size_t calls = 0;
  for (int round = 0; round < 100; ++round) calls += sampled.sample().calls;
  EXPECT_GE(calls, 100U);
  EXPECT_LE(calls, 110U);
  EXPECT_EQ(sampled.stack(), kStack);
  EXPECT_TRUE(sampled.state().holds_gil);
  EXPECT_FALSE(sampled.state().shortened);
}

TEST_P(EveryLayout, AThreadThatHasNotRunIsNotReadAgain) {
  std::promise<MemoryImage*> built;
  std::promise<void> release;
  const std::jthread sleeper([&] {
    MemoryImage image(layout(), kCalls);
    built.set_value(&image);
    release.get_future().wait();
  });
  MemoryImage& image = *built.get_future().get();
  Sampled sampled(image);
  do {
    std::this_thread::yield();
    sampled.sample();
  } while (sampled.state().run_state != RunState::Sleeping);
  for (int round = 0; round < 200; ++round) sampled.sample();

  // A read would now find nothing.
  MemoryImage::overwrite(image.innermost_frame() + layout().frame_code, Address{0});
  for (int round = 0; round < 1000; ++round) sampled.sample();
  EXPECT_EQ(sampled.stack(), kStack);
  release.set_value();
}

TEST_P(EveryLayout, ARoundOfLeadsReadsOnlyThem) {
  for (const bool is_lead : {false, true}) {
    MemoryImage image(layout(), kCalls);
    Sampled sampled(image);
    sampled.sample();
    sampled.process().choose_leads([&](const PythonThread&) { return is_lead; });
    image.rename_innermost("backward");
    EXPECT_TRUE(sampled.sample_leads());
    EXPECT_EQ(sampled.stack(), is_lead ? "main:8 train:8 step:8 backward:8 " : kStack);
  }
}

TEST_P(EveryLayout, OtherCodeAtTheSameAddressIsNoticedWithinTenSeconds) {
  MemoryImage image(layout(), kCalls);
  Sampled sampled(image);
  for (int round = 0; round < 100; ++round) sampled.sample(kSecond);
  image.rename_innermost("backward");
  sampled.sample(10 * kSecond);
  EXPECT_EQ(sampled.stack(), "main:8 train:8 step:8 backward:8 ");
}

TEST_P(EveryLayout, AFrameThatIsItsOwnCallerShortensTheStack) {
  const MemoryImage image(layout(), kCalls);
  Sampled sampled(image);
  sampled.sample();
  const Address frame = image.innermost_frame();
  MemoryImage::overwrite(frame + layout().frame_previous, frame);
  sampled.sample();
  EXPECT_EQ(sampled.stack(), "main:8 train:8 step:8 ");
  EXPECT_TRUE(sampled.state().shortened);
}

TEST_P(EveryLayout, WhateverMemoryHoldsARoundReadsABoundedAmount) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  const auto any_of = [&](const auto& values) { return values[random() % values.size()]; };
  constexpr int kTrials = 300;
  int changed = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const MemoryImage image(layout(), kCalls);
    Sampled sampled(image);
    if (trial % 2 == 0) sampled.sample();
    for (int round = 0; round < 4; ++round) {
      const std::array<Address, 5> values{any_of(image.records()), any_of(image.fields()),
                                          random() >> random() % 64, 0, ~Address{0}};
      MemoryImage::overwrite(any_of(image.fields()), any_of(values));
      const Reads read = sampled.sample(kSecond);
      ASSERT_LT(read.calls, 30'000U) << trial;
      ASSERT_LT(read.bytes, 16U << 20) << trial;
      ASSERT_LE(sampled.depth(), kMostFrames) << trial;
    }
    changed += sampled.stack() == kStack ? 0 : 1;
  }
  EXPECT_GT(changed, kTrials / 2) << "the damage should reach what the probe reads";
}

struct Inspection {
  std::optional<ErrorReport> uncaught;
  std::vector<ErrorReport> handled;
  std::vector<TaskWait> tasks;
  ThreadWait wait;

  bool operator==(const Inspection&) const = default;
};

Inspection inspect(const ObjectImage& objects) {
  InspectedInterpreter inspector = objects.inspector();
  Inspection found{inspector.uncaught_error(),
                   inspector.handled_errors(),
                   inspector.suspended_tasks(),
                   {.tid = gettid()}};
  const Address futex = objects.futex();
  inspector.find_awaited_threads({&found.wait, 1}, {&futex, 1});
  return found;
}

TEST_P(EveryLayout, LookingForAnErrorCostsOneReadWhileThereIsNone) {
  MemoryImage image(layout(), kCalls);
  const ObjectImage objects(image);
  objects.clear_errors();
  InspectedInterpreter inspector = objects.inspector();
  for (int round = 0; round < 2; ++round) {
    reads = {};
    EXPECT_FALSE(inspector.uncaught_error());
  }
  EXPECT_EQ(reads.calls, 1U);
  EXPECT_LT(reads.bytes, 2048U);
}

TEST_P(EveryLayout, WhateverMemoryHoldsAnInspectionReadsABoundedAmount) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  const auto any_of = [&](const auto& values) { return values[random() % values.size()]; };
  const std::vector<RaisedError> chain{{"KeyError", "('key', 7)", {{"forward", "job.py", 8}}}};
  const Inspection intact{ErrorReport{.chain = chain},
                          {{.fate = ErrorReport::Fate::Caught, .chain = chain}},
                          {{.name = "one", .stack = {{"serve", "job.py", 8}}}},
                          {.tid = gettid(), .awaited_thread = gettid()}};
  constexpr int kTrials = 100;
  int changed = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    MemoryImage image(layout(), kCalls);
    const ObjectImage objects(image);
    if (trial == 0) {
      ASSERT_EQ(inspect(objects), intact);
    }
    for (int change = 0; change < 4; ++change) {
      const std::array<Address, 5> values{any_of(image.records()), any_of(image.fields()),
                                          random() >> random() % 64, 0, ~Address{0}};
      MemoryImage::overwrite(any_of(image.fields()), any_of(values));
    }
    reads = {};
    changed += inspect(objects) == intact ? 0 : 1;
    ASSERT_LT(reads.calls, 100'000U) << trial;
    ASSERT_LT(reads.bytes, 64U << 20) << trial;
  }
  EXPECT_GT(changed, kTrials / 2) << "the damage should reach what the inspector reads";
}

std::vector<const Layout*> every_layout() {
  std::vector<const Layout*> layouts;
  for (int minor = kOldestMinor; minor <= kNewestMinor; ++minor) {
    layouts.push_back(find_layout(minor, false));
    if (const Layout* free_threaded = find_layout(minor, true)) layouts.push_back(free_threaded);
  }
  return layouts;
}

INSTANTIATE_TEST_SUITE_P(Python, EveryLayout, testing::ValuesIn(every_layout()), [](auto& each) {
  return format("3_{}{}", each.param->minor, each.param->free_threaded ? "t" : "");
});

TEST(LineTable, AnyBytesGiveLinesThatAreNotNegative) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  for (int trial = 0; trial < 3000; ++trial) {
    std::string encoded(random() % 64, '\0');
    for (char& byte : encoded) byte = static_cast<char>(random());
    const LineTable table(9 + trial % 3, encoded, trial % 2 == 0 ? 1 : INT32_MAX);
    for (int unit = -1; unit < 100; unit += 7) ASSERT_GE(table.line_at(unit), 0);
  }
}

}  // namespace
}  // namespace rv::python
