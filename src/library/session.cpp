#include "library/session.hpp"

#include "library/marks.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "os/wait.hpp"

namespace rv::library {
namespace {

// Each is a little over what a recorder itself waits for the driver and the disk.
constexpr Nanos kTimeToStart = 8 * kSecond;
constexpr Nanos kTimeToJoin = 4 * kSecond;
constexpr Nanos kTimeToSample = 2500 * kMillisecond;

Moment moment_of(const channel::Answer& answer) {
  return {answer.time, answer.feed_position};
}

}  // namespace

Session::Session(const Options& options) {
  watcher_.emplace(channel::kToRecord, options);
  socket_ = watcher_->take_request_socket();
  look_for_recorders();
  watcher_->begin();
  take_first_sample(kTimeToStart);
}

Session::Session(Fd wrapper) : socket_(std::move(wrapper)) {
  look_for_recorders();
  take_first_sample(kTimeToJoin);
}

void Session::take_first_sample(Nanos patience) {
  const auto packet = ask(patience);
  const auto answer = packet ? packet->as<channel::Answer>() : std::nullopt;
  if (answer) feed_ = channel::map_as<const channel::Feed>(packet->attached.get());
  if (!feed_) {
    end();
    throw Error(std::string(trim("the recorder did not answer. " + join(take_warnings(), " "))));
  }
  first_ = moment_of(*answer);
  interval_ = answer->interval;
  path_ = {std::string(channel::text_of(answer->directory)), static_cast<int>(answer->attempt),
           std::string(channel::text_of(answer->writer))};
}

std::optional<channel::Packet> Session::ask(Nanos patience) {
  const std::scoped_lock lock(asking_);
  const int socket = socket_.get();
  // A stuck recorder costs the job one wait, and no more until it speaks again.
  if (is_silent_ && !wait_readable(std::array{socket}, 0)[0]) return std::nullopt;
  is_silent_ = true;
  if (!channel::send(socket, channel::Request{++requests_})) return std::nullopt;
  const Nanos deadline = monotonic_now() + patience;
  while (auto packet = channel::await_packet(socket, deadline)) {
    const auto answer = packet->as<channel::Answer>();
    if (!answer || answer->number != requests_) continue;
    is_silent_ = false;
    return packet;
  }
  return std::nullopt;
}

std::optional<Moment> Session::sample() {
  const auto packet = ask(kTimeToSample);
  return packet ? std::optional(moment_of(*packet->as<channel::Answer>())) : std::nullopt;
}

void Session::end() {
  if (watcher_) watcher_->end();
  look_for_recorders();
}

std::vector<std::string> Session::take_warnings() {
  return watcher_ ? watcher_->take_warnings() : std::vector<std::string>();
}

}  // namespace rv::library
