#pragma once

#include <map>
#include <vector>

#include "channel/feed.hpp"
#include "channel/sockets.hpp"
#include "recorder/marks/marks_probe.hpp"

namespace rv {

// The recorder's connections to the library in the job's processes. It never waits.
class Inbox {
 public:
  struct Asker {
    std::uint64_t connection = 0;
    std::uint64_t request = 0;
  };

  // `anchor` is the pid under which `listener` listens. `adopted` is already connected. Either
  // descriptor may be -1, and both are taken over.
  Inbox(int listener, int anchor, int adopted, MarksProbe& marks);

  // Readable when attend() has work.
  const Fd& news() const { return events_; }
  // Hands new boards to the probe, and returns who has asked for a sample.
  std::vector<Asker> attend(Nanos now);
  void answer(const Asker& asker, channel::Answer answer);

  // Offers the probe's latest sample to those who have asked for any. Returns its position.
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
  void read(std::uint64_t number, Nanos now, std::vector<Asker>& askers);
  bool take_board(Connection& connection, const channel::Packet& packet);

  MarksProbe& marks_;
  Fd events_;
  Fd listener_;
  int anchor_;
  std::map<std::uint64_t, Connection> connections_;
  std::uint64_t connections_made_ = 0;
  int subscribers_ = 0;
  Fd feed_memory_;
  channel::Mapping<channel::Feed> feed_;
};

}  // namespace rv
