// Each part that has threads is used from several at once. TSan fails the program on any race.

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <runvitals/runvitals.hpp>
#include <thread>

#include "model/format.hpp"
#include "os/clock.hpp"
#include "outputs/monitoring/exporter.hpp"
#include "outputs/monitoring/prometheus/listener.hpp"
#include "store/disk_writer.hpp"
#include "store/encoding/frames.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

constexpr int kThreads = 4;

void in_each_thread(const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int number = 0; number < kThreads; ++number) threads.emplace_back(work, number);
}

TEST(ThreadSanitizerDeathTest, ARaceInALayerIsFatal) {
  FrameFile file(open_to_read("/proc/self/exe"));
  const auto race = [&] { in_each_thread([&](int) { file.payload({.payload_size = 1}); }); };
  EXPECT_DEATH(race(), "ThreadSanitizer: data race");
}

TEST(Threads, TheDiskWriterKeepsAllThatItAccepts) {
  const test::ScratchFolder folder;
  DiskWriter writer({{{folder.path()}}, 1 << 30, [](auto*) {}, [](auto&) {}}, {});
  ASSERT_TRUE(writer.drain(60 * kSecond));
  const std::int64_t header_size = list_recordings(folder.path()).at(0).extent().bytes;
  std::atomic<std::int64_t> accepted = 0;
  in_each_thread([&](int number) {
    for (int round = 0; round < 300; ++round) {
      if (writer.offer(std::string(100, 'x'), round % 10 == 0)) accepted += 100;
      if (round % 50 == 0) writer.drain(kMillisecond);
      if (round == 150 && number == 0) writer.begin_attempt({});
    }
  });
  ASSERT_TRUE(writer.drain(60 * kSecond));
  const auto attempts = list_recordings(folder.path());
  EXPECT_EQ(attempts.at(0).extent().bytes + attempts.at(1).extent().bytes,
            2 * header_size + accepted);
}

TEST(Threads, MarksAreCountedWhileWatchesComeAndGo) {
  const test::ScratchFolder folder;
  runvitals::Watch watch({{"output", folder.path() + "/outer"}, {"interval", "10ms"}});
  in_each_thread([&](int number) {
    for (int round = 0; round < 500; ++round) {
      const runvitals::Phase phase(format("phase {}", round % 20));
      runvitals::report_gpu_memory(format("cuda:{}", round % 3), round);
      runvitals::step();
      if (round % 100 != 0) continue;
      watch.sample();
      watch.latest();
      watch.next();
      if (round == 200) watch.summary();
      if (round == 300 && number < 2) {
        runvitals::Watch({{"output", format("{}/inner{}", folder.path(), number)}}).sample();
      }
    }
  });
  EXPECT_EQ(watch.sample().at("steps"), kThreads * 500);
  in_each_thread([&](int number) { number % 2 == 0 ? watch.stop() : (void)watch.sample(); });
  EXPECT_NE(watch.summary().json().find("phase 19"), std::string::npos);
}

// Empty if nothing listens yet.
std::string scrape(std::uint16_t port) {
  const Fd client(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return "";
  write_all(client.get(), "GET /metrics HTTP/1.0\r\n\r\n");
  std::string reply;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = read(client.get(), piece.data(), piece.size())) > 0;)
    reply.append(piece.data(), size);
  return reply;
}

TEST(Threads, TheExporterIsScrapedWhileItPublishesAndPushes) {
  const std::uint16_t port = monitoring::Listener::open({"127.0.0.1", 0}).port;
  // It pushes to its own server, which refuses: that takes the pusher through its retries too.
  monitoring::Exporter exporter(
      {.prometheus = {{"127.0.0.1", port}}, .otlp = format("http://127.0.0.1:{}", port)},
      /*is_takeover=*/false);
  for (const double seconds : {1234567, 7654321}) {
    auto snapshot = std::make_shared<monitoring::Snapshot>();
    snapshot->series[&monitoring::own_families().last_sample][{}] = {seconds};
    exporter.publish(snapshot);
    in_each_thread([&](int) {
      const Nanos deadline = monotonic_now() + 30 * kSecond;
      while (scrape(port).find(format(" {}\n", seconds)) == std::string::npos) {
        ASSERT_LT(monotonic_now(), deadline) << scrape(port);
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
    });
  }
}

}  // namespace
}  // namespace rv
