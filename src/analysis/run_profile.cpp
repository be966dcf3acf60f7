#include "analysis/run_profile.hpp"

#include <algorithm>

#include "analysis/recording_fold.hpp"
#include "model/error.hpp"

namespace rv {
namespace {

StackTime time_of(const ThreadState& state, Profile::Weight weight) {
  return {.time = weight.time,
          .samples = weight.samples,
          .on_cpu = is_on_cpu(state) ? weight.time : 0,
          .cpu_wait = state.run_state == RunState::WaitingForCpu ? weight.time : 0,
          .disk_wait = state.run_state == RunState::WaitingForDisk ? weight.time : 0};
}

}  // namespace

StackTime& StackTime::operator+=(const StackTime& other) {
  time += other.time;
  samples += other.samples;
  on_cpu += other.on_cpu;
  cpu_wait += other.cpu_wait;
  disk_wait += other.disk_wait;
  return *this;
}

void RunProfile::add(const std::string& host, const Rollup& rollup,
                     const StackSelection& selection) {
  auto identities = identify_threads(host, rollup);
  std::erase_if(identities, [&](const auto& one) { return !selection.takes(one.second); });
  const auto phase_sets = selection.phase_sets(rollup);
  StackCopier copier;
  SubjectId last = kNoSubject;
  // Entries are in the order of their threads.
  for (const auto& [state, weight] : rollup.profile.entries()) {
    const auto identity = identities.find(state.thread);
    if (identity == identities.end() || !selection.takes(state, phase_sets)) continue;
    if (threads.empty() || state.thread != last) threads.push_back({identity->second});
    last = state.thread;
    threads.back().stacks[copier.copy(rollup.profile.table(), state.stack, table)] +=
        time_of(state, weight);
  }
}

RunProfile read_profile(const Run& run, const StackSelection& selection) {
  RunProfile profile{.has_several_hosts = run.has_several_hosts(), .on_cpu = selection.on_cpu};
  std::vector<ThreadIdentity> all;
  std::vector<std::string> phases;
  for (const Recording& recording : run.recordings) {
    RecordingFold fold(RecordingFold::Keep::AllProcesses);
    const Outline outline = read_recording(recording, fold);
    profile.add(recording.host, fold.total(), selection);
    add_phase_names(fold.total(), phases);
    for (auto& [id, thread] : identify_threads(recording.host, fold.total()))
      all.push_back(std::move(thread));
    if (outline.header.began_wall == 0) continue;
    const Nanos begin = std::max(recording.window.begin, recording.origin);
    const Nanos end = std::min(recording.window.end, outline.last_time);
    profile.began_wall = outline.header.began_wall + begin - outline.header.began;
    profile.duration = std::max(profile.duration, end - begin);
  }
  selection.require_match(all);
  selection.require_phase(phases);
  if (profile.threads.empty() && !selection.phases.empty()) {
    throw Error("no stack sample fell in that phase; record it for longer, or raise --stack-rate");
  }
  if (profile.threads.empty()) {
    throw Error(selection.on_cpu ? "these threads were never seen on a CPU; leave out --on-cpu"
                                 : "these threads have no stack samples; choose a longer stretch");
  }
  return profile;
}

}  // namespace rv
