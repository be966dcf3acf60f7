#include "recorder/marks/requests.hpp"

#include <unistd.h>

#include "os/clock.hpp"
#include "os/wait.hpp"

namespace rv {
namespace {

constexpr Nanos kPollPeriod = 250 * kMicrosecond;
constexpr Nanos kGpuPatience = 250 * kMillisecond;
// A recorder that wraps the job may be asked while the driver is still starting.
constexpr Nanos kDriverStart = 2 * kSecond;
constexpr Nanos kDiskPatience = kSecond;

}  // namespace

void RecordingPlace::set(const RecordingPath& path) {
  RecordingPath absolute = path;
  if (!path.directory.starts_with('/')) {
    absolute.directory.insert(0, read_link("/proc/self/cwd").value_or(".") + '/');
  }
  const std::scoped_lock lock(mutex_);
  path_ = std::move(absolute);
}

void RecordingPlace::describe_in(channel::Answer& answer) const {
  const std::scoped_lock lock(mutex_);
  if (!path_) return;
  answer.attempt = path_->attempt;
  channel::put_text(answer.writer, path_->writer);
  channel::put_text(answer.directory, path_->directory);
}

Requests::Requests(const Target& target, const RunHeader& header, Sampler& sampler,
                   RecordingWriter& writer, std::shared_ptr<const RecordingPlace> place)
    : began_(header.began),
      interval_(header.interval),
      sampler_(sampler),
      writer_(writer),
      place_(std::move(place)),
      inbox_(target.listener, target.is_wrapped ? getpid() : target.root, target.requests,
             sampler.marks()) {}

void Requests::attend() {
  const Nanos now = monotonic_now();
  for (const Inbox::Asker& asker : inbox_.attend(now)) {
    if (awaiting_gpus_.empty()) {
      sampler_.gpus().ask_for_fresh_round();
      due_ = gpus_asked_ = now;
    }
    awaiting_gpus_.push_back(asker);
  }
}

void Requests::catch_up() {
  constexpr int kMostRounds = 128;
  for (int round = 0; round < kMostRounds && wait_readable(news(), 0); ++round) attend();
}

void Requests::advance() {
  const Nanos now = monotonic_now();
  if (!awaiting_gpus_.empty() &&
      (sampler_.gpus().has_fresh_round(now) ||
       now >= std::max(gpus_asked_ + kGpuPatience, began_ + kDriverStart))) {
    take_sample();
  }
  if (!awaiting_disk_.empty() &&
      (writer_.is_on_disk() || now >= awaiting_disk_.front().time + kDiskPatience)) {
    for (const Sampled& one : std::exchange(awaiting_disk_, {})) {
      channel::Answer answer{
          .time = one.time, .interval = interval_, .feed_position = one.feed_position};
      place_->describe_in(answer);
      inbox_.answer(one.asker, answer);
    }
  }
  due_ = awaiting_gpus_.empty() && awaiting_disk_.empty() ? kForever : now + kPollPeriod;
}

void Requests::take_sample() {
  const Nanos now = monotonic_now();
  sampler_.sample(now, Sampler::Depth::Everything);
  publish();
  writer_.flush(now);
  for (const Inbox::Asker& asker : std::exchange(awaiting_gpus_, {})) {
    awaiting_disk_.push_back({asker, now, feed_position_});
  }
}

}  // namespace rv
