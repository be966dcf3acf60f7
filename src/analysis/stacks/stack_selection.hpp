#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/stacks/roles.hpp"

namespace rv {

// A Python thread, and the process that it is in.
struct ThreadIdentity {
  std::string host;
  int pid = 0;
  std::string process;
  std::optional<Role> role;
  std::optional<int> rank;
  int tid = 0;
  std::string name;

  bool is_main() const { return tid == pid; }
};

// For processes, `tid` and `name` stay empty.
std::map<SubjectId, ThreadIdentity> identify_processes(const std::string& host,
                                                       const Rollup& rollup);
std::map<SubjectId, ThreadIdentity> identify_threads(const std::string& host, const Rollup& rollup);
void add_phase_names(const Rollup& rollup, std::vector<std::string>& phases);

// A thread that waits for a CPU is not on one.
inline bool is_on_cpu(const ThreadState& state) {
  return state.run_state == RunState::Running;
}

// Which stacks a user asks for. An empty list selects everything.
struct StackSelection {
  std::vector<std::string> processes;  // Pids, names, roles, or ranks as in "rank0".
  std::vector<std::string> threads;    // Thread ids or names.
  bool on_cpu = false;
  std::vector<std::string> phases;

  bool selects_all_threads() const { return processes.empty() && threads.empty(); }
  bool selects_process(const ThreadIdentity& thread) const;
  bool selects(const ThreadIdentity& thread) const;
  bool selects(const ThreadState& state) const;
  // This one also checks the phase. `sets` is the recording's phase_sets().
  bool selects(const ThreadState& state, const std::set<SubjectId>& sets) const;
  // The sets of open phases that contain a selected phase.
  std::set<SubjectId> phase_sets(const Rollup& rollup) const;

  // Both throw Error, listing what there is to choose from, if nothing is selected.
  void require_match(const std::vector<ThreadIdentity>& all) const;
  void require_phase(const std::vector<std::string>& known) const;
};

}  // namespace rv
