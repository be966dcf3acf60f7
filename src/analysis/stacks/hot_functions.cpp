#include "analysis/stacks/hot_functions.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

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
  const Function* function = nullptr;
  bool is_user_code = false;
  std::map<std::pair<int, std::string>, StackTime> calls;  // By line and name.

  HotFunction finish() const {
    HotFunction hot{*function, is_user_code};
    for (const auto& [line_and_name, spent] : calls) {
      hot.spent += spent;
      hot.calls.push_back({line_and_name.second, line_and_name.first, spent});
      hot.lines[line_and_name.first] += spent.time;
    }
    hot.line = std::ranges::max_element(hot.lines, {}, [](auto one) { return one.second; })->first;
    keep_longest(hot.calls, kMostCalls);
    return hot;
  }
};

class RoleProfiler {
 public:
  // `place` is the stack up to the line that the time goes to. Without it, that is the user's.
  void add(const ThreadIdentity& thread, StackId stack, const StackTime& spent, Nanos at_work,
           StackId place = kEmptyStack) {
    if (spent.time == 0) return;
    stacks_[std::bit_cast<std::uint64_t>(StackAndPlace{stack, place})] += spent;
    at_work_ += at_work;
    if (std::exchange(last_thread_, &thread) == &thread) return;
    processes_.emplace(thread.host, thread.pid);
    ++threads_;
  }

  RoleProfile finish(const StackTable& table, const UserCode& code,
                     std::optional<Role> role = {}) const {
    RoleProfile result{role, static_cast<int>(processes_.size()), threads_, {}, at_work_};
    std::map<std::tuple<std::string_view, std::string_view, int>, FunctionTotals> functions;
    for (const auto& [key, spent] : stacks_) {
      const auto [stack, given] = std::bit_cast<StackAndPlace>(key);
      const StackId place = given == kEmptyStack ? code.responsible(stack) : given;
      const Function& function = table.function_at(place);
      // A notebook compiles each statement of a cell as a module of its own.
      const int first_line = function.name == "<module>" ? 0 : function.first_line;
      FunctionTotals& totals = functions[{function.file, function.name, first_line}];
      if (totals.function == nullptr || function.first_line > totals.function->first_line)
        totals.function = &function;
      totals.is_user_code |= code.innermost(stack) != kEmptyStack;
      totals.calls[{table.frame(place).line, code.call_below(place, stack)}] += spent;
      result.spent += spent;
    }
    for (const auto& [key, totals] : functions) result.functions.push_back(totals.finish());
    keep_longest(result.functions, kMostFunctions);
    return result;
  }

 private:
  using StackAndPlace = std::array<StackId, 2>;

  std::unordered_map<std::uint64_t, StackTime> stacks_;
  std::set<std::pair<std::string_view, int>> processes_;
  const ThreadIdentity* last_thread_ = nullptr;
  int threads_ = 0;
  Nanos at_work_ = 0;
};

using ProfilersByRole = std::map<std::optional<Role>, RoleProfiler>;

std::vector<RoleProfile> finish_roles(const ProfilersByRole& profilers, const StackTable& table,
                                      const UserCode& code) {
  constexpr std::array<std::optional<Role>, 3> kRoles{Role::Trainer, Role::LoaderWorker, {}};
  std::vector<RoleProfile> roles;
  for (const std::optional<Role> role : kRoles) {
    const auto found = profilers.find(role);
    if (found == profilers.end()) continue;
    RoleProfile one = found->second.finish(table, code, role);
    if (one.spent.time > 0) roles.push_back(std::move(one));
  }
  return roles;
}

}  // namespace

double RoleProfile::share_of(Nanos time) const {
  return static_cast<double>(time) / static_cast<double>(spent.time);
}

void StackSummarizer::add(const std::string& host, const Rollup& rollup,
                          const std::set<int>& pids_in_budget) {
  profile_.add(host, rollup, {});
  for (std::size_t i = is_in_budget_.size(); i < profile_.threads.size(); ++i)
    is_in_budget_.push_back(pids_in_budget.contains(profile_.threads[i].thread.pid));
  rounds_ += rollup.profile.rounds();
  for (const auto& [state, weight] : rollup.profile.entries()) {
    if (state.run_state == RunState::Sleeping) continue;
    awake_samples_ += weight.samples;
    if (state.shortened) shortened_samples_ += weight.samples;
  }
}

StackSummary StackSummarizer::finish(const ProgramTraits& traits) const {
  const StackTable& table = profile_.table;
  const UserCode code(table);
  StackSummary summary{.worker_functions = find_worker_functions(profile_, code)};
  const WorkingThreads working(table, code, summary.worker_functions);
  const TimeClassifier classifier(table, code, traits);
  ProfilersByRole roles;
  ProfilersByRole other_processes;
  RoleProfiler main_threads;
  RoleProfiler other_threads;
  std::map<TimeUse, RoleProfiler> activities;
  std::optional<Role> main_role;
  for (std::size_t i = 0; i < profile_.threads.size(); ++i) {
    const ThreadIdentity& thread = profile_.threads[i].thread;
    const std::optional<Role> role = listed_role(thread);
    for (const auto& one : profile_.threads[i].stacks) {
      const StackId stack = one.first;
      StackTime counted = one.second;
      if (!working.sleep_counts(thread, stack)) counted.time = counted.awake();
      const bool slept_with_task = counted.time > counted.awake() && working.has_task(stack);
      const Nanos at_work = slept_with_task ? counted.time : counted.awake();
      roles[role].add(thread, stack, counted, at_work);
      if (!is_in_budget_[i]) {
        other_processes[role].add(thread, stack, counted, at_work);
      } else if (!thread.is_main()) {
        other_threads.add(thread, stack, counted, at_work);
      } else {
        main_role = role;
        main_threads.add(thread, stack, one.second, at_work);
        classifier.split(stack, one.second, [&](const Classified& what, const StackTime& spent) {
          activities[what.use].add(thread, stack, spent, spent.awake(), what.place);
        });
      }
    }
  }
  summary.roles = finish_roles(roles, table, code);
  summary.other_processes = finish_roles(other_processes, table, code);
  summary.main_threads = main_threads.finish(table, code, main_role);
  summary.other_threads = other_threads.finish(table, code);
  for (const auto& [use, profiler] : activities)
    summary.activities[use] = profiler.finish(table, code);
  if (rounds_.time > 0) {
    summary.rate_hz = static_cast<double>(rounds_.samples) / to_seconds(rounds_.time);
    summary.shortened_share = static_cast<double>(shortened_samples_) /
                              static_cast<double>(std::max<std::int64_t>(awake_samples_, 1));
  }
  return summary;
}

}  // namespace rv
