#include "recorder/marks/board_reader.hpp"

#include <algorithm>
#include <utility>

namespace rv {
namespace {

using channel::count_used;

// More than can be made between two samples, and too few to overflow a sum.
constexpr std::uint64_t kMostMarksAtOnce = std::uint64_t{1} << 40;
constexpr std::int64_t kLargestFigure = std::int64_t{1} << 53;

std::int64_t take_growth(std::uint64_t& seen, std::uint64_t total) {
  const std::uint64_t growth = total - std::exchange(seen, total);
  return growth <= kMostMarksAtOnce ? static_cast<std::int64_t>(growth) : 0;
}

std::optional<std::int64_t> reported(std::int64_t stored) {
  return stored > 0 && stored <= kLargestFigure ? std::optional(stored - 1) : std::nullopt;
}

}  // namespace

std::int64_t BoardReader::take_steps(std::vector<std::int64_t>& micros) {
  const std::int64_t made = take_growth(seen_.steps, board_->steps);
  const auto kept = std::min<std::uint64_t>(made, channel::kStepTimesKept);
  for (std::uint64_t step = seen_.steps - kept; step != seen_.steps; ++step) {
    const auto& word = board_->step_times[step % channel::kStepTimesKept];
    if (const auto time = channel::StepTime::micros_of(step, word)) micros.push_back(*time);
  }
  return made;
}

std::optional<std::int64_t> BoardReader::step_number() const {
  return reported(board_->step_number);
}

std::vector<PhaseProgress> BoardReader::take_phases(Nanos now) {
  std::vector<PhaseProgress> phases;
  for (std::size_t i = 0; i < count_used(board_->phases, board_->phases_used); ++i) {
    const channel::PhaseSlot& slot = board_->phases[i];
    const auto name = slot.name.get();
    if (!name) continue;
    channel::Totals::Phase& seen = seen_.phases[i];
    const channel::PhaseClock clock{slot.clock, now};
    PhaseProgress phase{.begun = take_growth(seen.begun, slot.begun),
                        .time = clock.since(seen.clock),
                        .is_open = clock.open() != 0};
    // A mark reads the time just before it lands, so the last reading may have been a little ahead.
    if (phase.time >= 0) seen.clock = clock;
    phase.time = std::max<Nanos>(phase.time, 0);
    if (phase.begun == 0 && phase.time == 0) continue;
    phase.name = *name;
    phases.push_back(std::move(phase));
  }
  return phases;
}

void BoardReader::add_open_phases(OpenPhases& open) const {
  constexpr std::size_t kDeepest = 32;
  const std::size_t phases = count_used(board_->phases, board_->phases_used);
  for (std::size_t seat = 0; seat < count_used(board_->threads, board_->threads_used); ++seat) {
    const channel::ThreadSlot& thread = board_->threads[seat];
    const int tid = thread.tid;
    std::vector<std::string> names;
    for (std::size_t i = 0; tid != 0 && i < phases && names.size() < kDeepest; ++i) {
      if (thread.open[i].load(std::memory_order_relaxed) == 0) continue;
      if (const auto name = board_->phases[i].name.get()) names.emplace_back(*name);
    }
    std::ranges::sort(names);
    if (!names.empty()) open[tid] = std::move(names);
  }
}

std::vector<AllocatorReport> BoardReader::allocators() const {
  std::vector<AllocatorReport> reports;
  for (std::size_t i = 0; i < count_used(board_->gpus, board_->gpus_used); ++i) {
    const auto& [figures, name] = board_->gpus[i];
    if (const auto device = name.get()) {
      reports.push_back({std::string(*device), reported(figures[0]), reported(figures[1]),
                         reported(figures[2]), reported(figures[3])});
    }
  }
  return reports;
}

}  // namespace rv
