#pragma once

#include <system_error>
#include <thread>

#include "os/signal_block.hpp"

namespace rv {

// Runs work that may wait for a disk, on a thread that takes no signal. Returns false if no thread
// could be started. An exception ends only that work, since the recorder is the job's parent.
template <class Work>
bool run_in_background(Work work) {
  try {
    const SignalBlock block;
    std::thread([work = std::move(work)]() mutable {
      try {
        work();
      } catch (const std::exception&) {
        return;
      }
    }).detach();
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

}  // namespace rv
