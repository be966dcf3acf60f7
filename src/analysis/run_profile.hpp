#pragma once

#include <map>
#include <vector>

#include "analysis/run.hpp"
#include "analysis/stack_selection.hpp"

namespace rv {

struct StackTime {
  Nanos time = 0;
  std::int64_t samples = 0;
  // Parts of `time`. For the rest, the thread slept.
  Nanos on_cpu = 0;
  Nanos cpu_wait = 0;
  Nanos disk_wait = 0;

  Nanos awake() const { return on_cpu + cpu_wait + disk_wait; }
  StackTime& operator+=(const StackTime& other);
};

struct ThreadProfile {
  ThreadIdentity thread;
  std::map<StackId, StackTime> stacks;
};

// The selected stacks of every host, in one table.
struct RunProfile {
  StackTable table;
  std::vector<ThreadProfile> threads;  // None is without stacks.
  bool has_several_hosts = false;
  bool on_cpu = false;
  Nanos began_wall = 0;
  Nanos duration = 0;

  void add(const std::string& host, const Rollup& rollup, const StackSelection& selection);
};

// Throws Error, also if the selection leaves no stack.
RunProfile read_profile(const Run& run, const StackSelection& selection);

}  // namespace rv
