#include "probes/linux/host/host_probe.hpp"

#include <gtest/gtest.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "model/format.hpp"
#include "support/collecting_sink.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

using enum Metric;

class HostFigures : public testing::Test {
 protected:
  void tick(Nanos now, bool force = false) { probe.sample(now, 100, sink, force); }
  std::optional<double> latest(Metric metric) const {
    return sink.latest(kHostSubject).get(metric);
  }

  // Each disk has read that many sectors, and written twice as many.
  void list_disks(std::initializer_list<std::pair<const char*, int>> disks) const {
    std::string text;
    for (const auto& [name, sectors] : disks) {
      text += format("   8       0 {} 1 2 {} 4 5 6 {} 8 0 9 9\n", name, sectors, 2 * sectors);
    }
    root.write("proc/diskstats", text);
  }

  // Each interface has received that many bytes, and sent twice as many.
  void list_interfaces(std::initializer_list<std::pair<const char*, int>> interfaces) const {
    std::string text = "Inter-|   Receive  |  Transmit\n face |bytes    packets|bytes\n";
    for (const auto& [name, bytes] : interfaces) {
      text += format("{:>6}:{} 1 0 0 0 0 0 0 {} 1 0 0 0 0 0 0\n", name, bytes, 2 * bytes);
    }
    root.write("proc/net/dev", text);
  }

  test::ScratchFolder root;
  test::CollectingSink sink;
  HostProbe probe{root.path()};
};

TEST_F(HostFigures, CpuSharesLeaveOutIowaitAndCountGuestsOnce) {
  const std::string rest = "cpu0 1 1 1 1\ncpu2 1 1 1 1\nintr 5 0\n";
  root.write("proc/stat", "cpu  100 100 100 100 100 100 100 100 100 100\n" + rest);
  tick(0);
  EXPECT_EQ(latest(HostCpus), 2);
  EXPECT_EQ(latest(HostCpuPercent), std::nullopt);

  root.write("proc/stat", "cpu  140 110 120 180 140 104 103 103 130 105\n" + rest);
  tick(kSecond);
  EXPECT_EQ(latest(HostCpuPercent), 40);
  EXPECT_EQ(latest(HostIowaitPercent), 20);

  root.write("proc/stat", "cpu  140 110 120 390 130 104 103 103 130 105\n" + rest);
  tick(2 * kSecond);
  EXPECT_EQ(latest(HostIowaitPercent), 0);
}

TEST_F(HostFigures, MemoryInUseIsWhatIsNotAvailable) {
  root.write("proc/meminfo",
             "MemTotal:  1000 kB\nMemFree: 10 kB\nMemAvailable: 600 kB\nBuffers: 20 kB\n"
             "SwapCached: 7 kB\nCached: 700 kB\nSwapTotal: 500 kB\nSwapFree: 450 kB\n"
             "ShmemHugePages: 2 kB\nShmem: 100 kB\n");
  tick(0);
  EXPECT_EQ(latest(HostMemoryTotalBytes), 1000 * 1024);
  EXPECT_EQ(latest(HostMemoryUsedBytes), 400 * 1024);
  EXPECT_EQ(latest(HostFileCacheBytes), 620 * 1024);
  EXPECT_EQ(latest(HostSwapTotalBytes), 500 * 1024);
  EXPECT_EQ(latest(HostSwapUsedBytes), 50 * 1024);
}

TEST_F(HostFigures, DiskTrafficIsCountedAtOneLayer) {
  for (const char* disk : {"sda", "cciss!c0d0", "nvme0n1", "nvme0c3n1", "nvme1n1"}) {
    root.write(format("sys/block/{}/device", disk), "");
  }
  for (const int n : {0, 1}) {
    list_disks({{"sda", n},
                {"sda1", n},
                {"dm-0", n},
                {"loop0", n},
                {"cciss/c0d0", 10 * n},
                {"nvme0n1", 100 * n},
                {"nvme0c3n1", 100 * n},
                {"nvme1n1", 1000 * n}});
    tick(2 * kSecond * n);
  }
  EXPECT_EQ(latest(HostDiskReadRate), 1111 * 512 / 2);
  EXPECT_EQ(latest(HostDiskWriteRate), 1111 * 512);
}

