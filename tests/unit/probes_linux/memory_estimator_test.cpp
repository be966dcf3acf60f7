#include "probes/linux/memory/memory_estimator.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <numeric>

#include "memory_fixture.hpp"
#include "probes/linux/memory/huge_pages.hpp"
#include "support/collecting_sink.hpp"

namespace rv {
namespace {

using memory::Page;
using test::PagedJob;

double in_pages(double bytes) {
  return bytes / memory::page_bytes();
}

class MemoryEstimates : public testing::Test {
 protected:
  // Gives the estimator time to sample, and returns its highest figure meanwhile.
  double settle(const std::vector<MemoryCounters>& counters) {
    std::int64_t highest = 0;
    for (int tick = 0; tick < 30; ++tick) {
      estimate = estimator.update(now += 60 * kSecond, counters, sink);
      highest = std::max(highest, estimate.memory_bytes);
      EXPECT_EQ(std::reduce(estimate.process_bytes.begin(), estimate.process_bytes.end()),
                estimate.memory_bytes);
    }
    return highest;
  }

  // The figure may lag, but must never be too high, or it would become the run's peak.
  testing::AssertionResult is_true() {
    const double truth = job.true_bytes();
    true_peak = std::max(true_peak, truth);
    const double highest = settle(job.publish());
    if (std::abs(estimate.memory_bytes / truth - 1) <= 0.05 && highest <= 1.05 * true_peak) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "ended at " << estimate.memory_bytes / truth << " of the truth, and reached "
           << highest / true_peak << " of the true peak";
  }

  std::vector<SubjectId> fork(int count, SubjectId parent) {
    std::vector<SubjectId> workers(count);
    for (SubjectId& worker : workers) worker = job.fork(parent);
    return workers;
  }

  void SetUp() override {
    job.write(root, kData);
    ASSERT_TRUE(is_true());
  }

