// The reader's side: parsing the driver's answers, pacing, the protocol, and real reader processes.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstring>

#include "model/error.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"
#include "probes/nvidia/gpu_probe.hpp"
#include "probes/nvidia/reader/call_schedule.hpp"
#include "probes/nvidia/reader/client_lists.hpp"
#include "support/collecting_sink.hpp"
#include "support/scratch_folder.hpp"

namespace rv::gpu {
namespace {

using enum Metric;
using testing::IsSubstring;

TEST(ClientLists, EntriesOfAnUnannouncedSizeAreReadCorrectly) {
  for (const std::size_t size : {24, 32, 40, 64}) {
    for (const std::size_t count : {1, 2, 3, 7}) {
      for (const int padding : {0x00, 0xff}) {
        std::vector<std::byte> buffer(1024);
        for (unsigned i = 0; i < count; ++i) {
          const nvml::ProcessHead head{1000 + i, nvml::Wide{i + 1} << 20};
          std::memset(&buffer[i * size], padding, size);
          std::memcpy(&buffer[i * size], &head, sizeof head);
        }
        const auto clients = parse_clients(buffer, count, nvml::kProcessSizeV2);
        ASSERT_TRUE(clients && clients->size() == count) << size << " " << count;
        for (unsigned i = 0; i < count; ++i) {
          EXPECT_EQ((*clients)[i].pid, 1000 + i) << size;
          EXPECT_EQ((*clients)[i].memory_bytes, std::uint64_t{i + 1} << 20) << size;
        }
      }
    }
  }
}

TEST(ClientLists, GarbageIsRefused) {
  EXPECT_FALSE(parse_clients(std::vector(1024, std::byte{0xab}), 3, nvml::kProcessSizeV2));
}

TEST(CallSchedule, ACallThatStaysSlowIsMadeMoreRarely) {
  CallSchedule schedule;
  EXPECT_TRUE(schedule.due(0, kSecond, 200));
  schedule.made(0, 20 * kMillisecond);
  EXPECT_FALSE(schedule.due(kSecond - 1, kSecond, 200));
  EXPECT_TRUE(schedule.due(kSecond, kSecond, 200));
  schedule.made(kSecond, 20 * kMillisecond);
  EXPECT_FALSE(schedule.due(5 * kSecond - 1, kSecond, 200));
  EXPECT_TRUE(schedule.due(5 * kSecond, kSecond, 200));
}

TEST(Protocol, ARoundIsTakenOnlyOnceAllOfItHasArrived) {
  DeviceReport report{.slot = {3, 1}, .clients = {{{.pid = 42, .memory_bytes = 7}}}};
  report.readings.set(GpuPower, 250.5);
  const std::string frame = encode(Round{.time = 9, .reports = {report}});
  std::string bytes;
  for (const char byte : frame) {
    EXPECT_FALSE(take_message<Round>(bytes));
    bytes += byte;
  }
  const DeviceReport taken = take_message<Round>(bytes).value().reports.at(0);
  EXPECT_TRUE(bytes.empty());
  EXPECT_EQ(taken.slot, report.slot);
  EXPECT_EQ(taken.readings, report.readings);
  EXPECT_EQ(taken.clients.value().at(0).memory_bytes, 7);
  EXPECT_FALSE(taken.loads);

  bytes = "Usage: another program";
  EXPECT_THROW(take_message<Round>(bytes), Error);
}

// Runs the probe on a simulated clock, so that limits of many seconds pass at once.
class SimulatedDriver : public testing::Test {
 protected:
  SimulatedDriver() {
    setenv("NVML_SIM", folder_.path().c_str(), 1);
    setenv("LD_LIBRARY_PATH", NVML_SIM_FOLDER, 1);
    script("driver gpus 2");
    script("driver version 580.65.06");
    for (const int gpu : {0, 1}) {
      script(format("{0} uuid GPU-{0}", gpu));
      for (const char* line : {"name Sim", "memory_total 1000", "power_limit_milliwatts 9000"}) {
        script(format("{} {}", gpu, line));
      }
      script(format("{} utilization {}", gpu, 10 + gpu));
    }
  }

