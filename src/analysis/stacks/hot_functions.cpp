#include "analysis/stacks/hot_functions.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace rv {
namespace {

constexpr std::size_t kMostFunctions = 20;
constexpr std::size_t kMostCalls = 10;

// Launchers are listed with the processes that have no role.
std::optional<Role> listed_role(const ThreadIdentity& thread) {
  return thread.role == Role::Launcher ? std::nullopt : thread.role;
}

template <class Item>
void keep_longest(std::vector<Item>& items, std::size_t most) {
  std::ranges::stable_sort(items, std::greater(), [](const Item& one) { return one.spent.time; });
  if (items.size() > most) items.resize(most);
}

struct FunctionTotals {
  bool is_user_code = false;
  std::map<std::pair<int, std::string>, StackTime> calls;  // By line and name.

  HotFunction finish(const Function& function) const {
    HotFunction hot{function, is_user_code};
    std::map<int, Nanos> lines;
    for (const auto& [line_and_name, spent] : calls) {
      hot.spent += spent;
      hot.calls.push_back({line_and_name.second, line_and_name.first, spent});
      lines[line_and_name.first] += spent.time;
    }
    hot.line = std::ranges::max_element(lines, {}, [](auto line) { return line.second; })->first;
    keep_longest(hot.calls, kMostCalls);
    return hot;
  }
};

RoleProfile profile_role(const RunProfile& profile, const UserCode& code,
                         std::optional<Role> role) {
  std::map<StackId, StackTime> counted;
  std::set<std::pair<std::string_view, int>> processes;
  for (const auto& [thread, stacks] : profile.threads) {
    if (listed_role(thread) != role) continue;
    for (auto [stack, spent] : stacks) {
      if (!sleep_counts(thread, stack, code)) spent.time = spent.awake();
      if (spent.time == 0) continue;
      counted[stack] += spent;
      processes.emplace(thread.host, thread.pid);
    }
  }
  RoleProfile result{role, static_cast<int>(processes.size())};
  std::map<FunctionId, FunctionTotals> functions;
  for (const auto& [stack, spent] : counted) {
    const StackId caller = code.responsible(stack);
    const Frame& frame = profile.table.frame(caller);
    FunctionTotals& totals = functions[frame.function];
    totals.is_user_code |= code.innermost(stack) != kEmptyStack;
    totals.calls[{frame.line, code.call_below(caller, stack)}] += spent;
    result.spent += spent;
  }
  for (const auto& [id, totals] : functions)
    result.functions.push_back(totals.finish(profile.table.function(id)));
  keep_longest(result.functions, kMostFunctions);
  return result;
}

}  // namespace

bool sleep_counts(const ThreadIdentity& thread, StackId stack, const UserCode& code) {
  return thread.is_main() && (listed_role(thread) || code.innermost(stack) != kEmptyStack);
}

double RoleProfile::share_of(Nanos time) const {
  return static_cast<double>(time) / static_cast<double>(spent.time);
}

void StackSummarizer::add(const std::string& host, const Rollup& rollup) {
  profile_.add(host, rollup, {});
  rounds_ += rollup.profile.rounds();
  for (const auto& [state, weight] : rollup.profile.entries()) {
    if (state.run_state == RunState::Sleeping) continue;
    awake_samples_ += weight.samples;
    if (state.shortened) shortened_samples_ += weight.samples;
  }
}

StackSummary StackSummarizer::finish() const {
  constexpr std::array<std::optional<Role>, 3> kRoles{Role::Trainer, Role::LoaderWorker, {}};
  StackSummary summary;
  const UserCode code(profile_.table);
  for (const std::optional<Role> role : kRoles) {
    RoleProfile one = profile_role(profile_, code, role);
    if (one.spent.time > 0) summary.roles.push_back(std::move(one));
  }
  if (rounds_.time > 0) {
    summary.rate_hz = static_cast<double>(rounds_.samples) / to_seconds(rounds_.time);
    summary.shortened_share = static_cast<double>(shortened_samples_) /
                              static_cast<double>(std::max<std::int64_t>(awake_samples_, 1));
  }
  return summary;
}

}  // namespace rv
