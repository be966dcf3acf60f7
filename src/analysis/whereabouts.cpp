#include "analysis/whereabouts.hpp"

#include <algorithm>
#include <map>

#include "analysis/findings/stack_patterns.hpp"
#include "analysis/user_code.hpp"
#include "model/format.hpp"

namespace rv {
namespace {

// Where ranks wait, those that do not are why. Otherwise the few stand out from the many.
void mark_odd_places(std::vector<Whereabouts>& places, std::size_t ranks) {
  std::size_t waiting = 0;
  for (const Whereabouts& place : places) waiting += place.awaits_ranks ? place.ranks.size() : 0;
  const std::size_t largest = places.front().ranks.size();
  for (Whereabouts& place : places) {
    const bool is_awaited = !place.awaits_ranks && 2 * waiting >= ranks;
    const bool is_rare = 4 * largest >= 3 * ranks && &place != &places.front();
    place.is_odd = is_awaited || (is_rare && (!place.awaits_ranks || waiting == ranks));
  }
  std::ranges::stable_sort(places, {}, &Whereabouts::is_odd);
}

}  // namespace

std::vector<Whereabouts> group_ranks(const StackTable& table,
                                     const std::vector<RankStack>& stacks) {
  if (stacks.size() < 2) return {};
  const UserCode code(table);
  std::vector<Whereabouts> places;
  std::map<std::tuple<FunctionId, int, bool>, std::size_t> positions;
  for (const auto& [rank, host, stack] : stacks) {
    const StackId caller = code.responsible(stack);
    const Frame& frame = table.frame(caller);
    const Function& function = table.function(frame.function);
    const bool waits = findings::awaits_ranks(table, stack);
    const std::string call = code.call_below(caller, stack);
    const auto [at, is_new] =
        positions.try_emplace({frame.function, frame.line, waits}, places.size());
    if (is_new) {
      const std::string file = function.file.substr(function.file.rfind('/') + 1);
      places.push_back({.site = format("{} {}:{}", function.name, file, frame.line),
                        .call = call,
                        .awaits_ranks = waits});
    }
    Whereabouts& place = places[at->second];
    if (place.call != call) place.call.clear();
    place.ranks.push_back(rank);
    if (std::ranges::count(place.hosts, host) == 0) place.hosts.push_back(host);
  }
  for (Whereabouts& place : places) std::ranges::sort(place.ranks);
  std::ranges::stable_sort(places, std::greater(),
                           [](const Whereabouts& one) { return one.ranks.size(); });
  mark_odd_places(places, stacks.size());
  return places;
}

}  // namespace rv
