#include "probes/python/prompt_wake.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "model/time.hpp"

namespace rv::python {
namespace {

// The kernel's sched_attr, which glibc declares only from 2.41.
struct SchedulingAttributes {
  std::uint32_t size;
  std::uint32_t policy;
  std::uint64_t flags;
  std::int32_t nice;
  std::uint32_t priority;
  std::uint64_t runtime;
  std::uint64_t deadline;
  std::uint64_t period;
};

constexpr Nanos kShortestSlice = 100 * kMicrosecond;

}  // namespace

// From Linux 6.12, a waking thread with a shorter time slice goes first. Older kernels ignore it.
void ask_to_wake_promptly() {
  SchedulingAttributes attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  if (attributes.policy != SCHED_OTHER) return;
  attributes.runtime = kShortestSlice;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace rv::python
