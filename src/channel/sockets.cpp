#include "channel/sockets.hpp"

#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "os/wait.hpp"

namespace rv::channel {
namespace {

constexpr std::size_t kLargestBody = sizeof(WatcherReply);

bool call_with_address(decltype(&connect) call, const Fd& socket, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
}

Fd listen_at(const std::string& address) {
  Fd socket = open_socket();
  if (!call_with_address(bind, socket, address) || listen(socket.get(), SOMAXCONN) != 0) return {};
  return socket;
}

// The buffers for sendmsg and recvmsg: a header, a body and room for one descriptor.
struct SocketMessage {
  SocketMessage(MessageHeader& header, char* body, std::size_t size)
      : parts{{{&header, sizeof header}, {body, size}}} {
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    message.msg_control = control.data();
    message.msg_controllen = CMSG_LEN(sizeof(int));
  }

  std::array<iovec, 2> parts;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};
};

}  // namespace

Addresses::Addresses() {
  struct stat pid_namespace{};
  stat("/proc/self/ns/pid", &pid_namespace);
  prefix_ = format("runvitals/{}", pid_namespace.st_ino);
}

std::string Addresses::of(int pid, int slot) const {
  return format("{}/{}/{}", prefix_, pid, slot);
}

Fd open_socket() {
  return Fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

Fd listen_as_wrapper() {
  return listen_at(Addresses().of(getpid(), kWrapperSlot));
}

Fd listen_for_process(int root) {
  const Addresses addresses;
  for (int slot = kWrapperSlot + 1; slot < kSlots; ++slot) {
    if (Fd listener = listen_at(addresses.of(root, slot))) return listener;
  }
  return {};
}

bool connect_to(const Fd& socket, const std::string& address) {
  return call_with_address(connect, socket, address);
}

std::optional<ucred> peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer;
}

bool is_trusted(const ucred& peer) {
  return peer.uid == geteuid() || peer.uid == 0;
}

std::optional<Packet> receive(int socket, bool& has_closed) {
  Packet packet{.header = {.version = 0}, .body = std::string(kLargestBody, '\0')};
  SocketMessage socket_message(packet.header, packet.body.data(), packet.body.size());
  const auto try_once = [&] {
    return recvmsg(socket, &socket_message.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  };
  ssize_t size = try_once();
  // If the peer closed without reading all of our messages, this error comes before its last
  // messages, which can still be read.
  if (size < 0 && errno == ECONNRESET) size = try_once();
  has_closed = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
  if (size <= 0) return std::nullopt;
  packet.body.resize(std::max<std::size_t>(size, sizeof(MessageHeader)) - sizeof(MessageHeader));
  if (const cmsghdr* control = CMSG_FIRSTHDR(&socket_message.message);
      control != nullptr && control->cmsg_type == SCM_RIGHTS &&
      control->cmsg_len == CMSG_LEN(sizeof(int))) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(control), sizeof descriptor);
    packet.attached = Fd(descriptor);
  }
  return packet;
}

std::optional<Packet> await_packet(int socket, Nanos deadline) {
  for (bool has_closed = false; !has_closed && wait_readable(std::array{socket}, deadline)[0];) {
    if (auto packet = receive(socket, has_closed)) return packet;
  }
  return std::nullopt;
}

bool send_packet(int socket, MessageHeader header, std::string_view body, int attached) {
  SocketMessage socket_message(header, const_cast<char*>(body.data()), body.size());
  if (attached < 0) {
    socket_message.message.msg_controllen = 0;
  } else {
    cmsghdr* control = CMSG_FIRSTHDR(&socket_message.message);
    control->cmsg_len = CMSG_LEN(sizeof attached);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(control), &attached, sizeof attached);
  }
  return sendmsg(socket, &socket_message.message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

void send_texts(int socket, MessageKind kind, const std::vector<std::string>& texts) {
  std::string body;
  for (const std::string& text : texts) {
    if (body.size() + text.size() >= kLargestBody)
      send_packet(socket, {.kind = kind}, std::exchange(body, {}));
    body.append(text, 0, kLargestBody - 1).push_back('\0');
  }
  send_packet(socket, {.kind = kind}, body);
}

std::optional<std::vector<std::string>> Packet::texts(MessageKind kind) const {
  if (header.version != kProtocolVersion || header.kind != kind) return std::nullopt;
  std::vector<std::string> found;
  for (std::string_view rest = body; !rest.empty();) found.emplace_back(take_until(rest, '\0'));
  return found;
}

}  // namespace rv::channel
