#include "os/clock.hpp"

namespace rv {
namespace {

std::optional<Nanos> read_clock(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return time.tv_sec * kSecond + time.tv_nsec;
}

}  // namespace

Nanos monotonic_now() {
  return read_clock(CLOCK_MONOTONIC).value_or(0);
}

Nanos wall_now() {
  return read_clock(CLOCK_REALTIME).value_or(0);
}

Nanos thread_cpu_time() {
  return read_clock(CLOCK_THREAD_CPUTIME_ID).value_or(0);
}

std::optional<Nanos> process_cpu_time(int pid) {
  // The clock id is built as the kernel encodes it. clock_getcpuclockid would do the same, but with
  // an extra system call.
  constexpr unsigned kSchedulerClock = 2;
  return read_clock(static_cast<clockid_t>(~static_cast<unsigned>(pid) << 3 | kSchedulerClock));
}

timespec to_timespec(Nanos time) {
  return {.tv_sec = time / kSecond, .tv_nsec = time % kSecond};
}

}  // namespace rv
