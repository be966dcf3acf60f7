#pragma once

#include <map>
#include <string>

#include "channel/shared_memory.hpp"
#include "channel/sockets.hpp"
#include "library/private_fd.hpp"

namespace rv::library {

// Owns this process's SharedMarks, and the connections to the recorders that read them.
class RecorderConnections {
 public:
  // Connects to each recorder of this process or its ancestors that is not connected yet. The
  // shared memory is created when the first one is found. Never blocks.
  void connect_to_new();

  bool empty() const { return sockets_.empty(); }
  // Null until a recorder is found. The memory is never unmapped, as any thread may be writing to
  // it.
  channel::SharedMarks* shared_marks() const { return shared_marks_; }

 private:
  void share_marks(Fd socket, const std::string& address);

  channel::Addresses addresses_;
  std::map<std::string, PrivateFd> sockets_;
  PrivateFd memory_;
  channel::SharedMarks* shared_marks_ = nullptr;
};

// Connects to the nearest `runvitals record` among this process's ancestors. The descriptor is
// invalid if there is none.
Fd connect_to_wrapper();

}  // namespace rv::library
