#include "analysis/history/stack_history.hpp"

#include <bit>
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

// Adds up entries that have the same key. It does not sort, which would take most of the time for a
// thousand ranks.
void add_up(std::vector<StackEntry>& entries) {
  constexpr std::uint32_t kFree = UINT32_MAX;
  std::vector<std::uint32_t> places(std::bit_ceil(2 * entries.size()), kFree);
  std::uint32_t kept = 0;
  for (const StackEntry& entry : entries) {
    const StackKey& key = entry.key;
    const std::uint64_t thread =
        key.group << 4 | (key.is_main_thread ? 8 : 0) | static_cast<std::uint32_t>(key.state);
    std::size_t at = (thread << 32 | key.stack) * 0x9E3779B97F4A7C15ULL >> 32;
    while (places[at &= places.size() - 1] != kFree && entries[places[at]].key != key) ++at;
    if (places[at] != kFree) {
      entries[places[at]].time += entry.time;
    } else if (entry.time > 0) {
      entries[places[at] = kept++] = entry;
    }
  }
  entries.resize(kept);
}

}  // namespace

// With a fixed seed, one recording always gives the same history.
// NOLINTNEXTLINE(bugprone-random-generator-seed)
StackHistory::StackHistory(const TimeGrid& grid, std::size_t most_entries)
    : slots_(grid.size()), most_per_slot_(std::max<std::size_t>(most_entries / grid.size(), 8)) {}

void StackHistory::add(std::size_t slot, const std::vector<StackEntry>& entries) {
  std::vector<StackEntry>& all = slots_[slot];
  all.insert(all.end(), entries.begin(), entries.end());
  if (all.size() <= 2 * most_per_slot_) return;
  shrink(all);
  if (all.capacity() > 4 * most_per_slot_) all.shrink_to_fit();
}

void StackHistory::add(const StackHistory& other) {
  is_thinned_ |= other.is_thinned_;
  std::vector<std::uint32_t> numbers;
  numbers.reserve(other.groups.size());
  for (const ProcessGroup& group : other.groups) numbers.push_back(number_of(group));
  StackCopier copier;
  std::vector<StackId> stacks(other.table.stack_count() + 1, kEmptyStack);
  for (StackId id = 1; id < stacks.size(); ++id) stacks[id] = copier.copy(other.table, id, table);
  std::vector<StackEntry> entries;
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    entries = other.slots_[slot];
    for (StackEntry& entry : entries) {
      entry.key.group = numbers[entry.key.group];
      entry.key.stack = stacks[entry.key.stack];
    }
    add(slot, entries);
  }
}

void StackHistory::finish() {
  for (std::vector<StackEntry>& slot : slots_) {
    shrink(slot);
    merge_equal_keys(slot);
  }
}

std::uint32_t StackHistory::number_of(ProcessGroup group) {
  constexpr std::size_t kMostGroups = 1000;
  if (groups.size() >= kMostGroups && !group_numbers_.contains(group)) {
    group = {.host = group.host,
             .name = "others",
             .role = group.role,
             .is_pooled = group.is_pooled,
             .is_in_budget = group.is_in_budget};
  }
  const auto [found, is_new] = group_numbers_.try_emplace(group, groups.size());
  if (is_new) groups.push_back(group);
  return found->second;
}

void StackHistory::shrink(std::vector<StackEntry>& slot) {
  add_up(slot);
  if (slot.size() <= most_per_slot_) return;
  // Thinning then gives a stack's time to a similar one.
  std::ranges::sort(slot, {}, &StackEntry::key);
  // One rank's time is brief beside that of a thousand, so they are thinned separately.
  std::vector<StackEntry> pooled = extract_if(slot, [&](const StackEntry& entry) {
    return entry.key.group < groups.size() && groups[entry.key.group].is_pooled;
  });
  fit(pooled, std::max(most_per_slot_ / 2, most_per_slot_ - std::min(slot.size(), most_per_slot_)));
  fit(slot, most_per_slot_ - pooled.size());
  slot.insert(slot.end(), pooled.begin(), pooled.end());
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
  add_up(entries);
  std::ranges::sort(entries, {}, &StackEntry::key);
}

}  // namespace rv
