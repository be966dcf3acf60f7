#pragma once

#include <map>
#include <vector>

#include "channel/sample_ring.hpp"
#include "channel/sockets.hpp"
#include "recorder/marks/marks_probe.hpp"

namespace rv {

// Accepts and serves connections from the library in the job's processes. It never blocks.
class LibraryServer {
 public:
  struct Requester {
    std::uint64_t connection = 0;
    std::uint64_t request = 0;
  };

  // `listener_pid` is the pid in the address of `listener`. `connected` is a socket that is already
  // connected. The server takes ownership of both, and either may be -1.
  // Each watch is sent the `settings`.
  LibraryServer(int listener, int listener_pid, int connected, MarksProbe& marks,
                std::vector<std::string> settings = {});

  // Readable when handle_events() has work.
  const Fd& poll_fd() const { return events_; }
  // Passes new SharedMarks to the probe, and returns the connections that asked for a sample.
  std::vector<Requester> handle_events(Nanos now);
  void reply(const Requester& requester, channel::SampleReply reply);

  // Writes the probe's latest sample to the ring, if anyone has subscribed. Returns its position.
  std::uint64_t publish(Nanos began);

 private:
  struct Connection {
    Fd socket;
    ucred peer{};
    std::uint64_t sender = 0;
    bool is_subscribed = false;
  };

  void accept_all(Nanos now);
  void add(Fd socket);
  void read(std::uint64_t number, Nanos now, std::vector<Requester>& requesters);
  bool accept_marks(Connection& connection, const channel::Packet& packet);

  MarksProbe& marks_;
  std::vector<std::string> settings_;
  Fd events_;
  Fd listener_;
  int listener_pid_;
  std::map<std::uint64_t, Connection> connections_;
  std::uint64_t connections_made_ = 0;
  int subscribers_ = 0;
  Fd ring_memory_;
  channel::MappedMemory<channel::SampleRing> ring_;
};

}  // namespace rv
