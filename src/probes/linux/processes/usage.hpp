#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "model/time.hpp"

namespace rv {

// The counters that the kernel adds to a parent's when it reaps a child.
struct Usage {
  Nanos cpu_time = 0;
  std::int64_t minor_faults = 0;
  std::int64_t major_faults = 0;
  std::int64_t read_bytes = 0;
  std::int64_t written_bytes = 0;
  std::int64_t syscall_read_bytes = 0;
  std::int64_t syscall_written_bytes = 0;

  Usage& operator+=(const Usage& other) {
    for (const auto counter : counters()) this->*counter += other.*counter;
    return *this;
  }

  bool operator==(const Usage&) const = default;

  void raise_to(const Usage& other) {
    for (const auto counter : counters()) this->*counter = std::max(this->*counter, other.*counter);
  }

 private:
  static constexpr std::array<std::int64_t Usage::*, 7> counters() {
    return {&Usage::cpu_time,
            &Usage::minor_faults,
            &Usage::major_faults,
            &Usage::read_bytes,
            &Usage::written_bytes,
            &Usage::syscall_read_bytes,
            &Usage::syscall_written_bytes};
  }
};

}  // namespace rv
