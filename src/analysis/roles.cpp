#include "analysis/roles.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <tuple>

#include "analysis/python_paths.hpp"

namespace rv {
namespace {

// A parent comes before its children.
using Family = std::map<SubjectId, const ProcessInfo*>;

Family family_in(const Rollup& rollup) {
  Family family;
  for (const auto& [id, one] : rollup.subjects) {
    if (const auto* process = one.subject.as<ProcessInfo>()) family[id] = process;
  }
  return family;
}

// PyTorch names its workers; the kernel keeps 15 bytes of the longer name that some releases use.
bool is_loader_worker(const ProcessInfo& process) {
  return process.name == "pt_data_worker" || process.name == "pt_multiprocess";
}

bool is_pool_worker(const Family& family, const ProcessInfo& process) {
  const auto parent = family.find(process.parent);
  return (parent != family.end() && parent->second->command == process.command) ||
         std::ranges::any_of(process.command, [](const std::string& word) {
           return word.starts_with("from multiprocessing") ||
                  word.find("compile_worker") != word.npos;
         });
}

// torch.multiprocessing.spawn passes the rank as an argument, and starts the ranks in order.
std::map<SubjectId, int> spawned_ranks(const Rollup& rollup, const Family& family) {
  const StackTable& table = rollup.profile.table();
  std::vector<bool> is_spawned(table.stack_count() + 1);
  for (StackId stack = 1; stack <= table.stack_count(); ++stack) {
    const Function& function = table.function(table.frame(stack).function);
    is_spawned[stack] = is_spawned[table.frame(stack).caller] ||
                        (function.name == "_wrap" &&
                         import_path(function.file) == "torch/multiprocessing/spawn.py");
  }
  if (std::ranges::count(is_spawned, true) == 0) return {};
  std::set<SubjectId> spawned;
  for (const auto& [state, weight] : rollup.profile.entries()) {
    const SubjectRollup* found = is_spawned[state.stack] ? rollup.find(state.thread) : nullptr;
    const auto* thread = found == nullptr ? nullptr : found->subject.as<ThreadInfo>();
    if (thread != nullptr && family.contains(thread->process)) spawned.insert(thread->process);
  }
  std::vector<std::vector<SubjectId>> launches;
  Nanos ended = 0;
  for (const SubjectId id : spawned) {
    if (spawned.contains(family.at(id)->parent)) continue;
    const Subject& subject = rollup.find(id)->subject;
    if (launches.empty() || (ended <= subject.began && launches.back().size() > 1))
      launches.emplace_back();
    launches.back().push_back(id);
    ended = std::max(ended, subject.ended.value_or(kForever));
  }
  std::map<SubjectId, int> ranks;
  for (const std::vector<SubjectId>& launch : launches) {
    // Under Slurm, a task for each node spawns that node's share of the ranks.
    const std::int64_t first = family.at(launch.front())->rank.value_or(0) * std::ssize(launch);
    for (std::int64_t i = 0; i < std::ssize(launch); ++i)
      ranks[launch[i]] = static_cast<int>(first + i);
  }
  return ranks;
}

std::map<SubjectId, int> numbered_ranks(const Family& family) {
  RankSource innermost = RankSource::Local;
  for (const auto& [id, process] : family) innermost = std::max(innermost, process->rank_source);
  std::map<SubjectId, int> ranks;
  for (const auto& [id, process] : family) {
    if (process->rank && process->rank_source == innermost) ranks[id] = *process->rank;
  }
  // Under Lightning, the process that starts the others goes on as rank 0.
  if (innermost == RankSource::Local && !ranks.empty() && ranks.begin()->second == 1) {
    const SubjectId parent = family.at(ranks.begin()->first)->parent;
    if (family.contains(parent)) ranks.emplace(parent, 0);
  }
  return ranks;
}

std::map<SubjectId, int> ranks_of(const Rollup& rollup, const Family& family) {
  const auto is_numbered_within = [](const auto& one) {
    return one.second->rank_source > RankSource::Slurm;
  };
  std::map<SubjectId, int> ranks;
  if (std::ranges::none_of(family, is_numbered_within)) ranks = spawned_ranks(rollup, family);
  if (ranks.empty()) ranks = numbered_ranks(family);
  for (const auto& [id, process] : family) {
    if (const auto parent = ranks.find(process->parent); parent != ranks.end())
      ranks.emplace(id, parent->second);
  }
  return ranks;
}

}  // namespace

std::string_view name_of(Role role) {
  constexpr std::array kNames{"launcher", "trainer", "loader worker"};
  return kNames.at(static_cast<std::size_t>(role));
}

std::map<SubjectId, int> find_ranks(const Rollup& rollup) {
  return ranks_of(rollup, family_in(rollup));
}

std::map<SubjectId, Role> find_roles(const Rollup& rollup) {
  const Family family = family_in(rollup);
  std::map<SubjectId, Role> roles;
  for (const auto& [id, process] : family) {
    if (!is_loader_worker(*process)) continue;
    roles[id] = Role::LoaderWorker;
    if (family.contains(process->parent)) roles.try_emplace(process->parent, Role::Trainer);
  }
  std::set<SubjectId> pythons;
  for (const auto& [id, one] : rollup.subjects) {
    if (const auto* thread = one.subject.as<ThreadInfo>()) pythons.insert(thread->process);
  }

  // What the launcher starts for a rank may be a shell or another wrapper around its trainer.
  using Claim = std::tuple<bool, bool, double>;
  std::map<SubjectId, SubjectId> heads;
  std::map<SubjectId, std::pair<Claim, SubjectId>> trainers;  // By head.
  const std::map<SubjectId, int> ranks = ranks_of(rollup, family);
  for (const auto& [id, rank] : ranks) {
    const ProcessInfo& process = *family.at(id);
    const auto above = ranks.find(process.parent);
    const bool is_head = above == ranks.end() || above->second != rank;
    const SubjectId head = heads[id] = is_head ? id : heads[process.parent];
    if (above == ranks.end() && family.contains(process.parent))
      roles.try_emplace(process.parent, Role::Launcher);
    if (is_loader_worker(process) || (!is_head && is_pool_worker(family, process))) continue;
    const Claim claim{roles.contains(id), pythons.contains(id),
                      rollup.find(id)->last(Metric::CpuTime).value_or(0)};
    const auto [best, is_first] = trainers.try_emplace(head, claim, id);
    if (claim > best->second.first) best->second = {claim, id};
  }
  for (const auto& [head, best] : trainers) roles[best.second] = Role::Trainer;
  return roles;
}

}  // namespace rv
