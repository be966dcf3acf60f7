#include "analysis/thinning.hpp"

#include <algorithm>

namespace rv {
namespace {

// About 3 MiB.
constexpr std::size_t kLargestTable = 50'000;

// In frames, four of which take the memory of a function.
std::size_t size_of(const StackTable& table) {
  return table.stack_count() + 4 * table.function_count();
}

// By the time in each stack and below it, so a caller comes before its callees.
std::vector<StackId> longest_first(const StackTable& table, const Profile::Entries& entries) {
  std::vector<double> times(table.stack_count() + 1);
  for (const auto& [state, weight] : entries) times[state.stack] += std::max<Nanos>(weight.time, 0);
  std::vector<StackId> order;
  for (StackId id = table.stack_count(); id != kEmptyStack; --id) {
    times[table.frame(id).caller] += times[id];
    if (times[id] > 0) order.push_back(id);
  }
  std::ranges::sort(order, {}, [&](StackId id) { return std::pair(-times[id], id); });
  return order;
}

}  // namespace

bool is_overgrown(const StackTable& table) {
  return size_of(table) > kLargestTable;
}

void thin_out(Profile& profile) {
  const StackTable& table = profile.table();
  if (!is_overgrown(table)) return;
  Profile::Entries entries = profile.entries();
  StackTable kept;
  StackCopier copier;
  std::vector<StackId> heirs(table.stack_count() + 1, kEmptyStack);
  for (const StackId id : longest_first(table, entries)) {
    if (size_of(kept) >= kLargestTable / 2) break;
    heirs[id] = copier.copy(table, id, kept);
  }
  heirs[kEmptyStack] = kept.push(kEmptyStack, kept.intern({.name = "(rare calls)"}), 0);
  for (StackId id = 1; id < heirs.size(); ++id) {
    if (heirs[id] == kEmptyStack) heirs[id] = heirs[table.frame(id).caller];
  }

  for (auto& [state, weight] : entries) state.stack = heirs[state.stack];
  Profile thinned;
  thinned.merge({std::move(kept), std::move(entries), profile.rounds()});
  profile = std::move(thinned);
}

}  // namespace rv
