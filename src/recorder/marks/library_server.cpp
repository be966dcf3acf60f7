#include "recorder/marks/library_server.hpp"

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
// The limit keeps a flood of messages from delaying samples.
constexpr int kMostAtOnce = 64;

// Sampling and writing need descriptors too. The kernel assigns the lowest free number, so a
// socket's number shows how many are in use.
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

LibraryServer::LibraryServer(int listener, int listener_pid, int connected, MarksProbe& marks,
                             std::vector<std::string> settings)
    : marks_(marks),
      settings_(std::move(settings)),
      events_(epoll_create1(EPOLL_CLOEXEC)),
      listener_(listener),
      listener_pid_(listener_pid) {
  poll_for(events_, listener_, kListener);
  if (connected >= 0) add(Fd(connected));
}

std::vector<LibraryServer::Requester> LibraryServer::handle_events(Nanos now) {
  std::vector<Requester> requesters;
  accept_all(now);
  std::array<epoll_event, kMostAtOnce> events{};
  const int count = epoll_wait(events_.get(), events.data(), events.size(), 0);
  for (int i = 0; i < count; ++i) {
    const std::uint64_t number = events.at(i).data.u64;
    if (number == kListener) continue;
    read(number, now, requesters);
    // A process may have sent its marks and died. Its phases must end before the next sample.
    const bool has_hung_up = (events.at(i).events & EPOLLHUP) != 0;
    if (has_hung_up && connections_.contains(number)) read(number, now, requesters);
  }
  return requesters;
}

void LibraryServer::accept_all(Nanos now) {
  for (int i = 0; i < kMostAtOnce && listener_; ++i) {
    Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket && (errno == EAGAIN || errno == ECONNABORTED)) return;
    if (socket && connections_.size() < kMostConnections && leaves_enough_descriptors(socket)) {
      add(std::move(socket));
      continue;
    }
    marks_.notice(now,
                  format("Too many processes sent steps or phases at once, so later ones are not "
                         "recorded. A higher `ulimit -Hn` allows up to {}.",
                         kMostConnections));
    if (!socket) listener_.close();
  }
}

void LibraryServer::add(Fd socket) {
  const auto peer = channel::peer_of(socket.get());
  if (!peer) return;
  // Root may record another user's job, so it accepts any user's process that descends from that
  // job.
  if (!channel::is_trusted(*peer) &&
      (geteuid() != 0 || std::ranges::count(lineage_of(peer->pid), listener_pid_) == 0)) {
    return;
  }
  poll_for(events_, socket, ++connections_made_);
  connections_.emplace(connections_made_, Connection{std::move(socket), *peer});
}

void LibraryServer::read(std::uint64_t number, Nanos now, std::vector<Requester>& requesters) {
  Connection& connection = connections_.at(number);
  bool has_closed = false;
  if (const auto packet = channel::receive(connection.socket.get(), has_closed)) {
    if (const auto request = packet->as<channel::SampleRequest>()) {
      if (!std::exchange(connection.is_subscribed, true)) {
        ++subscribers_;
        channel::send_texts(connection.socket.get(), channel::MessageKind::RecorderSettings,
                            settings_);
      }
      requesters.push_back({number, request->number});
    } else if (const auto error = packet->as<channel::BlockError>()) {
      marks_.add_error(connection.peer.pid, channel::text_of(error->text));
    } else if (const auto labels = packet->texts(channel::MessageKind::Labels)) {
      for (const std::string& label : *labels) marks_.add_label(now, label);
    } else if (!accept_marks(connection, *packet)) {
      marks_.notice(now,
                    "A process's steps and phases could not be read. Its runvitals library is "
                    "probably not of this program's version: install the same version of both.");
      // Close the connection, so that a library does not wait for a reply. One that sent marks
      // stays connected, because it would only reconnect and send them again.
      has_closed = packet->header.kind != channel::MessageKind::Marks;
    }
  }
  if (!has_closed) return;
  marks_.note_gone(connection.sender, now);
  subscribers_ -= connection.is_subscribed ? 1 : 0;
  epoll_ctl(events_.get(), EPOLL_CTL_DEL, connection.socket.get(), nullptr);
  connections_.erase(number);
}

bool LibraryServer::accept_marks(Connection& connection, const channel::Packet& packet) {
  const auto marks = packet.as<channel::Marks>();
  if (!marks || connection.sender != 0) return false;
  auto shared_marks = channel::map_as<const channel::SharedMarks>(packet.attached.get());
  if (!shared_marks) return false;
  connection.sender =
      marks_.add_sender(connection.peer.pid, {std::move(shared_marks), marks->totals});
  return true;
}

void LibraryServer::reply(const Requester& requester, channel::SampleReply reply) {
  const auto connection = connections_.find(requester.connection);
  if (connection == connections_.end()) return;
  reply.number = requester.request;
  channel::send(connection->second.socket.get(), reply, ring_memory_.get());
}

std::uint64_t LibraryServer::publish(Nanos began) {
  if (subscribers_ == 0) return 0;
  if (!ring_) {
    ring_memory_ = channel::create_memory("runvitals-samples", sizeof(channel::SampleRing));
    ring_ = channel::map_as<channel::SampleRing>(ring_memory_.get());
    if (!ring_) return 0;
  }
  ring_->publish(marks_.latest().as_flat_json(began));
  return ring_->newest();
}

}  // namespace rv
