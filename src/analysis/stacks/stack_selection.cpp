#include "analysis/stacks/stack_selection.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

bool matches(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
}

bool matches_any(const std::vector<std::string>& patterns, const std::vector<std::string>& all) {
  return std::ranges::find_first_of(patterns, all, matches) != patterns.end();
}

// "Loader-Workers" and "loader worker" are the same.
std::string normalize(std::string_view text) {
  std::string normal = to_lower(text);
  std::erase_if(normal, [](char one) { return one == ' ' || one == '-' || one == '_'; });
  if (normal.ends_with('s')) normal.pop_back();
  return normal;
}

bool matches_process(const std::string& wanted, const ThreadIdentity& thread) {
  if (const auto pid = parse_integer<int>(wanted)) return pid == thread.pid;
  const std::string normal = normalize(wanted);
  return matches(wanted, thread.process) ||
         (thread.role && normal == normalize(name_of(*thread.role))) ||
         (thread.role == Role::LoaderWorker && normal == "worker") ||
         (thread.rank && normal == format("rank{}", *thread.rank));
}

bool matches_thread(const std::string& wanted, const ThreadIdentity& thread) {
  return parse_integer<int>(wanted) == thread.tid || matches(wanted, thread.name) ||
         (thread.is_main() && to_lower(wanted) == "main");
}

std::string list_choices(const std::vector<std::string>& choices) {
  constexpr std::size_t kMostShown = 8;
  std::vector<std::string> shown;
  for (const std::string& choice : choices) {
    if (std::ranges::count(shown, choice) > 0) continue;
    if (shown.size() == kMostShown) return join(shown, ", ") + " and more";
    shown.push_back(choice);
  }
  return join(shown, ", ");
}

}  // namespace

std::map<SubjectId, ThreadIdentity> identify_processes(const std::string& host,
                                                       const Rollup& rollup) {
  std::map<SubjectId, ThreadIdentity> processes;
  for (const auto& [id, found] : find_roles(rollup)) {
    const ProcessInfo& info = *rollup.info_of<ProcessInfo>(id);
    processes[id] = {host, info.pid, info.name, found.role, found.rank};
  }
  return processes;
}

std::map<SubjectId, ThreadIdentity> identify_threads(const std::string& host,
                                                     const Rollup& rollup) {
  auto processes = identify_processes(host, rollup);
  std::map<SubjectId, ThreadIdentity> threads;
  for (const auto& [id, subject] : rollup.subjects) {
    const auto* info = subject.subject.as<ThreadInfo>();
    if (info == nullptr) continue;
    ThreadIdentity& thread = threads[id] = processes[info->process];
    thread.tid = info->tid;
    thread.name = info->name;
  }
  return threads;
}

void add_phase_names(const Rollup& rollup, std::vector<std::string>& phases) {
  for (const auto& [id, subject] : rollup.subjects) {
    if (const auto* phase = subject.subject.as<PhaseInfo>()) phases.push_back(phase->name);
  }
}

bool StackSelection::selects_process(const ThreadIdentity& thread) const {
  return processes.empty() || std::ranges::any_of(processes, [&](const std::string& wanted) {
           return matches_process(wanted, thread);
         });
}

bool StackSelection::selects(const ThreadIdentity& thread) const {
  return selects_process(thread) &&
         (threads.empty() || std::ranges::any_of(threads, [&](const std::string& wanted) {
            return matches_thread(wanted, thread);
          }));
}

bool StackSelection::selects(const ThreadState& state) const {
  return state.stack != kEmptyStack && (!on_cpu || is_on_cpu(state));
}

bool StackSelection::selects(const ThreadState& state, const std::set<SubjectId>& sets) const {
  return selects(state) && (phases.empty() || sets.contains(state.phases));
}

std::set<SubjectId> StackSelection::phase_sets(const Rollup& rollup) const {
  std::set<SubjectId> sets;
  for (const auto& [id, subject] : rollup.subjects) {
    const auto* set = subject.subject.as<PhaseSetInfo>();
    if (set != nullptr && matches_any(phases, set->names)) sets.insert(id);
  }
  return sets;
}

void StackSelection::require_phase(const std::vector<std::string>& known) const {
  if (phases.empty() || matches_any(phases, known)) return;
  throw Error(
      format("no phase matches --phase {}; {}", join(phases, ", "),
             known.empty() ? "the job marked none here" : "choose from " + list_choices(known)));
}

void StackSelection::require_match(const std::vector<ThreadIdentity>& all) const {
  if (all.empty()) {
    throw Error(
        "no Python stacks were recorded here: the job ran no Python, --stack-rate was 0, or they "
        "could not be read, which the notes in `runvitals summary` would say");
  }
  std::vector<std::string> other_processes;
  std::vector<std::string> other_threads;
  for (const ThreadIdentity& thread : all) {
    if (selects(thread)) return;
    if (selects_process(thread)) {
      other_threads.push_back(format("{} ({})", thread.tid, thread.name));
    } else {
      const std::string_view kind = thread.role ? name_of(*thread.role) : thread.process;
      other_processes.push_back(thread.rank ? format("{} (rank{})", thread.pid, *thread.rank)
                                            : format("{} ({})", thread.pid, kind));
    }
  }
  if (!other_threads.empty()) {
    throw Error(format("no Python thread matches --thread {}; choose from {}", join(threads, ", "),
                       list_choices(other_threads)));
  }
  throw Error(format("no Python process matches --process {}; choose from {}",
                     join(processes, ", "), list_choices(other_processes)));
}

}  // namespace rv
