#include "analysis/history/stack_history.hpp"

#include <numeric>

namespace rv {
namespace {

template <class Predicate>
std::vector<StackEntry> extract_if(std::vector<StackEntry>& entries, Predicate is_extracted) {
  std::vector<StackEntry> extracted;
  std::ranges::copy_if(entries, std::back_inserter(extracted), is_extracted);
  std::erase_if(entries, is_extracted);
  return extracted;
}

// Returns the threshold at which `most` entries remain, if each shorter entry is kept with the
// probability time / threshold.
Nanos threshold_for(const std::vector<StackEntry>& entries, std::size_t most) {
  std::vector<Nanos> times(entries.size());
  std::ranges::transform(entries, times.begin(), &StackEntry::time);
  std::ranges::sort(times, std::greater());
  Nanos rest = std::reduce(times.begin(), times.end());
  auto room = static_cast<Nanos>(most);
  for (const Nanos time : times) {
    if (room == 1 || time <= rest / room) break;
    rest -= time;
    --room;
  }
  return (rest + room - 1) / room;
}

}  // namespace

// With a fixed seed, one recording always gives the same history.
// NOLINTNEXTLINE(bugprone-random-generator-seed)
StackHistory::StackHistory(const TimeGrid& grid, std::size_t most_entries)
    : slots_(grid.size()), most_per_slot_(std::max<std::size_t>(most_entries / grid.size(), 8)) {}

void StackHistory::add(std::size_t slot, const std::vector<StackEntry>& entries) {
  std::vector<StackEntry> all = slots_[slot];
  all.insert(all.end(), entries.begin(), entries.end());
  merge_equal_keys(all);
  if (all.size() > most_per_slot_) {
    // One rank's time is brief beside that of a thousand, so they are thinned separately.
    std::vector<StackEntry> pooled = extract_if(all, [&](const StackEntry& entry) {
      return entry.key.group < groups.size() && groups[entry.key.group].is_pooled;
    });
    fit(pooled,
        std::max(most_per_slot_ / 2, most_per_slot_ - std::min(all.size(), most_per_slot_)));
    fit(all, most_per_slot_ - pooled.size());
    all.insert(all.end(), pooled.begin(), pooled.end());
    merge_equal_keys(all);
  }
  slots_[slot].assign(all.begin(), all.end());
}

// Hundreds of sleeping threads must not crowd out the few that work.
void StackHistory::fit(std::vector<StackEntry>& entries, std::size_t most) {
  if (entries.size() <= most) return;
  std::vector<StackEntry> idle = extract_if(entries, [](const StackEntry& entry) {
    return !entry.key.is_main_thread && entry.key.state == RunState::Sleeping;
  });
  thin(idle, std::max<std::size_t>(most / 8, 1));
  thin(entries, most - idle.size());
  entries.insert(entries.end(), idle.begin(), idle.end());
}

void StackHistory::thin(std::vector<StackEntry>& entries, std::size_t most) {
  if (entries.size() <= most) return;
  is_thinned_ = true;
  const Nanos threshold = threshold_for(entries, most);
  auto gathered = static_cast<Nanos>(random_() % threshold);
  for (StackEntry& entry : entries) {
    if (entry.time >= threshold) continue;
    gathered += entry.time;
    entry.time = gathered >= threshold ? threshold : 0;
    gathered -= entry.time;
  }
  std::erase_if(entries, [](const StackEntry& entry) { return entry.time == 0; });
}

void merge_equal_keys(std::vector<StackEntry>& entries) {
  std::ranges::sort(entries, {}, &StackEntry::key);
  std::size_t kept = 0;
  for (const StackEntry& entry : entries) {
    if (kept > 0 && entries[kept - 1].key == entry.key) {
      entries[kept - 1].time += entry.time;
    } else if (entry.time > 0) {
      entries[kept++] = entry;
    }
  }
  entries.resize(kept);
}

}  // namespace rv
