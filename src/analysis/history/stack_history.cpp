#include "analysis/history/stack_history.hpp"

#include <numeric>

namespace rv {
namespace {

bool is_idle_helper(const StackStay& stay) {
  return !stay.place.is_main_thread && stay.place.state == RunState::Sleeping;
}

// The time such that `most` stays remain, if each shorter one is drawn with a chance of its own
// time over this.
Nanos threshold_for(const std::vector<StackStay>& stays, std::size_t most) {
  std::vector<Nanos> times(stays.size());
  std::ranges::transform(stays, times.begin(), &StackStay::time);
  std::ranges::sort(times, std::greater());
  Nanos rest = std::reduce(times.begin(), times.end());
  auto places = static_cast<Nanos>(most);
  for (const Nanos time : times) {
    if (places == 1 || time <= rest / places) break;
    rest -= time;
    --places;
  }
  return (rest + places - 1) / places;
}

}  // namespace

// With a fixed seed, one recording always gives the same history.
// NOLINTNEXTLINE(bugprone-random-generator-seed)
StackHistory::StackHistory(const TimeGrid& grid, std::size_t most_stays)
    : slots_(grid.size()), most_per_slot_(std::max<std::size_t>(most_stays / grid.size(), 8)) {}

void StackHistory::add(std::size_t slot, const std::vector<StackStay>& stays) {
  std::vector<StackStay> all = slots_[slot];
  all.insert(all.end(), stays.begin(), stays.end());
  merge_equal_places(all);
  if (all.size() > most_per_slot_) {
    // One rank's time is brief beside that of a thousand, so they are thinned apart.
    const auto is_crowds = [&](const StackStay& stay) {
      return stay.place.group < groups.size() && groups[stay.place.group].is_crowd;
    };
    std::vector<StackStay> crowd;
    std::ranges::copy_if(all, std::back_inserter(crowd), is_crowds);
    std::erase_if(all, is_crowds);
    fit(crowd, std::max(most_per_slot_ / 2, most_per_slot_ - std::min(all.size(), most_per_slot_)));
    fit(all, most_per_slot_ - crowd.size());
    all.insert(all.end(), crowd.begin(), crowd.end());
    merge_equal_places(all);
  }
  slots_[slot].assign(all.begin(), all.end());
}

// Hundreds of sleeping threads must not crowd out the few that work.
void StackHistory::fit(std::vector<StackStay>& stays, std::size_t most) {
  if (stays.size() <= most) return;
  std::vector<StackStay> idle;
  std::ranges::copy_if(stays, std::back_inserter(idle), is_idle_helper);
  std::erase_if(stays, is_idle_helper);
  thin(idle, std::max<std::size_t>(most / 8, 1));
  thin(stays, most - idle.size());
  stays.insert(stays.end(), idle.begin(), idle.end());
}

void StackHistory::thin(std::vector<StackStay>& stays, std::size_t most) {
  if (stays.size() <= most) return;
  is_thinned_ = true;
  const Nanos threshold = threshold_for(stays, most);
  auto gathered = static_cast<Nanos>(random_() % threshold);
  for (StackStay& stay : stays) {
    if (stay.time >= threshold) continue;
    gathered += stay.time;
    stay.time = gathered >= threshold ? threshold : 0;
    gathered -= stay.time;
  }
  std::erase_if(stays, [](const StackStay& stay) { return stay.time == 0; });
}

void merge_equal_places(std::vector<StackStay>& stays) {
  std::ranges::sort(stays, {}, &StackStay::place);
  std::size_t kept = 0;
  for (const StackStay& stay : stays) {
    if (kept > 0 && stays[kept - 1].place == stay.place) {
      stays[kept - 1].time += stay.time;
    } else if (stay.time > 0) {
      stays[kept++] = stay;
    }
  }
  stays.resize(kept);
}

}  // namespace rv
