#include "outputs/fleet/exporter.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>
#include <utility>

#include "model/format.hpp"
#include "os/clock.hpp"
#include "os/wait.hpp"
#include "os/warn.hpp"
#include "outputs/fleet/gatherer.hpp"
#include "outputs/fleet/host_turn.hpp"
#include "outputs/fleet/metrics_server.hpp"
#include "outputs/fleet/otlp_pusher.hpp"
#include "outputs/fleet/text_file.hpp"

namespace rv::fleet {
namespace {

constexpr Nanos kShortestRefresh = 100 * kMillisecond;
// The supervisor gives the follower 1.6 s, of which the recorder's own ending may take a part.
constexpr Nanos kTimeForLastPush = kSecond;

void give_up_exporting(const std::exception& error) {
  warn(format("metrics are no longer exported: {}. The job is not affected.", error.what()));
}

}  // namespace

class Exporter::Work {
 public:
  Work(const RecordingPath& recording, const Fd& recorder, Options options)
      : options_(std::move(options)),
        turn_(recording),
        gatherer_(recording),
        recorder_(fcntl(recorder.get(), F_DUPFD_CLOEXEC, 0)) {
    if (!options_.otlp) return;
    OtlpSettings settings = read_otlp_settings(*options_.otlp, std::getenv);
    problems_ = settings.problems;
    if (!settings.is_enabled) return;
    refresh_ = std::clamp(settings.interval, kShortestRefresh, refresh_);
    pusher_.emplace(std::move(settings));
  }

  void run(bool is_elected) {
    if (await_turn(is_elected)) export_until_the_end();
    turn_.give_back();
    eventfd_write(done_.get(), 1);
  }

  void stop() {
    eventfd_write(stop_.get(), 1);
    const Nanos ended = std::min(ended_.load(), monotonic_now());
    if (!wait_readable(done_, ended + kTimeForLastPush) && pusher_)
      pusher_->complain("it did not answer before the run ended");
  }

 private:
  // False if the run ends first.
  bool await_turn(bool is_elected) {
    if (is_elected && turn_.take(/*otherwise=*/true)) return true;
    is_successor_ = true;
    while (pause(kSecond)) {
      if (turn_.take(/*otherwise=*/false)) return true;
    }
    return false;
  }

  void export_until_the_end() {
    for (const std::string& problem : problems_) warn(problem);
    std::thread pushing;
    OtlpPusher::Shared last;
    try {
      if (pusher_) pushing = std::thread([this] { pusher_->run(); });
      publish_until_the_end();
      if (pusher_) last = gatherer_.gather(/*is_last=*/true);
    } catch (const std::exception& error) {
      give_up_exporting(error);
    }
    if (pusher_) pusher_->finish(std::move(last));
    if (pushing.joinable()) pushing.join();
  }

  void publish_until_the_end() {
    std::optional<MetricsServer> server;
    std::optional<TextFile> file;
    if (options_.prometheus) server.emplace(*options_.prometheus);
    if (!options_.prometheus_file.empty()) file.emplace(options_.prometheus_file);
    for (bool goes_on = true; goes_on;) {
      const auto snapshot = gatherer_.gather(/*is_last=*/false);
      if (snapshot && server) server->publish(snapshot);
      if (snapshot && file) file->publish(*snapshot);
      if (snapshot && pusher_) pusher_->publish(snapshot, std::exchange(is_successor_, false));
      goes_on = pause(snapshot ? refresh_ : kShortestRefresh);
    }
    ended_ = monotonic_now();
  }

  // False once the run has ended. A pipe's closing is reported without being asked for.
  bool pause(Nanos time) const {
    std::array<pollfd, 2> ends{{{recorder_.get(), 0}, {stop_.get(), POLLIN}}};
    poll_until(ends, monotonic_now() + time);
    return ends[0].revents == 0 && ends[1].revents == 0;
  }

  const Options options_;
  HostTurn turn_;
  bool is_successor_ = false;
  std::vector<std::string> problems_;
  Gatherer gatherer_;
  std::optional<OtlpPusher> pusher_;
  Nanos refresh_ = kSecond;
  const Fd recorder_;
  const Fd stop_{eventfd(0, EFD_CLOEXEC)};
  const Fd done_{eventfd(0, EFD_CLOEXEC)};
  std::atomic<Nanos> ended_ = kForever;
};

Exporter::Exporter(const RecordingPath& recording, const Fd& recorder, const Options& options,
                   bool is_elected) {
  if (!options.prometheus && options.prometheus_file.empty() && !options.otlp) return;
  try {
    auto work = std::make_shared<Work>(recording, recorder, options);
    std::thread([work, is_elected] { work->run(is_elected); }).detach();
    work_ = std::move(work);
  } catch (const std::exception& error) {
    give_up_exporting(error);
  }
}

Exporter::~Exporter() {
  if (work_) work_->stop();
}

}  // namespace rv::fleet
