// Which GPUs are the job's, and what of them is its share.

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "model/error.hpp"
#include "model/format.hpp"
#include "probes/nvidia/ownership/job_gpus.hpp"
#include "support/collecting_sink.hpp"
#include "support/scratch_folder.hpp"

namespace rv::gpu {
namespace {

using enum Metric;
using testing::IsSubstring;
using Positions = std::vector<std::size_t>;
using Names = std::vector<std::string>;

constexpr std::uint64_t kGiB = 1 << 30;
constexpr int kForeignPid = 1 << 22;  // Above any real one.
constexpr int kWorkerPid = kForeignPid - 1;

std::vector<GpuDevice> devices_named(const Names& names) {
  std::vector<GpuDevice> devices;
  for (const std::string& name : names) {
    const int index = static_cast<int>(devices.size());
    const std::string uuid = format("GPU-a{}0ffee0-5e3c", index);
    devices.push_back({.index = index, .uuid = uuid, .name = name, .board_uuid = uuid});
  }
  return devices;
}

TEST(Selection, ReadsNumbersRangesAndUuids) {
  using enum GpuSelection::Mode;
  EXPECT_EQ(parse_gpu_selection("ALL").mode, All);
  EXPECT_EQ(parse_gpu_selection("none").mode, None);
  EXPECT_EQ(parse_gpu_selection("").mode, None);
  EXPECT_EQ(parse_gpu_selection("0, 2-3,GPU5,GPU-a1").names, (Names{"0", "2", "3", "5", "GPU-a1"}));
  for (const char* wrong : {"cuda:0", "first", "3-1", "0;1", "GPU-", "all,0", "99999"}) {
    EXPECT_THROW(parse_gpu_selection(wrong), UsageError) << wrong;
  }
}

TEST(Selection, FollowsCudasRulesForVisibleDevices) {
  const auto devices = devices_named({"A", "A", "A"});
  const std::pair<const char*, Positions> cases[] = {
      {"2,0", {2, 0}},    {"", {}},
      {"-1", {}},         {"1,7,0", {1}},
      {"1,1", {}},        {"1,GPU-a0", {1}},
      {"GPU-a2,0", {2}},  {"GPU-a", {}},
      {" 1 , 2", {1, 2}}, {"GPU-a2,GPU-a00", {2, 0}}};
  for (const auto& [value, expected] : cases) {
    const auto numbering = cuda_numbering(devices, {{"CUDA_VISIBLE_DEVICES", value}});
    EXPECT_EQ(numbering.devices, expected) << value;
    EXPECT_TRUE(numbering.provable) << value;
  }
  EXPECT_EQ(cuda_numbering(devices, {}).devices, (Positions{0, 1, 2}));
}

TEST(Selection, NumbersProveNothingOnMixedGpusUnlessTheOrderIsFixed) {
  const auto devices = devices_named({"Slow", "Fast"});
  EXPECT_FALSE(cuda_numbering(devices, {}).provable);
  EXPECT_FALSE(cuda_numbering(devices, {{"CUDA_VISIBLE_DEVICES", "0"}}).provable);
  EXPECT_TRUE(cuda_numbering(devices, {{"CUDA_VISIBLE_DEVICES", "GPU-a1"}}).provable);
  EXPECT_TRUE(cuda_numbering(devices, {{"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}}).provable);
}

TEST(Selection, FindsMigSlicesByEitherKindOfName) {
  auto devices = devices_named({"A", "A"});
  devices.push_back(devices[1]);
  for (const int slice : {0, 1}) {
    devices[1 + slice].uuid = format("MIG-b{}", slice);
    devices[1 + slice].slice = {slice, 5U + slice, 0};
  }
  EXPECT_EQ(find_gpus(devices, "1"), (Positions{1, 2}));
  EXPECT_EQ(find_gpus(devices, "MIG-b1"), Positions{2});
  EXPECT_EQ(find_gpus(devices, "MIG-GPU-a10ffee0-5e3c/5/0"), Positions{1});
}

TEST(Selection, ASchedulersNumbersAreTheHosts) {
  const auto devices = devices_named({"A", "A"});
  EXPECT_EQ(scheduled_gpus(devices, {{"SLURM_JOB_GPUS", "1"}}), Positions{1});
  EXPECT_EQ(scheduled_gpus(devices, {{"SLURM_STEP_GPUS", "4,6"}}), (Positions{0, 1}));
  EXPECT_EQ(scheduled_gpus(devices, {{"NVIDIA_VISIBLE_DEVICES", "all"}}), Positions{});
  EXPECT_EQ(scheduled_gpus(devices, {{"NVIDIA_VISIBLE_DEVICES", "void"}}), Positions{});
}

TEST(MonotonicCounter, SurvivesARestartOfTheDriverAndAGlitch) {
  MonotonicCounter counter;
  Nanos time = 0;
  for (const double value : {500.0, 510.0, 3.0, 8.0, 9e12, 9.0, 10.0}) {
    counter.advance(time += kSecond, value, 100);
  }
  EXPECT_EQ(counter.total(), 10 + 5 + 1);
}

GpuClient computing(int pid, std::uint64_t memory = 2 * kGiB) {
  return {.pid = pid, .computes = true, .memory_bytes = memory};
}

// A job of one worker, on a machine whose reports the test writes.
class Job : public testing::Test {
 protected:
  enum Place { OnHost, InContainer };

  void start(Place place, Variables environment = {}, const Names& names = {"A", "A"},
             const char* driver = "580.65.06") {
    proc_.write("self/ns/unused", "");
    const char* space = place == OnHost ? "pid:[4026531836]" : "pid:[4026532999]";
    ASSERT_EQ(symlink(space, (proc_.path() + "/self/ns/pid").c_str()), 0);
    gpus_.emplace(GpuSelection{}, std::move(environment), proc_.path(), ids_);
    gpus_->ingest(now_, {.driver_version = driver, .devices = devices_named(names)}, sink_);
    for (std::size_t i = 0; i < names.size(); ++i) {
      reports_.push_back({.slot = {static_cast<std::int16_t>(i)}, .clients_are_fresh = true});
      reports_.back().clients.emplace();
    }
  }

  void run(int seconds, bool last = false) {
    for (int tick = 0; tick < seconds; ++tick) {
      gpus_->follow(now_ += kSecond, processes_);
      gpus_->ingest(now_, Round{.time = now_, .reports = reports_});
      gpus_->record(now_, now_ - kSecond, last, sink_);
    }
  }

  std::map<int, Ownership> owned() const {
    std::map<int, Ownership> found;
    for (const auto& [id, subject] : sink_.subjects) {
      const auto* gpu = subject.as<GpuInfo>();
      if (gpu != nullptr && gpu->belongs_to_job) found[gpu->index] = gpu->ownership;
    }
    return found;
  }

  std::optional<double> latest(int index, Metric metric) const {
    for (const auto& [id, subject] : sink_.subjects) {
      const auto* gpu = subject.as<GpuInfo>();
      if (gpu != nullptr && gpu->index == index && !subject.ended)
        return sink_.latest(id).get(metric);
    }
    ADD_FAILURE() << "GPU " << index << " is not recorded";
    return std::nullopt;
  }

  using Owned = std::map<int, Ownership>;
  using enum Ownership;

  test::ScratchFolder proc_;
  SubjectIds ids_;
  std::vector<JobProcess> processes_{{.subject = ids_.next(), .pid = kWorkerPid}};
  std::vector<DeviceReport> reports_;
  std::optional<JobGpus> gpus_;
  test::CollectingSink sink_;
  Nanos now_ = 0;
};

TEST_F(Job, ANeighbourSharesAGpuButADesktopDoesNot) {
  start(OnHost);
  GpuClient desktop = computing(getpid(), kGiB / 4);
  desktop.draws = true;
  reports_[0].clients = {computing(kWorkerPid), desktop};
  reports_[1].clients = {computing(kWorkerPid), computing(getpid())};
  run(2);
  reports_[1].clients->pop_back();
  run(2);
  EXPECT_EQ(owned(), (Owned{{0, Exclusive}, {1, Shared}}));
  EXPECT_EQ(latest(0, GpuOtherMemoryBytes), kGiB / 4);
}

TEST_F(Job, AWorkerIsNoNeighbourBeforeTheTreeShowsItOrAfterItEnds) {
  start(OnHost);
  reports_[0].clients = {computing(kWorkerPid)};
  run(1);
  reports_[0].clients->push_back(computing(getpid()));
  run(1);
  processes_.push_back({.subject = ids_.next(), .pid = getpid()});
  run(1);
  EXPECT_EQ(latest(0, GpuJobMemoryBytes), 4 * kGiB);
  processes_.pop_back();
  run(3);
  EXPECT_EQ(owned(), (Owned{{0, Exclusive}}));
  EXPECT_EQ(latest(0, GpuJobMemoryBytes), 2 * kGiB);
}

TEST_F(Job, ANeighbourThatEndsWhileListedDoesNotMakeItsGpuTheJobs) {
  start(OnHost);
  const int outsider = fork();
  if (outsider == 0) _exit(0);
  reports_[0].clients = {computing(outsider)};
  run(2);
  ASSERT_EQ(waitpid(outsider, nullptr, 0), outsider);
  run(1, true);
  EXPECT_EQ(owned(), Owned{});
  EXPECT_EQ(sink_.notices(), "");
}

TEST_F(Job, EvidenceOverturnsAGuessAtCudasOrder) {
  start(OnHost, {{"CUDA_VISIBLE_DEVICES", "0"}}, {"Slow", "Fast"});
  run(1);
  EXPECT_EQ(owned(), (Owned{{0, Exclusive}}));
  reports_[1].clients = {computing(kWorkerPid)};
  run(1);
  EXPECT_EQ(owned(), (Owned{{1, Exclusive}}));
  EXPECT_PRED_FORMAT2(IsSubstring, "CUDA_DEVICE_ORDER=PCI_BUS_ID", sink_.notices());
}

TEST_F(Job, VisibleGpusAreWithdrawnOncePidsTurnOutToMatch) {
  start(InContainer);
  reports_[0].clients = {computing(kForeignPid)};
  run(2);
  EXPECT_EQ(owned(), (Owned{{0, Unknown}, {1, Unknown}}));
  EXPECT_EQ(latest(0, GpuJobMemoryBytes), std::nullopt);
  reports_[1].clients = {computing(kWorkerPid)};
  run(1, true);
  EXPECT_EQ(owned(), (Owned{{1, Exclusive}}));
  EXPECT_EQ(sink_.notices(), "");
}

TEST_F(Job, WorkThatAContainerCannotSeeMakesOwnershipUnknown) {
  start(InContainer);
  reports_[0].clients = {computing(kWorkerPid)};
  reports_[0].readings.set(GpuMemoryUsedBytes, 12 * kGiB);
  reports_[0].readings.set(GpuUtilizationPercent, 90);
  reports_[0].loads = {{kWorkerPid, 10}};
  run(5);
  EXPECT_EQ(owned(), (Owned{{0, Unknown}}));
  EXPECT_EQ(latest(0, GpuJobUtilizationPercent), 10);
  EXPECT_EQ(latest(0, GpuOtherMemoryBytes), std::nullopt);
}

TEST_F(Job, AnIdleProcessHasZeroLoad) {
  start(InContainer);
  reports_[0].clients = {computing(kWorkerPid)};
  reports_[0].loads.emplace();
  run(1);
  EXPECT_EQ(latest(0, GpuJobUtilizationPercent), 0);
}

TEST_F(Job, LoadUnderTheHostsPidsIsUnknownRatherThanZero) {
  start(InContainer, {}, {"A"}, "560.35.03");
  reports_[0].clients = {computing(kWorkerPid)};
  reports_[0].loads.emplace();
  run(1);
  EXPECT_EQ(latest(0, GpuJobUtilizationPercent), std::nullopt);
  reports_[0].loads = {{kForeignPid, 70}};
  run(1, true);
  EXPECT_EQ(latest(0, GpuJobUtilizationPercent), std::nullopt);
  EXPECT_PRED_FORMAT2(IsSubstring, "Driver 570", sink_.notices());
}

TEST_F(Job, TheMpsServerIsNoNeighbourAndHidesItsClientsLoad) {
  start(OnHost);
  proc_.write(format("{}/comm", getpid()), "nvidia-cuda-mps\n");
  reports_[0].clients = {computing(getpid(), kGiB / 32), computing(kWorkerPid)};
  reports_[0].clients->back().through_mps = true;
  reports_[0].loads = {{getpid(), 80}};
  run(3);
  EXPECT_EQ(owned(), (Owned{{0, Exclusive}}));
  EXPECT_EQ(latest(0, GpuJobMemoryBytes), 2 * kGiB);
  EXPECT_EQ(latest(0, GpuJobUtilizationPercent), std::nullopt);
}

TEST_F(Job, AProcessesSeriesEndsWithIt) {
  start(OnHost);
  reports_[0].clients = {computing(kWorkerPid)};
  run(3);
  processes_.clear();
  run(5);
  const Subject& holder = sink_.subjects.rbegin()->second;
  ASSERT_TRUE(holder.as<GpuProcessInfo>());
  EXPECT_EQ(holder.ended, 4 * kSecond);
  EXPECT_EQ(std::ranges::count(sink_.samples, holder.id, &Sample::subject), 3);
}

TEST_F(Job, OldReadingsAreNotRepeatedWhileTheReaderIsSilent) {
  start(OnHost, {{"CUDA_VISIBLE_DEVICES", "0"}});
  reports_[0].readings.set(GpuUtilizationPercent, 90);
  run(1);
  EXPECT_EQ(latest(0, GpuUtilizationPercent), 90);
  reports_.clear();
  run(2);
  EXPECT_EQ(latest(0, GpuUtilizationPercent), std::nullopt);
}

TEST_F(Job, EachXidAndNewEccErrorIsOneTimedEvent) {
  start(OnHost, {{"CUDA_VISIBLE_DEVICES", "0"}});
  reports_[0].readings.set(GpuEccUncorrectedErrors, 7);
  for (const int pause : {1, 2}) {
    run(pause);
    gpus_->ingest(now_,
                  Round{.xids = {{.board = {0}, .number = 31}, {.board = {1}, .number = 79}}});
    run(1);
  }
  EXPECT_EQ(latest(0, GpuEccUncorrectedErrors), 0);
  reports_[0].readings.set(GpuEccUncorrectedErrors, 9);
  run(2);
  Names events;
  for (const Event& event : sink_.events) {
    events.push_back(format("{} {} at {}", event.kind == EventKind::GpuXid ? "xid" : "ecc",
                            event.value, event.time / kSecond));
  }
  EXPECT_EQ(events, (Names{"xid 31 at 2", "xid 31 at 5", "ecc 2 at 6"}));
}

}  // namespace
}  // namespace rv::gpu
