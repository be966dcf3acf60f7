#include "analysis/pruning.hpp"

#include <algorithm>
#include <set>
#include <string>

namespace rv {
namespace {

constexpr std::size_t kKeptForEachReason = 200;

const ProcessInfo* process_in(const Rollup& rollup, SubjectId id) {
  const SubjectRollup* found = rollup.find(id);
  return found == nullptr ? nullptr : found->subject.as<ProcessInfo>();
}

std::set<SubjectId> notable_processes(const Rollup& rollup) {
  std::set<SubjectId> kept;
  std::vector<const SubjectRollup*> ended;
  for (const auto& [id, one] : rollup.subjects) {
    if (const auto* share = one.subject.as<GpuProcessInfo>()) kept.insert(share->process);
    const auto* process = one.subject.as<ProcessInfo>();
    if (process == nullptr) continue;
    if (process->is_root || !one.subject.ended) kept.insert(id);
    if (one.subject.ended) ended.push_back(&one);
  }
  using Reason = double (*)(const SubjectRollup*);
  for (const Reason reason : std::initializer_list<Reason>{
           [](const SubjectRollup* one) { return one->growth(Metric::CpuTime).value_or(0); },
           [](const SubjectRollup* one) { return one->max(Metric::PeakRssBytes).value_or(0); },
           [](const SubjectRollup* one) { return static_cast<double>(*one->subject.ended); }}) {
    const std::size_t count = std::min(ended.size(), kKeptForEachReason);
    std::ranges::stable_sort(ended, std::greater(), reason);
    for (std::size_t i = 0; i < count; ++i) kept.insert(ended[i]->subject.id);
  }
  return kept;
}

// Only the one with the most steps is shown.
void drop_ended_steppers(Rollup& rollup) {
  const auto steps_of = [](const auto& one) {
    const bool is_stepper = one.second.subject.scope() == Scope::Stepper;
    return is_stepper ? one.second.growth(Metric::Steps).value_or(0) : -1;
  };
  const SubjectId longest = std::ranges::max_element(rollup.subjects, {}, steps_of)->first;
  std::erase_if(rollup.subjects, [&](const auto& one) {
    return one.second.subject.ended && steps_of(one) >= 0 && one.first != longest;
  });
}

}  // namespace

Pruned prune(Rollup& rollup) {
  if (rollup.subjects.empty()) return {};
  drop_ended_steppers(rollup);
  std::set<SubjectId> kept = notable_processes(rollup);
  Pruned pruned;
  std::map<std::pair<std::string, bool>, SubjectId>
      heirs;  // By process name and being its main thread.
  for (const auto& [id, one] : rollup.subjects) {
    const auto* thread = one.subject.as<ThreadInfo>();
    const ProcessInfo* process = thread == nullptr ? nullptr : process_in(rollup, thread->process);
    if (process == nullptr || !one.subject.ended) continue;
    const bool is_main = thread->tid == process->pid;
    const auto [heir, is_first] = heirs.try_emplace({process->name, is_main}, id);
    if (is_first) kept.insert(thread->process);
    if (!is_first && !(is_main && kept.contains(thread->process))) pruned.heirs[id] = heir->second;
  }
  // A parent's id is below its children's, so going backwards finds every ancestor.
  for (auto one = rollup.subjects.rbegin(); one != rollup.subjects.rend(); ++one) {
    const auto* process = one->second.subject.as<ProcessInfo>();
    if (process == nullptr) continue;
    if (kept.contains(one->first)) {
      kept.insert(process->parent);
    } else {
      pruned.processes.push_back(one->first);
    }
  }
  rollup.profile.hand_over(pruned.heirs);
  for (const SubjectId id : pruned.processes) rollup.subjects.erase(id);
  for (const auto& [id, heir] : pruned.heirs) rollup.subjects.erase(id);
  return pruned;
}

}  // namespace rv