TEST_F(HostFigures, NetworkTrafficIsCountedAtOneLayer) {
  root.write("sys/class/net/ib0/device", "");
  for (const int n : {0, 1}) {
    list_interfaces({{"lo", n},
                     {"bond0", n},
                     {"veth12", n},
                     {"eth0.7", n},
                     {"eth0", 10 * n},
                     {"ib0", 100 * n}});
    tick(kSecond * n);
  }
  EXPECT_EQ(latest(HostNetworkReceiveRate), 110);
  EXPECT_EQ(latest(HostNetworkSendRate), 220);
}

TEST_F(HostFigures, VirtualInterfacesCountWhereThereAreNoOthers) {
  for (const int n : {0, 1}) {
    list_interfaces({{"lo", n}, {"tap0", 10 * n}});
    tick(kSecond * n);
  }
  EXPECT_EQ(latest(HostNetworkReceiveRate), 10);
}

TEST_F(HostFigures, DevicesThatComeGoOrResetMakeNoSpike) {
  list_interfaces({{"eth0", 100}, {"eth1", 9000}, {"eth2", 9000}});
  tick(0);
  list_interfaces({{"eth0", 105}, {"eth2", 3}, {"eth3", 70000}});
  tick(kSecond);
  EXPECT_EQ(latest(HostNetworkReceiveRate), 5);
}

TEST_F(HostFigures, PressureAndNewOomKillsAreRecorded) {
  root.write("proc/pressure/memory", "some avg10=0.00 total=1000000\nfull avg10=0.00 total=0\n");
  root.write("proc/vmstat", "pgfault 9\noom_kill 4\n");
  tick(0);
  root.write("proc/pressure/memory", "some avg10=0.00 total=1300000\nfull avg10=0.00 total=0\n");
  root.write("proc/vmstat", "pgfault 9\noom_kill 5\n");
  tick(kSecond);
  tick(kSecond + 1, true);

  EXPECT_EQ(latest(HostMemoryPressurePercent), 30);
  EXPECT_EQ(latest(HostOomKills), 1);
  ASSERT_EQ(sink.events.size(), 1U);
  EXPECT_EQ(sink.events[0].kind, EventKind::OomKill);
  EXPECT_EQ(sink.events[0].value, 1);
}

TEST_F(HostFigures, MissingAndEmptyFiguresAreAbsent) {
  root.write("proc/stat", "cpu  0 0 0 0 0 0 0 0 0 0\n");
  root.write("proc/meminfo", "MemTotal: lots\nMemAvailable: 5 kB\n");
  root.write("proc/diskstats", "8 0 sda 1\n\n");
  tick(0);
  tick(kSecond);
  ASSERT_EQ(sink.samples.size(), 2U);
  EXPECT_TRUE(sink.samples.back().readings.empty());
}

TEST_F(HostFigures, AreReadOnceAPeriodAndTheirSpansCoverTheRun) {
  for (int step = 0; step < 25; ++step) tick(step * 100 * kMillisecond - step);
  tick(2500 * kMillisecond, true);
  ASSERT_EQ(sink.samples.size(), 4U);
  Nanos covered = 0;
  for (const Sample& sample : sink.samples) covered += sample.span;
  EXPECT_EQ(covered, 2500 * kMillisecond);
}

TEST_F(HostFigures, TheRecordersDevShmDoesNotStandInForAContainers) {
  root.write("dev/shm/on-another-file-system", "");
  make_directories(root.path() + "/proc/100");
  const std::string link = root.path() + "/proc/100/root";
  ASSERT_EQ(symlink("/", link.c_str()), 0);
  tick(0);
  EXPECT_GT(latest(DevShmTotalBytes), 0);
  unlink(link.c_str());
  tick(kSecond);
  EXPECT_EQ(latest(DevShmTotalBytes), std::nullopt);
}

TEST(ThisHost, AgreesWithTheSystemCalls) {
  test::CollectingSink sink;
  HostProbe("").sample(0, getpid(), sink, true);
  struct sysinfo system{};
  ASSERT_EQ(sysinfo(&system), 0);
  const Readings readings = sink.latest(kHostSubject);
  EXPECT_EQ(readings.get(HostMemoryTotalBytes), system.totalram * system.mem_unit);
  EXPECT_EQ(readings.get(HostCpus), sysconf(_SC_NPROCESSORS_ONLN));
}

}  // namespace
}  // namespace rv
