#include "library/marks.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstdlib>

#include "library/links.hpp"
#include "library/name_table.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "runvitals/runvitals.h"

namespace rv::library {
namespace {

using channel::Board;
using channel::PhaseClock;
constexpr auto kRelaxed = std::memory_order_relaxed;

// Nothing here has a destructor, so marks stay safe while the process exits.
NameTable<channel::kMostPhases, channel::kLongestPhaseName> phase_names;
NameTable<channel::kMostGpus, channel::kLongestGpuName> gpu_names;
// Kept apart from the board, for a recorder that comes later.
std::array<channel::AllocatorFigures, channel::kMostGpus> gpu_figures;

std::atomic<Board*> current_board;
std::atomic<std::uint32_t> boards_made;
std::atomic<bool> is_recorded;
std::atomic<Nanos> next_look;
std::atomic<Nanos> last_step;
std::atomic_flag is_looking;
Links* links;  // Belongs to the thread that is looking.

void raise_to(std::atomic<std::uint32_t>& used, std::size_t count) {
  std::uint32_t seen = used.load(kRelaxed);
  while (seen < count && !used.compare_exchange_weak(seen, count)) {
  }
}

void publish_gpu(Board& board, std::size_t number) {
  const auto name = gpu_names.name_of(number);
  if (!name) return;
  channel::GpuSlot& slot = board.gpus[number];
  for (std::size_t i = 0; i < slot.figures.size(); ++i)
    slot.figures[i] = gpu_figures[number][i].load();
  slot.name.set(*name);
  raise_to(board.gpus_used, number + 1);
}

// False if another thread is at it.
bool try_to_look() noexcept {
  if (is_looking.test_and_set(std::memory_order_acquire)) return false;
  const int error = errno;
  try {
    if (links == nullptr) links = new Links;
    links->look();
    if (Board* board = links->board(); board != current_board) {
      ++boards_made;
      current_board = board;
      for (std::size_t i = 0; i < channel::kMostGpus; ++i) publish_gpu(*board, i);
    }
    is_recorded = !links->empty();
  } catch (const std::exception&) {
    is_recorded = false;
  }
  next_look = monotonic_now() + kSecond;
  errno = error;
  is_looking.clear(std::memory_order_release);
  return true;
}

// Null until some recorder has been found.
Board* board_at(Nanos& now) {
  if (now >= next_look.load(kRelaxed)) [[unlikely]] {
    // Threads that start together must not lose their first marks to the one that is connecting.
    const Nanos patience = now + 20 * kMillisecond;
    while (!try_to_look() && next_look == 0 && monotonic_now() < patience) sched_yield();
    now = monotonic_now();
  }
  return current_board.load(std::memory_order_acquire);
}

void start_afresh_in_child() {
  if (const Board* board = current_board.exchange(nullptr)) channel::Unmap{sizeof(Board)}(board);
  ++boards_made;
  links = nullptr;
  is_recorded = false;
  next_look = 0;
  last_step = 0;
  is_looking.clear();
  for (std::size_t i = 0; i < channel::kMostGpus && gpu_names.name_of(i); ++i) {
    for (auto& figure : gpu_figures[i]) figure = 0;
  }
}

[[maybe_unused]] const int kRegistered = pthread_atfork(nullptr, nullptr, start_afresh_in_child);

// A thread's place on the board, through which its stack samples are matched with its phases.
class Seat {
 public:
  static constexpr std::uint16_t kNone = channel::kMostThreads;

  ~Seat() {
    if (board_number_ == boards_made && number_ != kNone)
      current_board.load()->threads[number_].tid = 0;
    number_ = kNone;
  }

  std::uint16_t on(Board& board, std::uint32_t board_number) {
    if (board_number_ != board_number) [[unlikely]] {
      board_number_ = board_number;
      number_ = claim(board);
    }
    return number_;
  }

 private:
  static std::uint16_t claim(Board& board) {
    const auto tid = static_cast<std::int32_t>(syscall(SYS_gettid));
    for (std::uint16_t number = 0; number < kNone; ++number) {
      channel::ThreadSlot& slot = board.threads[number];
      // A phase that outlives its thread keeps the seat.
      if (slot.tid != 0 ||
          std::ranges::any_of(slot.open, [](const auto& open) { return open != 0; }))
        continue;
      if (std::int32_t vacant = 0; slot.tid.compare_exchange_strong(vacant, tid)) {
        raise_to(board.threads_used, number + 1);
        return number;
      }
    }
    return kNone;
  }