  void script(const std::string& line) {
    const Fd file(open((folder_.path() + "/script").c_str(), O_WRONLY | O_APPEND));
    ASSERT_TRUE(write_all(file.get(), "0 " + line + "\n"));
  }

  int calls_to(const std::string& function) {
    const std::string calls = read_file(folder_.path() + "/calls").value_or("");
    int count = 0;
    for (auto at = calls.find(function); at != std::string::npos; at = calls.find(function, at + 1))
      ++count;
    return count;
  }

  bool called(const std::string& function) { return calls_to(function) > 0; }

  GpuProbe& start(std::vector<std::string> command = {GPU_READER},
                  Nanos hang_limit = kForever / 64) {
    return probe_.emplace(GpuOptions{.selection = {GpuSelection::Mode::All},
                                     .interval = 5 * kMillisecond,
                                     .reader_command = std::move(command),
                                     .hang_limit = hang_limit},
                          ids_);
  }

  // Each tick is `leap` later than real time alone would make it.
  template <class Condition>
  bool run_until(Condition condition, Nanos leap = 0) {
    for (const Nanos deadline = monotonic_now() + 60 * kSecond; monotonic_now() < deadline;) {
      probe_->sample(monotonic_now() + (skew_ += leap), {}, sink_);
      if (condition()) return true;
      usleep(2000);
    }
    return false;
  }

  bool run_until_notice(const char* text, Nanos leap = 0) {
    return run_until([&] { return sink_.notices().find(text) != std::string::npos; }, leap);
  }

  std::optional<double> latest(int gpu, Metric metric) const {
    return sink_.latest(kRecorderSubject + 1 + gpu).get(metric);
  }

