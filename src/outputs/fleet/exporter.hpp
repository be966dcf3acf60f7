#pragma once

#include <memory>

#include "os/file.hpp"
#include "outputs/fleet/options.hpp"
#include "store/run_directory.hpp"

namespace rv::fleet {

// Gives monitoring systems what a run records on this host, from threads of its own, until the
// other end of `recorder` is closed. It reads nothing from that pipe. Failures are warnings, and
// with no option set it does nothing.
class Exporter {
 public:
  // Of a host's followers, one exports for all. The elected one begins, and the others stand by in
  // case its task ends before theirs.
  Exporter(const RecordingPath& recording, const Fd& recorder, const Options& options,
           bool is_elected);
  Exporter(const Exporter&) = delete;
  Exporter& operator=(const Exporter&) = delete;
  // Waits for the last push, until a second after the recording's end at most. A thread that is
  // stuck is left to end with the process.
  ~Exporter();

 private:
  class Work;

  std::shared_ptr<Work> work_;
};

}  // namespace rv::fleet
