#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "model/observations/errors.hpp"
#include "model/observations/waits.hpp"

namespace rv::python {

// Each is empty if it is not loaded. `cuda` is the one that PyTorch was built with.
struct Versions {
  std::string python;
  std::string pytorch;
  std::string cuda;
};

// Reads the objects of one Python process that tell why it fails or waits, without pausing it.
// Memory that is not as expected gives no result. Use it from one thread at a time.
class Inspector {
 public:
  // Null unless the process runs a Python that can be read.
  static std::unique_ptr<Inspector> open(int pid);
  virtual ~Inspector() = default;

  // Returns the exception that ended the main program, which is `sys.last_value`. While there is
  // none, this takes one or two small reads.
  virtual std::optional<ErrorReport> uncaught_error() = 0;
  // Returns the exceptions that threads are handling now. One that has reached the bottom of a
  // thread or of a `multiprocessing` child has that fate, and any other is Caught.
  virtual std::vector<ErrorReport> handled_errors() = 0;

  // Sets `awaited_thread` and `is_join` of each thread that waits for another's lock or end.
  // `futexes` has the address that each is blocked on, or 0.
  virtual void find_awaited_threads(std::span<ThreadWait> threads,
                                    std::span<const std::uint64_t> futexes) = 0;
  virtual std::vector<TaskWait> suspended_tasks() = 0;

  virtual Versions versions() = 0;
};

}  // namespace rv::python
