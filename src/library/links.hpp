#pragma once

#include <map>
#include <string>

#include "channel/shared_memory.hpp"
#include "channel/sockets.hpp"
#include "library/private_fd.hpp"

namespace rv::library {

// One process's board, and the recorders that it has been handed to.
class Links {
 public:
  // Connects to every recorder of this process or its ancestors that is not linked yet. The board
  // is made when the first is found. Never waits.
  void look();

  bool empty() const { return sockets_.empty(); }
  // Null until then. A board is never unmapped, because any thread may be writing to it.
  channel::Board* board() const { return board_; }

 private:
  void hand_over(Fd socket, const std::string& address);

  channel::Addresses addresses_;
  std::map<std::string, PrivateFd> sockets_;
  PrivateFd memory_;
  channel::Board* board_ = nullptr;
};

// A connection to the nearest `runvitals record` above this process. Closed if there is none.
Fd connect_to_wrapper();

}  // namespace rv::library