  static constexpr memory::PageRange kData{0, 10'000};
  PagedJob job;
  const SubjectId root = job.spawn();
  MemoryEstimator estimator{job.proc()};
  MemoryEstimate estimate;
  test::CollectingSink sink;
  Nanos now = 0;
  double true_peak = 0;
};

TEST_F(MemoryEstimates, AreExactForProcessesThatShareNothing) {
  job.write(job.spawn(root), {0, 1234});
  settle(job.publish());
  EXPECT_EQ(estimate.process_bytes, (std::vector<std::int64_t>{10'000 * memory::page_bytes(),
                                                               1234 * memory::page_bytes()}));
}

TEST_F(MemoryEstimates, ChargeSharedPagesToTheParentAndCopiesToTheWorker) {
  const auto workers = fork(3, root);
  EXPECT_TRUE(is_true());
  job.write(workers[1], {0, 4000});
  EXPECT_TRUE(is_true());
  const std::vector<double> pages{10'000, 0, 4000, 0};
  for (std::size_t index = 0; index < pages.size(); ++index) {
    EXPECT_NEAR(in_pages(estimate.process_bytes[index]), pages[index], 150) << index;
  }
  EXPECT_EQ(sink.notices(), "");
}

TEST_F(MemoryEstimates, DoNotTakeEveryFaultForACopy) {
  const auto workers = fork(4, root);
  for (const SubjectId worker : workers) job.write(worker, {0, 2000});
  EXPECT_TRUE(is_true());
  for (int round = 0; round < 3; ++round) {
    for (const SubjectId worker : workers) {
      job.write(worker, {10'000, 16'000});
      job.release(worker, {10'000, 16'000});
    }
    EXPECT_TRUE(is_true());
  }
}

TEST_F(MemoryEstimates, FindThePagesThatWereCopiedAsForksWereRead) {
  const auto workers = fork(20, root);
  auto counters = job.publish();
  settle(counters);
  for (const SubjectId worker : workers) job.write(worker, {0, 64});
  job.publish();
  for (const MemoryCounters& unchanged : counters) job.write_counters(unchanged);
  EXPECT_LT(settle(counters), 0.9 * job.true_bytes());
  estimator.follow_own_faults(20 * 64);
  EXPECT_NEAR(settle(counters) / job.true_bytes(), 1, 0.05);
}

TEST_F(MemoryEstimates, AreNotMeasuredAgainAndAgainForTheReadersOwnFaults) {
  fork(4, root);
  const auto counters = job.publish();
  settle(counters);
  estimator.follow_own_faults(100'000);
  settle(counters);
  const Nanos spent = estimator.cpu_time();
  estimator.follow_own_faults(200'000);
  settle(counters);
  EXPECT_EQ(estimator.cpu_time(), spent);
}

TEST_F(MemoryEstimates, AreMeasuredForAFewFaultsOnlyIfTheHostHasMadeHugePages) {
  const auto count_huge_pages = [&](int count) {
    ASSERT_TRUE(overwrite_file(job.proc() + "/vmstat",
                               format("thp_fault_alloc {}\nthp_collapse_alloc 0\n", count)));
  };
  count_huge_pages(0);
  estimator = MemoryEstimator(job.proc());
  const SubjectId worker = job.fork(root);
  ASSERT_TRUE(is_true());
  const Nanos spent = estimator.cpu_time();

  job.write(worker, {0, 20});
  ASSERT_TRUE(is_true());
  EXPECT_EQ(estimator.cpu_time(), spent);
  count_huge_pages(20);
  ASSERT_TRUE(is_true());
  EXPECT_GT(estimator.cpu_time(), spent);
}

TEST_F(MemoryEstimates, KeepThePagesThatOnlyTheWorkersStillShare) {
  const auto workers = fork(4, root);
  EXPECT_TRUE(is_true());
  job.write(root, kData);
  EXPECT_TRUE(is_true());
  job.end(workers[0]);
  EXPECT_TRUE(is_true());
  job.end(root);
  EXPECT_TRUE(is_true());
}

TEST_F(MemoryEstimates, TellGenerationsOfWorkersApart) {
  const auto old_workers = fork(2, root);
  EXPECT_TRUE(is_true());
  job.write(root, kData);
  EXPECT_TRUE(is_true());
  fork(2, root);
  EXPECT_TRUE(is_true());
  job.write(old_workers[0], {0, 1000});
  EXPECT_TRUE(is_true());
  job.end(old_workers[0]);
  EXPECT_TRUE(is_true());
}

TEST_F(MemoryEstimates, TellGenerationsApartThatDifferInEveryThirdPage) {
  const auto show_contents = [&](SubjectId subject, bool is_rewritten) {
    const Fd file(creat(format("{}/{}/mem", job.proc(), PagedJob::pid_of(subject)).c_str(), 0644));
    ASSERT_EQ(ftruncate(file.get(), PagedJob::kPages * memory::page_bytes()), 0);
    for (Page page = 0; is_rewritten && page < kData.end; page += 3)
      ASSERT_EQ(pwrite(file.get(), "x", 1, page * memory::page_bytes()), 1);
  };
  const auto old_workers = fork(2, root);
  settle(job.publish());
  for (Page page = 0; page < kData.end; page += 3) job.write(root, {page, page + 1});
  const SubjectId new_worker = job.fork(root);
  const auto counters = job.publish();
  for (const SubjectId worker : old_workers) show_contents(worker, false);
  for (const SubjectId subject : {root, new_worker}) show_contents(subject, true);
  EXPECT_NEAR(settle(counters) / job.true_bytes(), 1, 0.02);
}

TEST_F(MemoryEstimates, TellRanksApartThatUseTheSameAddresses) {
  for (const SubjectId rank : fork(2, root)) {
    job.write(rank, {8000, 16'000});
    fork(2, rank);
  }
  EXPECT_TRUE(is_true());
}

TEST_F(MemoryEstimates, FollowWorkersThatAreReplacedEachEpoch) {
  for (int epoch = 0; epoch < 3; ++epoch) {
    const auto workers = fork(3, root);
    EXPECT_TRUE(is_true());
    for (const SubjectId worker : workers) job.write(worker, {0, 5000});
    EXPECT_TRUE(is_true());
    for (const SubjectId worker : workers) job.end(worker);
  }
  EXPECT_TRUE(is_true());
}

TEST_F(MemoryEstimates, CountOverlappingPartsOfASegmentOnce) {
  for (Page slice = 0; slice < 4; ++slice) {
    job.touch_segment(job.spawn(root), {slice * 3000, slice * 3000 + 5000});
    EXPECT_TRUE(is_true());
  }
  EXPECT_NEAR(in_pages(estimate.shared_memory_bytes), 14'000, 300);
}

TEST_F(MemoryEstimates, CountASegmentOnceAmongManyProcesses) {
  for (const SubjectId worker : fork(20, root)) job.touch_segment(worker, {0, 12'000});
  EXPECT_TRUE(is_true());
}

TEST_F(MemoryEstimates, CountSlicesOfASegmentAmongManyProcesses) {
  Page slice = 0;
  for (const SubjectId worker : fork(20, root)) {
    job.touch_segment(worker, {slice, slice + 800});
    slice += 800;
  }
  EXPECT_TRUE(is_true());
}

TEST_F(MemoryEstimates, AreALowerBoundWithOneNoticeWherePageMapsAreMissing) {
  const SubjectId worker = job.fork(root);
  job.write(worker, {0, 12'000});
  const auto counters = job.publish();
  std::filesystem::remove(format("{}/{}/pagemap", job.proc(), PagedJob::pid_of(worker)));
  settle(counters);
  EXPECT_EQ(estimate.memory_bytes, 12'000 * memory::page_bytes());
  EXPECT_GE(estimate.upper_bytes, job.true_bytes());
  ASSERT_EQ(sink.events.size(), 1U);
  EXPECT_NE(sink.notices().find("lower bound"), std::string::npos);
}

TEST_F(MemoryEstimates, NeedNoNoticeForAWorkerThatEndsBeforeItIsSampled) {
  const SubjectId worker = job.fork(root);
  job.write(worker, {0, 5000});
  const auto counters = job.publish();
  job.end(worker);
  settle(counters);
  EXPECT_EQ(sink.notices(), "");
}

TEST_F(MemoryEstimates, CountWhatWorkersShareWithTheirGrandparentOnce) {
  const SubjectId rank = job.fork(root);
  EXPECT_TRUE(is_true());
  fork(2, rank);
  EXPECT_TRUE(is_true());
  job.write(rank, {0, 6000});
  EXPECT_TRUE(is_true());
  job.end(root);
  EXPECT_TRUE(is_true());
}

TEST_F(MemoryEstimates, DoNotCountTwiceWhatTheParentFreesBetweenTheCountersAndTheSample) {
  job.write(job.fork(root), {0, 1000});
  const auto counters = job.publish();
  const double truth = job.true_bytes();
  job.release(root, kData);
  job.publish();
  EXPECT_LE(settle(counters), truth);
  EXPECT_TRUE(is_true());
}

TEST_F(MemoryEstimates, DoNotCountTwiceWhatTheParentIsStillUnmapping) {
  job.fork(root);
  EXPECT_TRUE(is_true());
  job.release(root, kData);
  auto counters = job.publish();
  counters[0].resident[MemoryKind::Anonymous] = 6000 * memory::page_bytes();
  job.write_counters(counters[0]);
  EXPECT_LE(estimator.update(now += kSecond, counters, sink).memory_bytes, job.true_bytes());
  EXPECT_TRUE(is_true());
}

TEST_F(MemoryEstimates, BackOffFromAJobThatNeverRestsAndCatchUpLater) {
  const SubjectId worker = job.fork(root);
  auto counters = job.publish();
  for (int tick = 0; tick < 5000; ++tick) {
    counters.back().minor_faults += 100'000;
    estimator.update(now, counters, sink);
  }
  job.write(worker, kData);
  counters = job.publish();
  counters.back().minor_faults = std::numeric_limits<int>::max();
  EXPECT_NEAR(estimator.update(now, counters, sink).memory_bytes / job.true_bytes(), 0.5, 0.02);
  settle(counters);
  EXPECT_EQ(estimate.memory_bytes, job.true_bytes());
}

class RandomMemoryHistories : public MemoryEstimates,
                              public testing::WithParamInterface<unsigned> {};

TEST_P(RandomMemoryHistories, OfAParentAndItsWorkersAreFollowed) {
  std::mt19937 random(GetParam());
  std::vector<SubjectId> living = fork(4, root);
  living.push_back(root);
  for (int step = 0; step < 16 && !living.empty(); ++step) {
    ASSERT_TRUE(is_true()) << "after " << step << " steps";
    const auto chosen = living.begin() + random() % living.size();
    const Page begin = random() % 10'000;
    const memory::PageRange pages{begin, begin + random() % 6000};
    if (const auto action = random() % 8; action < 5) {
      job.write(*chosen, pages);
    } else if (action < 7) {
      job.release(*chosen, pages);
    } else {
      job.end(*chosen);
      living.erase(chosen);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeded, RandomMemoryHistories, testing::Range(0U, 6U));

TEST(MemoryChanges, IncludeThoseThatAMeasurementSawFirst) {
  PagedJob job;
  const SubjectId root = job.spawn();
  job.write(root, {0, 4000});
  job.fork(root);
  memory::MemoryTracker tracker;
  tracker.observe(job.publish());
  memory::AddressSpaces spaces(job.proc());
  memory::Random random;  // NOLINT(bugprone-random-generator-seed)
  const auto planned = tracker.plan(MemoryKind::Anonymous, job.true_bytes(), {spaces, random});
  job.write(root, {0, 1000});
  const auto counters = job.publish();
  tracker.reread(*planned.at(0), spaces);
  EXPECT_EQ(in_pages(tracker.observe(counters).bytes), 1000);
  EXPECT_EQ(tracker.observe(counters).bytes, 0);
}

TEST(HugePageCounts, AreUnknownWhereSmallerHugePagesAreOn) {
  const test::ScratchFolder root({{"proc/vmstat", "thp_fault_alloc 3\nthp_collapse_alloc 1\n"}});
  const auto made_with = [&](const char* setting) {
    root.write("sys/kernel/mm/transparent_hugepage/hugepages-128kB/enabled", setting);
    return memory::HugePages(root.path() + "/proc").bytes_made(kSecond, 0);
  };
  EXPECT_EQ(made_with("always madvise [never]\n"), 0);
  EXPECT_EQ(made_with("always [madvise] never\n"), std::nullopt);
}

TEST(MemoryCheck, SaysWhetherPageMapsCanBeRead) {
  EXPECT_EQ(check_memory().at(0).verdict, Check::Verdict::Works);
  const Check without = check_memory(test::ScratchFolder().path()).at(0);
  EXPECT_EQ(without.verdict, Check::Verdict::Limited);
  EXPECT_NE(without.remedy, "");
}

}  // namespace
}  // namespace rv
