#pragma once

#include <sys/socket.h>

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "channel/messages.hpp"
#include "os/file.hpp"

// These sockets keep messages whole, never block and never raise SIGPIPE.
namespace rv::channel {

// A recorder's socket address is made from a pid and a slot. The library tries the pid of each of
// its ancestors, so it needs no environment variable to find a recorder. A recorder that wraps the
// job uses its own pid and this slot. Other recorders use the recorded process's pid and a later
// slot.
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
// These return an invalid descriptor if the address, or every slot, is taken.
Fd listen_as_wrapper();
Fd listen_for_process(int root);
// After a failure the socket can be used again.
bool connect_to(const Fd& socket, const std::string& address);

std::optional<ucred> peer_of(int socket);
// Whether the peer runs as this user or as root.
bool is_trusted(const ucred& peer);

struct Packet {
  MessageHeader header;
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

  // What send_texts() sent. Empty for a packet of another kind.
  std::optional<std::vector<std::string>> texts(MessageKind kind) const;
};

// Empty if nothing is waiting. `has_closed` is set if nothing more will come.
std::optional<Packet> receive(int socket, bool& has_closed);
// Empty at the deadline, or once the other end has closed.
std::optional<Packet> await_packet(int socket, Nanos deadline);

bool send_packet(int socket, MessageHeader header, std::string_view body, int attached = -1);

// Uses as many packets as the texts need, and at least one. No text may hold a NUL.
void send_texts(int socket, MessageKind kind, const std::vector<std::string>& texts);

template <class Message>
bool send(int socket, const Message& message, int attached = -1) {
  return send_packet(socket, {.kind = Message::kKind},
                     {reinterpret_cast<const char*>(&message), sizeof message}, attached);
}

}  // namespace rv::channel
