#pragma once

#include "os/file.hpp"
#include "store/run_directory.hpp"

namespace rv::fleet {

// The right to export an attempt's recordings on one host. It is the name of an abstract socket,
// which the kernel frees however its holder ends, and which costs a shared disk nothing to ask for.
class HostTurn {
 public:
  explicit HostTurn(const RecordingPath& recording);

  // Where there can be no such socket, the answer is `otherwise`.
  bool take(bool otherwise);
  void give_back() { socket_.close(); }

 private:
  std::string name_;
  Fd socket_;
};

}  // namespace rv::fleet
