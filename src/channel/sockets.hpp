#pragma once

#include <sys/socket.h>

#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "channel/messages.hpp"
#include "os/file.hpp"

// Sockets that keep messages whole, never wait and never raise SIGPIPE.
namespace rv::channel {

// A recorder listens under the pid of an ancestor of the job, so that no variable is needed to find
// it. One that wraps the job uses its own pid and this slot; others use the root's and a later one.
inline constexpr int kWrapperSlot = 0;
inline constexpr int kSlots = 5;

// Names sockets in the abstract namespace, which leaves nothing in the file system.
class Addresses {
 public:
  Addresses();
  std::string of(int pid, int slot) const;

 private:
  std::string prefix_;
};

Fd open_socket();
// Both are closed if the name, or every slot, is taken.
Fd listen_as_wrapper();
Fd listen_beside(int root);
// After a failure the socket can be used again.
bool connect_to(const Fd& socket, const std::string& address);

std::optional<ucred> peer_of(int socket);
// Whether that is this user or root.
bool is_trusted(const ucred& peer);

struct Packet {
  Header header;
  std::string body;
  Fd attached;

  template <class Message>
  std::optional<Message> as() const {
    if (header.version != kProtocolVersion || header.kind != Message::kKind ||
        body.size() != sizeof(Message)) {
      return std::nullopt;
    }
    Message message;
    std::memcpy(&message, body.data(), sizeof message);
    return message;
  }
};

// Empty if nothing is waiting. `has_closed` is set if nothing more will come.
std::optional<Packet> receive(int socket, bool& has_closed);
// Empty at the deadline, or once the other end has closed.
std::optional<Packet> await_packet(int socket, Nanos deadline);

bool send_packet(int socket, Header header, std::string_view body, int attached = -1);

template <class Message>
bool send(int socket, const Message& message, int attached = -1) {
  return send_packet(socket, {.kind = Message::kKind},
                     {reinterpret_cast<const char*>(&message), sizeof message}, attached);
}

}  // namespace rv::channel
