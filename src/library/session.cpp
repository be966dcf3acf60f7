#include "library/session.hpp"

#include "library/marks.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "os/wait.hpp"

namespace rv::library {
namespace {

// Each is a little longer than the recorder's own wait for the driver and the disk.
constexpr Nanos kTimeToStart = 8 * kSecond;
constexpr Nanos kTimeToJoin = 4 * kSecond;
constexpr Nanos kTimeToSample = 2500 * kMillisecond;

SamplePosition position_of(const channel::SampleReply& reply) {
  return {reply.time, reply.ring_position};
}

}  // namespace

Session::Session(const WatchOptions& options) {
  std::vector<std::string> flags = options.flags;
  for (const std::string& label : options.labels_as_texts()) flags.push_back("--" + label);
  if (!options.keeps_run)
    flags.push_back("--temporary-run=" + temporary_run_.emplace().directory());
  watcher_.emplace(channel::kToRecord, options.values, flags);
  socket_ = watcher_->take_request_socket();
  look_for_recorders();
  watcher_->begin();
  take_first_sample(kTimeToStart);
}

Session::Session(Fd wrapper) : socket_(std::move(wrapper)) {
  look_for_recorders();
  take_first_sample(kTimeToJoin);
}

void Session::take_first_sample(Nanos timeout) {
  const auto packet = ask(timeout);
  const auto reply = packet ? packet->as<channel::SampleReply>() : std::nullopt;
  if (reply) ring_ = channel::map_as<const channel::SampleRing>(packet->attached.get());
  if (!ring_) {
    end();
    throw Error(std::string(trim("the recorder did not answer. " + join(take_warnings(), " "))));
  }
  first_ = position_of(*reply);
  interval_ = reply->interval;
  path_ = {std::string(channel::text_of(reply->directory)), static_cast<int>(reply->attempt),
           std::string(channel::text_of(reply->writer))};
}

std::optional<channel::Packet> Session::ask(Nanos timeout) {
  const std::scoped_lock lock(asking_);
  const int socket = socket_.get();
  // A stuck recorder delays the job only once: no more requests are sent until it answers.
  if (is_unanswered_ && !wait_readable(std::array{socket}, 0)[0]) return std::nullopt;
  is_unanswered_ = true;
  if (!channel::send(socket, channel::SampleRequest{++requests_})) return std::nullopt;
  const Nanos deadline = monotonic_now() + timeout;
  while (auto packet = channel::await_packet(socket, deadline)) {
    if (const auto settings = packet->texts(channel::MessageKind::RecorderSettings)) {
      has_sent_settings_ = true;
      for (std::string_view setting : *settings) {
        const std::string name(take_until(setting, '='));
        settings_[name] = setting;
      }
    }
    const auto reply = packet->as<channel::SampleReply>();
    if (!reply || reply->number != requests_) continue;
    is_unanswered_ = false;
    return packet;
  }
  return std::nullopt;
}

std::optional<SamplePosition> Session::sample() {
  const auto packet = ask(kTimeToSample);
  return packet ? std::optional(position_of(*packet->as<channel::SampleReply>())) : std::nullopt;
}

void Session::send_error(std::string_view traceback) {
  const auto message = std::make_unique<channel::BlockError>();
  // The last exception is at the end.
  traceback.remove_prefix(traceback.size() - std::min(traceback.size(), message->text.size() - 1));
  channel::put_text(message->text, traceback);
  channel::send(socket_.get(), *message);
}

bool Session::send_labels(const std::vector<std::string>& labels) {
  if (has_sent_settings_) channel::send_texts(socket_.get(), channel::MessageKind::Labels, labels);
  return has_sent_settings_;
}

void Session::end() {
  if (watcher_) watcher_->end();
  look_for_recorders();
}

std::vector<std::string> Session::take_warnings() {
  return watcher_ ? watcher_->take_warnings() : std::vector<std::string>();
}

}  // namespace rv::library