  std::uint32_t board_number_ = 0;
  std::uint16_t number_ = kNone;
};

thread_local Seat seat;

struct OpenPhase {
  std::uint32_t board_number;  // 0 for a phase that is not counted.
  std::uint16_t phase;
  std::uint16_t seat;
};

void step(std::int64_t number) {
  Nanos now = monotonic_now();
  Board* board = board_at(now);
  const Nanos before = last_step.exchange(now, kRelaxed);
  if (board == nullptr) return;
  if (number >= 0 && number < INT64_MAX) board->step_number.store(number + 1, kRelaxed);
  const std::uint64_t step = board->steps.fetch_add(1, kRelaxed);
  if (before == 0) return;
  board->step_times[step % channel::kStepTimesKept].store(
      channel::StepTime::pack(step, now - before), kRelaxed);
}

OpenPhase begin_phase(std::string_view name) {
  Nanos now = monotonic_now();
  Board* board = board_at(now);
  if (board == nullptr) return {};
  const auto number = phase_names.number_of(name);
  if (!number) {
    board->dropped_phases.fetch_add(1, kRelaxed);
    return {};
  }
  channel::PhaseSlot& slot = board->phases[*number];
  slot.name.set(*phase_names.name_of(*number));
  raise_to(board->phases_used, *number + 1);
  slot.begun.fetch_add(1, kRelaxed);
  slot.clock.fetch_add(PhaseClock::beginning_at(now), kRelaxed);
  const std::uint32_t board_number = boards_made.load(kRelaxed);
  const std::uint16_t place = seat.on(*board, board_number);
  if (place != Seat::kNone) board->threads[place].open[*number].fetch_add(1, kRelaxed);
  return {board_number, static_cast<std::uint16_t>(*number), place};
}

void end_phase(OpenPhase open) {
  Board* board = current_board.load(std::memory_order_acquire);
  if (board == nullptr || open.board_number != boards_made.load(kRelaxed) ||
      open.phase >= channel::kMostPhases) {
    return;
  }
  board->phases[open.phase].clock.fetch_add(PhaseClock::ending_at(monotonic_now()), kRelaxed);
  if (open.seat < Seat::kNone) board->threads[open.seat].open[open.phase].fetch_sub(1, kRelaxed);
}

// The recorder cannot see variables that the job has set since it started.
std::string with_numbering(std::string_view device) {
  std::string name = to_lower(trim(device));
  if (name.empty() || name.find('-') != std::string::npos) return name;
  if (!name.starts_with("cuda")) name.insert(0, "cuda:");
  if (name == "cuda") name += ":0";
  for (const char* variable : {"CUDA_DEVICE_ORDER", "CUDA_VISIBLE_DEVICES"}) {
    if (const char* value = std::getenv(variable)) name += format("{}{}={}", '\0', variable, value);
  }
  return name;
}

void report_gpu(std::string_view device, const std::array<std::int64_t, 4>& figures) {
  const auto number = gpu_names.number_of(with_numbering(device));
  if (!number) return;
  for (std::size_t i = 0; i < figures.size(); ++i) {
    gpu_figures[*number][i] = figures[i] >= 0 && figures[i] < INT64_MAX ? figures[i] + 1 : 0;
  }
  Nanos now = monotonic_now();
  if (Board* board = board_at(now)) publish_gpu(*board, *number);
}

}  // namespace

void look_for_recorders() {
  // The time since a step that nobody recorded is no step's time.
  if (!is_recorded) last_step = 0;
  while (!try_to_look()) sched_yield();
}

void offer_allocator_figures() {
  if (gpu_names.name_of(0)) look_for_recorders();
}

}  // namespace rv::library

using namespace rv::library;

void runvitals_step() {
  step(-1);
}

void runvitals_step_numbered(int64_t number) {
  step(number);
}

uint64_t runvitals_phase_begin(const char* name) {
  return name == nullptr ? 0 : std::bit_cast<std::uint64_t>(begin_phase(name));
}

void runvitals_phase_end(uint64_t phase) {
  end_phase(std::bit_cast<OpenPhase>(phase));
}

void runvitals_report_gpu_memory(const char* device, int64_t allocated_bytes,
                                 int64_t reserved_bytes, int64_t peak_allocated_bytes,
                                 int64_t ooms) {
  if (device == nullptr) return;
  report_gpu(device, {allocated_bytes, reserved_bytes, peak_allocated_bytes, ooms});
}

int runvitals_is_recorded() {
  rv::Nanos now = rv::monotonic_now();
  board_at(now);
  return is_recorded ? 1 : 0;
}
