#include "recorder/marks/sample_requests.hpp"

#include <unistd.h>

#include "model/format.hpp"
#include "os/clock.hpp"
#include "os/wait.hpp"

namespace rv {
namespace {

constexpr Nanos kPollPeriod = 250 * kMicrosecond;
constexpr Nanos kGpuTimeout = 250 * kMillisecond;
// A request may arrive while the NVIDIA driver is still starting, which can take this long.
constexpr Nanos kDriverStart = 2 * kSecond;
constexpr Nanos kDiskTimeout = kSecond;

// A watch's own recorder keeps to these options, and leaves these outputs alone.
std::vector<std::string> settings_for_watches(const RecorderOptions& options) {
  std::vector<std::string> settings = options.live_outputs;
  if (options.is_interval_fixed)
    settings.push_back(format("interval={:.9f}", to_seconds(options.interval)));
  settings.push_back(format("hang_after={:.9f}", to_seconds(options.hang_after)));
  settings.push_back(format("max_size={}", options.max_size));
  if (options.gpus.mode == GpuSelection::Mode::None) settings.emplace_back("gpus=none");
  if (options.stack_rate) settings.push_back(format("stack_rate={}", *options.stack_rate));
  if (options.hides_arguments) settings.emplace_back("no_arguments=");
  if (options.hides_errors) settings.emplace_back("no_error_text=");
  return settings;
}

}  // namespace

void SharedRecordingPath::set(const RecordingPath& path) {
  RecordingPath absolute = path;
  if (!path.directory.starts_with('/')) {
    absolute.directory.insert(0, read_link("/proc/self/cwd").value_or(".") + '/');
  }
  const std::scoped_lock lock(mutex_);
  path_ = std::move(absolute);
}

void SharedRecordingPath::describe_in(channel::SampleReply& reply) const {
  const std::scoped_lock lock(mutex_);
  if (!path_) return;
  reply.attempt = path_->attempt;
  channel::put_text(reply.writer, path_->writer);
  channel::put_text(reply.directory, path_->directory);
}

SampleRequests::SampleRequests(const Target& target, const RunHeader& header,
                               const RecorderOptions& options, Sampler& sampler,
                               RecordingWriter& writer,
                               std::shared_ptr<const SharedRecordingPath> shared_path)
    : began_(header.began),
      interval_(header.interval),
      sampler_(sampler),
      writer_(writer),
      shared_path_(std::move(shared_path)),
      server_(target.listener, target.is_wrapped ? getpid() : target.root, target.requests,
              sampler.marks(), settings_for_watches(options)) {}

void SampleRequests::handle_events() {
  const Nanos now = monotonic_now();
  for (const LibraryServer::Requester& requester : server_.handle_events(now)) {
    if (awaiting_gpus_.empty()) {
      sampler_.gpus().ask_for_fresh_round();
      due_ = gpus_asked_ = now;
    }
    awaiting_gpus_.push_back(requester);
  }
}

void SampleRequests::catch_up() {
  constexpr int kMostRounds = 128;
  for (int round = 0; round < kMostRounds && wait_readable(poll_fd(), 0); ++round) handle_events();
}

void SampleRequests::advance() {
  const Nanos now = monotonic_now();
  if (!awaiting_gpus_.empty() &&
      (sampler_.gpus().has_fresh_round(now) ||
       now >= std::max(gpus_asked_ + kGpuTimeout, began_ + kDriverStart))) {
    take_sample();
  }
  if (!awaiting_disk_.empty() &&
      (writer_.is_on_disk() || now >= awaiting_disk_.front().time + kDiskTimeout)) {
    for (const Sampled& one : std::exchange(awaiting_disk_, {})) {
      channel::SampleReply reply{
          .time = one.time, .interval = interval_, .ring_position = one.ring_position};
      shared_path_->describe_in(reply);
      server_.reply(one.requester, reply);
    }
  }
  due_ = awaiting_gpus_.empty() && awaiting_disk_.empty() ? kForever : now + kPollPeriod;
}

void SampleRequests::take_sample() {
  const Nanos now = monotonic_now();
  sampler_.sample(now, Sampler::Depth::Everything);
  publish();
  writer_.flush(now);
  for (const LibraryServer::Requester& requester : std::exchange(awaiting_gpus_, {})) {
    awaiting_disk_.push_back({requester, now, ring_position_});
  }
}

}  // namespace rv
