#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "library/options.hpp"
#include "library/private_fd.hpp"

namespace rv::library {

// The runvitals program, started to record, to check options or to take a snapshot.
class WatcherProcess {
 public:
  // `purpose` is one of those in channel/messages.hpp. Returns once the program has accepted the
  // options. Throws UsageError if it rejects them, and Error for any other failure.
  WatcherProcess(const char* purpose, const Options& options,
                 const std::vector<std::string>& flags = {});
  WatcherProcess(const WatcherProcess&) = delete;
  ~WatcherProcess() { end(); }

  // Returns the text of the watcher's next reply, or throws as the constructor does.
  std::string await_reply();
  PrivateFd take_request_socket() { return std::move(requests_); }

  // Allows the watcher to read this process's stacks, and starts the recording.
  void begin();
  // Waits briefly for the watcher to finish its outputs and exit.
  void end();

  // Returns the lines that the watcher has written to standard error since the last call.
  std::vector<std::string> take_warnings();

 private:
  bool read_messages();  // False once it has exited.

  int pid_ = 0;
  bool has_begun_ = false;
  std::uint32_t generation_ = fork_generation();
  PrivateFd owner_;
  PrivateFd requests_;
  PrivateFd messages_;
  std::mutex unread_mutex_;
  std::string unread_;
};

}  // namespace rv::library
