#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>

#include "model/time.hpp"

// The shared memory in which one process keeps its marks, for any number of recorders to read.
// It holds totals rather than events, so marks cannot outrun a recorder. All zeros is its empty
// state. A change to this layout needs a new kProtocolVersion.
namespace rv::channel {

inline constexpr std::size_t kMostPhases = 256;
inline constexpr std::size_t kLongestPhaseName = 200;
inline constexpr std::size_t kMostThreads = 256;
inline constexpr std::size_t kMostGpus = 64;
inline constexpr std::size_t kLongestGpuName = 1000;
inline constexpr std::size_t kStepTimesKept = 16384;

// Text that is written once, by whichever thread comes first.
template <std::size_t kSize>
struct Name {
  void set(std::string_view text) {
    std::uint32_t unclaimed = 0;
    if (state.load(std::memory_order_relaxed) != 0 || !state.compare_exchange_strong(unclaimed, 1))
      return;
    state.store(2 + text.copy(bytes.data(), kSize), std::memory_order_release);
  }

  std::optional<std::string_view> get() const {
    const std::uint32_t seen = state.load(std::memory_order_acquire);
    if (seen < 2) return std::nullopt;
    return std::string_view(bytes.data(), std::min<std::size_t>(seen - 2, kSize));
  }

  std::atomic<std::uint32_t> state;  // 1 while it is being written, then 2 plus its length.
  std::array<char, kSize> bytes;
};

// A phase's time, kept in one word so that any thread updates it in one addition: the number of
// open phases in the low bits, and above them the sum of all ends less the sum of all beginnings.
struct PhaseClock {
  static constexpr int kOpenBits = 16;

  static constexpr std::uint64_t ending_at(Nanos time) {
    return (static_cast<std::uint64_t>(time) << kOpenBits) - 1;
  }
  static constexpr std::uint64_t beginning_at(Nanos time) { return 0 - ending_at(time); }

  unsigned open() const { return word & ((1U << kOpenBits) - 1); }
  // The time spent in the phase between two readings, which the word's wrapping does not affect.
  Nanos since(const PhaseClock& earlier) const {
    return static_cast<Nanos>(all_ended() - earlier.all_ended()) >> kOpenBits;
  }

  std::uint64_t word = 0;
  Nanos read_at = 0;

 private:
  std::uint64_t all_ended() const { return word + open() * ending_at(read_at); }
};

struct PhaseSlot {
  std::atomic<std::uint64_t> begun;
  std::atomic<std::uint64_t> clock;
  Name<kLongestPhaseName> name;
};

struct ThreadSlot {
  std::atomic<std::int32_t> tid;                             // 0 while the slot is free.
  std::array<std::atomic<std::uint16_t>, kMostPhases> open;  // By phase slot.
};

// Allocated, reserved and peak bytes, and the count of failed allocations; each one more than its
// value, or 0 where it was not reported.
using AllocatorFigures = std::array<std::atomic<std::int64_t>, 4>;

struct GpuSlot {
  AllocatorFigures figures;
  // A UUID, or "cuda:N" followed by the variables that CUDA numbers devices by, each after a NUL.
  Name<kLongestGpuName> name;
};

// A step's time is stored with part of its number, which tells it from an earlier lap of the ring.
struct StepTime {
  static constexpr int kTimeBits = 40;
  static constexpr std::uint64_t kLongest = (std::uint64_t{1} << kTimeBits) - 1;

  static constexpr std::uint64_t pack(std::uint64_t step, Nanos time) {
    const auto micros = static_cast<std::uint64_t>(std::max<Nanos>(time + 500, 0) / kMicrosecond);
    return step << kTimeBits | std::min(micros + 1, kLongest);
  }
  static constexpr std::optional<std::int64_t> micros_of(std::uint64_t step, std::uint64_t word) {
    if ((word & ~kLongest) != step << kTimeBits || (word & kLongest) == 0) return std::nullopt;
    return (word & kLongest) - 1;
  }
};

struct Board {
  std::atomic<std::uint64_t> steps;
  std::atomic<std::int64_t> step_number;  // One more than the job's own number, or 0 for none.
  std::atomic<std::uint64_t> dropped_phases;
  // No slot past these has been used, so its pages need not be touched.
  std::atomic<std::uint32_t> phases_used;
  std::atomic<std::uint32_t> threads_used;
  std::atomic<std::uint32_t> gpus_used;

  std::array<PhaseSlot, kMostPhases> phases;
  std::array<GpuSlot, kMostGpus> gpus;
  std::array<ThreadSlot, kMostThreads> threads;
  std::array<std::atomic<std::uint64_t>, kStepTimesKept> step_times;
};

// The totals on a board at one moment. A recorder counts from those that it is handed.
struct Totals {
  struct Phase {
    std::uint64_t begun = 0;
    PhaseClock clock;
  };

  std::uint64_t steps = 0;
  std::uint64_t dropped_phases = 0;
  std::array<Phase, kMostPhases> phases;
};

// The slots in use, whatever a broken writer claims.
template <class Slots>
std::size_t count_used(const Slots& slots, const std::atomic<std::uint32_t>& used) {
  return std::min<std::size_t>(used.load(), slots.size());
}

}  // namespace rv::channel
