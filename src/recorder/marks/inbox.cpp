#include "recorder/marks/inbox.hpp"

#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>

#include "model/format.hpp"
#include "os/process_stat.hpp"

namespace rv {
namespace {

constexpr std::uint64_t kListener = 0;
constexpr std::size_t kMostConnections = 4096;
// A flood must not keep the recorder from sampling.
constexpr int kMostAtOnce = 64;

// Sampling and writing need descriptors too. The kernel hands out the lowest free number.
bool leaves_enough_descriptors(const Fd& socket) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
         static_cast<rlim_t>(socket.get()) < limit.rlim_cur - limit.rlim_cur / 8;
}

void poll_for(const Fd& events, const Fd& socket, std::uint64_t number) {
  epoll_event event{.events = EPOLLIN, .data = {.u64 = number}};
  epoll_ctl(events.get(), EPOLL_CTL_ADD, socket.get(), &event);
}

}  // namespace

Inbox::Inbox(int listener, int anchor, int adopted, MarksProbe& marks)
    : marks_(marks), events_(epoll_create1(EPOLL_CLOEXEC)), listener_(listener), anchor_(anchor) {
  poll_for(events_, listener_, kListener);
  if (adopted >= 0) add(Fd(adopted));
}

std::vector<Inbox::Asker> Inbox::attend(Nanos now) {
  std::vector<Asker> askers;
  accept_all(now);
  std::array<epoll_event, kMostAtOnce> events{};
  const int count = epoll_wait(events_.get(), events.data(), events.size(), 0);
  for (int i = 0; i < count; ++i) {
    if (const std::uint64_t number = events.at(i).data.u64; number != kListener) {
      read(number, now, askers);
    }
  }
  return askers;
}

void Inbox::accept_all(Nanos now) {
  for (int i = 0; i < kMostAtOnce && listener_; ++i) {
    Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket && (errno == EAGAIN || errno == ECONNABORTED)) return;
    if (socket && connections_.size() < kMostConnections && leaves_enough_descriptors(socket)) {
      add(std::move(socket));
      continue;
    }
    marks_.notice(now,
                  format("Too many processes sent steps or phases at once, so later ones are not "
                         "heard. A higher `ulimit -Hn` allows up to {}.",
                         kMostConnections));
    if (!socket) listener_.close();
  }
}

void Inbox::add(Fd socket) {
  const auto peer = channel::peer_of(socket.get());
  if (!peer) return;
  // Root may record another user's job.
  if (!channel::is_trusted(*peer) &&
      (geteuid() != 0 || std::ranges::count(lineage_of(peer->pid), anchor_) == 0)) {
    return;
  }
  poll_for(events_, socket, ++connections_made_);
  connections_.emplace(connections_made_, Connection{std::move(socket), *peer});
}

void Inbox::read(std::uint64_t number, Nanos now, std::vector<Asker>& askers) {
  Connection& connection = connections_.at(number);
  bool has_closed = false;
  if (const auto packet = channel::receive(connection.socket.get(), has_closed)) {
    if (const auto request = packet->as<channel::Request>()) {
      subscribers_ += std::exchange(connection.is_subscribed, true) ? 0 : 1;
      askers.push_back({number, request->number});
    } else if (!take_board(connection, *packet)) {
      marks_.notice(now,
                    "A process's steps and phases could not be read. Its runvitals library is "
                    "probably not of this program's version: install the same version of both.");
      // A library that waits for an answer need not; one that sent marks would only try again.
      has_closed = packet->header.kind != channel::Kind::Marks;
    }
  }
  if (!has_closed) return;
  marks_.note_gone(connection.sender, now);
  subscribers_ -= connection.is_subscribed ? 1 : 0;
  epoll_ctl(events_.get(), EPOLL_CTL_DEL, connection.socket.get(), nullptr);
  connections_.erase(number);
}

bool Inbox::take_board(Connection& connection, const channel::Packet& packet) {
  const auto marks = packet.as<channel::Marks>();
  if (!marks || connection.sender != 0) return false;
  auto board = channel::map_as<const channel::Board>(packet.attached.get());
  if (!board) return false;
  connection.sender = marks_.add_sender(connection.peer.pid, {std::move(board), marks->totals});
  return true;
}

void Inbox::answer(const Asker& asker, channel::Answer answer) {
  const auto connection = connections_.find(asker.connection);
  if (connection == connections_.end()) return;
  answer.number = asker.request;
  channel::send(connection->second.socket.get(), answer, feed_memory_.get());
}

std::uint64_t Inbox::publish(Nanos began) {
  if (subscribers_ == 0) return 0;
  if (!feed_) {
    feed_memory_ = channel::create_memory("runvitals-samples", sizeof(channel::Feed));
    feed_ = channel::map_as<channel::Feed>(feed_memory_.get());
    if (!feed_) return 0;
  }
  feed_->publish(marks_.latest().as_flat_json(began));
  return feed_->newest();
}

}  // namespace rv
