#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "os/file.hpp"
#include "probes/nvidia/protocol.hpp"

namespace rv::gpu {

// Runs GPU readers, one at a time, and keeps count of those that have not yet been reaped.
class ReaderProcess {
 public:
  explicit ReaderProcess(std::vector<std::string> command) : command_(std::move(command)) {}
  ReaderProcess(const ReaderProcess&) = delete;
  ReaderProcess& operator=(const ReaderProcess&) = delete;
  ~ReaderProcess();

  // False on failure, with the cause in errno.
  bool start();
  // Does not wait: a process inside the driver can take any time to die.
  void kill();
  // Kills the reader, and waits briefly to reap it.
  void end();
  bool running() const { return static_cast<bool>(socket_); }

  bool send(std::string_view bytes);
  // Appends what has arrived. False once the reader has gone.
  bool receive(std::string& bytes);
  void wait_for_input(Nanos timeout) const;
  Progress progress() const { return progress_->load(std::memory_order_acquire); }

  bool owns(int pid) const;
  void reap(int pid);
  // Reaps killed readers, and returns how many have not died yet.
  std::size_t reap_killed();
  Nanos cpu_time() const;

 private:
  void unmap_progress();

  std::vector<std::string> command_;
  Fd socket_;
  SharedProgress* progress_ = nullptr;
  int pid_ = 0;
  std::vector<int> unreaped_;
  Nanos reaped_cpu_time_ = 0;
};

}  // namespace rv::gpu
