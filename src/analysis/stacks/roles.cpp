#include "analysis/stacks/roles.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "analysis/stacks/library_functions.hpp"
#include "model/loader_workers.hpp"

namespace rv {
namespace {

// A parent comes before its children.
using Processes = std::map<SubjectId, const ProcessInfo*>;

bool is_pool_worker(const Processes& processes, const ProcessInfo& process) {
  const auto parent = processes.find(process.parent);
  return (parent != processes.end() && parent->second->command == process.command) ||
         std::ranges::any_of(process.command, [](const std::string& word) {
           return word.starts_with("from multiprocessing") ||
                  word.find("compile_worker") != word.npos;
         });
}

// Returns the processes whose main threads were seen inside the activity.
std::set<SubjectId> seen_in(const Rollup& rollup, const Processes& processes, Activity activity) {
  const StackTable& table = rollup.profile.table();
  std::vector<bool> is_inside(table.stack_count() + 1);
  for (StackId stack = 1; stack <= table.stack_count(); ++stack) {
    is_inside[stack] = is_inside[table.frame(stack).caller] || means(table, stack, activity);
  }
  if (std::ranges::count(is_inside, true) == 0) return {};
  std::set<SubjectId> seen;
  for (const auto& [state, weight] : rollup.profile.entries()) {
    const auto* thread =
        is_inside[state.stack] ? rollup.info_of<ThreadInfo>(state.thread) : nullptr;
    const auto process = thread == nullptr ? processes.end() : processes.find(thread->process);
    if (process != processes.end() && process->second->pid == thread->tid)
      seen.insert(process->first);
  }
  return seen;
}

// Children of `multiprocessing` that keep meeting at a barrier work as ranks do. The last to
// arrive hardly waits, so all children of that parent count.
std::set<SubjectId> sharing_a_barrier(const Rollup& rollup, const Processes& processes) {
  const std::set<SubjectId> waiting = seen_in(rollup, processes, Activity::AtBarrier);
  if (waiting.empty()) return {};
  std::set<SubjectId> children = seen_in(rollup, processes, Activity::StartingChild);
  if (!children.contains(*waiting.rbegin())) return {};
  const SubjectId parent = processes.at(*waiting.rbegin())->parent;
  std::erase_if(children, [&](SubjectId id) {
    return processes.at(id)->parent != parent || is_loader_worker(*processes.at(id));
  });
  return children.size() < 2 ? std::set<SubjectId>() : children;
}

// torch.multiprocessing.spawn passes the rank as an argument, and starts the ranks in order.
std::map<SubjectId, int> spawned_ranks(const Rollup& rollup, const Processes& processes) {
  std::set<SubjectId> spawned = seen_in(rollup, processes, Activity::SpawnedRank);
  if (spawned.empty() &&
      std::ranges::none_of(processes, [](const auto& one) { return one.second->rank.has_value(); }))
    spawned = sharing_a_barrier(rollup, processes);
  std::vector<std::vector<SubjectId>> launches;
  Nanos ended = 0;
  for (const SubjectId id : spawned) {
    if (spawned.contains(processes.at(id)->parent)) continue;
    const Subject& subject = rollup.find(id)->subject;
    if (launches.empty() || (ended <= subject.began && launches.back().size() > 1))
      launches.emplace_back();
    launches.back().push_back(id);
    ended = std::max(ended, subject.ended.value_or(kForever));
  }
  std::map<SubjectId, int> ranks;
  for (const std::vector<SubjectId>& launch : launches) {
    // Under Slurm, a task for each node spawns that node's share of the ranks.
    const std::int64_t first = processes.at(launch.front())->rank.value_or(0) * std::ssize(launch);
    for (std::int64_t i = 0; i < std::ssize(launch); ++i)
      ranks[launch[i]] = static_cast<int>(first + i);
  }
  return ranks;
}

// Takes the numbers from the innermost launcher's environment variables.
std::map<SubjectId, int> environment_ranks(const Processes& processes) {
  RankSource innermost = RankSource::Local;
  for (const auto& [id, process] : processes) innermost = std::max(innermost, process->rank_source);
  std::map<SubjectId, int> ranks;
  for (const auto& [id, process] : processes) {
    if (process->rank && process->rank_source == innermost) ranks[id] = *process->rank;
  }
  // Under Lightning, the process that starts the others goes on as rank 0.
  if (innermost == RankSource::Local && !ranks.empty() && ranks.begin()->second == 1) {
    const SubjectId parent = processes.at(ranks.begin()->first)->parent;
    if (processes.contains(parent)) ranks.emplace(parent, 0);
  }
  return ranks;
}

std::map<SubjectId, int> ranks_of(const Rollup& rollup, const Processes& processes) {
  const auto has_inner_launcher = [](const auto& one) {
    return one.second->rank_source > RankSource::Slurm;
  };
  std::map<SubjectId, int> ranks;
  if (std::ranges::none_of(processes, has_inner_launcher)) ranks = spawned_ranks(rollup, processes);
  if (ranks.empty()) ranks = environment_ranks(processes);
  for (const auto& [id, process] : processes) {
    if (const auto parent = ranks.find(process->parent); parent != ranks.end())
      ranks.emplace(id, parent->second);
  }
  return ranks;
}

}  // namespace

bool is_loader_worker(const ProcessInfo& process) {
  return names_loader_worker(process.name);
}

std::string_view name_of(Role role) {
  constexpr std::array kNames{"launcher", "trainer", "loader worker"};
  return kNames.at(static_cast<std::size_t>(role));
}

std::set<SubjectId> processes_at_training(const Rollup& rollup) {
  std::set<SubjectId> found;
  for (const auto& [id, one] : rollup.subjects) {
    if (const auto* stepper = one.subject.as<StepperInfo>()) found.insert(stepper->process);
    if (const auto* holder = one.subject.as<GpuProcessInfo>()) found.insert(holder->process);
  }
  return found;
}

std::map<SubjectId, RoleAndRank> find_roles(const Rollup& rollup) {
  Processes processes;
  std::map<SubjectId, RoleAndRank> found;
  std::set<SubjectId> python_processes;
  for (const auto& [id, one] : rollup.subjects) {
    if (const auto* thread = one.subject.as<ThreadInfo>()) python_processes.insert(thread->process);
    if (const auto* process = one.subject.as<ProcessInfo>()) processes[id] = process;
  }
  const auto set_parents_role = [&](const ProcessInfo& process, Role role) {
    if (processes.contains(process.parent) && !found[process.parent].role)
      found[process.parent].role = role;
  };
  for (const auto& [id, process] : processes) {
    RoleAndRank& own = found[id];
    if (!is_loader_worker(*process)) continue;
    own.role = Role::LoaderWorker;
    set_parents_role(*process, Role::Trainer);
  }

  // What the launcher starts for a rank may be a shell or another wrapper around its trainer.
  // So among that root and its descendants, the trainer is the one with the best score: whether it
  // has loader workers, then whether it trains, then whether it runs Python, then its CPU time.
  using Score = std::tuple<bool, bool, bool, double>;
  const std::set<SubjectId> training = processes_at_training(rollup);
  std::map<SubjectId, SubjectId> roots;
  std::map<SubjectId, std::pair<Score, SubjectId>> trainers;  // By root.
  const std::map<SubjectId, int> ranks = ranks_of(rollup, processes);
  for (const auto& [id, rank] : ranks) {
    const ProcessInfo& process = *processes.at(id);
    const auto parent_rank = ranks.find(process.parent);
    const bool is_root = parent_rank == ranks.end() || parent_rank->second != rank;
    const SubjectId root = roots[id] = is_root ? id : roots[process.parent];
    found[id].rank = rank;
    if (parent_rank == ranks.end()) set_parents_role(process, Role::Launcher);
    if (is_loader_worker(process) || (!is_root && is_pool_worker(processes, process))) continue;
    const Score score{found[id].role.has_value(), training.contains(id),
                      python_processes.contains(id),
                      rollup.find(id)->last(Metric::CpuTime).value_or(0)};
    const auto [best, is_first] = trainers.try_emplace(root, score, id);
    if (score > best->second.first) best->second = {score, id};
  }
  for (const auto& [root, best] : trainers) found[best.second].role = Role::Trainer;
  return found;
}

}  // namespace rv