  test::ScratchFolder folder_{{"script", ""}, {"calls", ""}};
  SubjectIds ids_;
  test::CollectingSink sink_;
  std::optional<GpuProbe> probe_;
  Nanos skew_ = 0;
};

TEST_F(SimulatedDriver, ACallThatCrashedIsLeftOutOnThatGpuAndTriedAgainLater) {
  script("0 fault:nvmlDeviceGetUtilizationRates crash");
  start();
  ASSERT_TRUE(run_until([&] { return latest(1, GpuUtilizationPercent) == 11; }));
  EXPECT_PRED_FORMAT2(IsSubstring, "crashed while reading the utilization of GPU0",
                      sink_.notices());
  EXPECT_EQ(latest(0, GpuUtilizationPercent), std::nullopt);
  EXPECT_EQ(latest(0, GpuMemoryTotalBytes), 1000);

  script("0 fault:nvmlDeviceGetUtilizationRates 0");
  skew_ += 31 * kSecond;
  EXPECT_TRUE(run_until([&] { return latest(0, GpuUtilizationPercent) == 10; }));
}

TEST_F(SimulatedDriver, ClocksAreReadRarelyUntilSomethingHoldsThemBack) {
  // Each reading of the clocks is two calls.
  const auto readings_skipped = [&] { return calls_to("PowerUsage") - calls_to("ClockInfo") / 2; };
  start();
  ASSERT_TRUE(run_until([&] { return readings_skipped() > 10; }));

  for (const int gpu : {0, 1}) script(format("{} throttle_reasons 4", gpu));
  ASSERT_TRUE(run_until([&] { return latest(1, GpuPowerThrottledPercent) == 100; }));
  const int skipped = readings_skipped();
  const int enough = calls_to("PowerUsage") + 16;
  ASSERT_TRUE(run_until([&] { return calls_to("PowerUsage") >= enough; }));
  EXPECT_LT(readings_skipped() - skipped, 8);
}

TEST_F(SimulatedDriver, AGpuOnWhichManyCallsCrashIsLeftAloneForAWhile) {
  start();
  ASSERT_TRUE(run_until([&] { return latest(0, GpuSmClock).has_value(); }));
  for (const char* reading : {"MemoryInfo_v2", "UtilizationRates", "PowerUsage"}) {
    script(format("0 fault:nvmlDeviceGet{} crash", reading));
  }
  ASSERT_TRUE(run_until_notice("GPU0 was left alone"));
  script("1 utilization 99");
  EXPECT_TRUE(run_until([&] { return latest(1, GpuUtilizationPercent) == 99; }));
  EXPECT_EQ(latest(0, GpuSmClock), std::nullopt);

  skew_ += 31 * kSecond;
  for (const char* reading : {"MemoryInfo_v2", "UtilizationRates", "PowerUsage"}) {
    script(format("0 fault:nvmlDeviceGet{} 0", reading));
  }
  EXPECT_TRUE(run_until([&] { return latest(0, GpuUtilizationPercent) == 10; }));
}

TEST_F(SimulatedDriver, ADriverThatNeverStartsIsGivenUp) {
  script("driver fault:nvmlInit_v2 hang");
  start({GPU_READER}, 2 * kSecond);
  ASSERT_TRUE(run_until([&] { return called("nvmlInit_v2"); }));
  EXPECT_TRUE(run_until_notice("hung while starting", kSecond));
}

TEST_F(SimulatedDriver, FinishingDoesNotWaitForAHungCall) {
  script("1 fault:nvmlDeviceGetTemperature hang");
  GpuProbe& probe = start();
  ASSERT_TRUE(run_until([&] { return called("nvmlDeviceGetTemperature 1"); }));
  probe.finish(monotonic_now(), {}, /*job_has_ended=*/true, sink_);
  EXPECT_PRED_FORMAT2(IsSubstring, "still reading the temperature of GPU1", sink_.notices());
  EXPECT_GT(probe.helper_cpu_time(), 0);
}

TEST_F(SimulatedDriver, AReaderThatCannotRunBecomesANotice) {
  start({folder_.path() + "/missing"});
  EXPECT_TRUE(run_until_notice("could not be started (No such file or directory)"));
  start({"true"});
  EXPECT_TRUE(run_until_notice("keeps ending unexpectedly"));
  EXPECT_TRUE(sink_.samples.empty());
}

TEST_F(SimulatedDriver, ASurveyReadsEveryGpuOnceAndSurvivesACrash) {
  script(format("1 hold {0} {0} {0} 300 0 compute", getpid()));
  script("0 fault:nvmlDeviceGetPowerUsage crash");
  const GpuSurvey survey = survey_gpus({GPU_READER}, 60 * kSecond);
  ASSERT_EQ(survey.devices.size(), 2);
  EXPECT_EQ(survey.driver_version, "580.65.06");
  EXPECT_EQ(survey.devices[1].uuid, "GPU-1");
  EXPECT_EQ(survey.states[0].readings.get(GpuUtilizationPercent), 10);
  EXPECT_EQ(survey.states[1].readings.get(GpuMemoryUsedBytes), 300);
  EXPECT_EQ(survey.states[1].clients.value().at(0).pid, getpid());
  ASSERT_EQ(survey.problems.size(), 1);
  EXPECT_PRED_FORMAT2(IsSubstring, "power draw of GPU0", survey.problems[0]);
}

TEST_F(SimulatedDriver, ASurveyGivesUpAtItsTimeout) {
  script("driver fault:nvmlInit_v2 hang");
  const GpuSurvey survey = survey_gpus({GPU_READER}, 50 * kMillisecond);
  ASSERT_EQ(survey.problems.size(), 1);
  EXPECT_PRED_FORMAT2(IsSubstring, "did not answer within 0.05 s", survey.problems[0]);
}

}  // namespace
}  // namespace rv::gpu
