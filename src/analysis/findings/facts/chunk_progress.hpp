#pragma once

#include <algorithm>

#include "model/rollup.hpp"

// What a chunk's rollup shows of progress, so that its records need not be read.
namespace rv::findings {

// `growth` gives how much one of the job's counters grew.
double io_bytes(const auto& growth) {
  using enum Metric;
  return std::max(
      growth(ReadBytes) + growth(WrittenBytes),
      growth(SyscallReadBytes) + growth(SyscallWrittenBytes) - growth(LauncherSyscallBytes));
}

// The first needs only the chunk's brief, and the second its whole rollup.
bool counters_show_progress(const Rollup& chunk);
bool stacks_show_progress(const Rollup& chunk);
// Returns whether the job did nothing that could be progress, while a rank awaited the others.
bool ranks_stood_still(const Rollup& chunk);
// Returns the same number for chunks in which the same processes and threads wait in the same way.
std::uint64_t idle_fingerprint(const Rollup& chunk);

}  // namespace rv::findings
