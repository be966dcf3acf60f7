#include "analysis/run_profile.hpp"

#include <algorithm>

#include "analysis/recording_fold.hpp"

namespace rv {

StackTime& StackTime::operator+=(const StackTime& other) {
  time += other.time;
  on_cpu += other.on_cpu;
  samples += other.samples;
  return *this;
}

void RunProfile::add(const std::string& host, const Rollup& rollup,
                     const StackSelection& selection) {
  auto identities = identify_threads(host, rollup);
  std::erase_if(identities, [&](const auto& one) { return !selection.takes(one.second); });
  StackCopier copier;
  SubjectId last = kNoSubject;
  // Entries are in the order of their threads.
  for (const auto& [state, weight] : rollup.profile.entries()) {
    const auto identity = identities.find(state.thread);
    if (identity == identities.end() || !selection.takes(state)) continue;
    if (threads.empty() || state.thread != last) threads.push_back({identity->second});
    last = state.thread;
    threads.back().stacks[copier.copy(rollup.profile.table(), state.stack, table)] +=
        {weight.time, is_on_cpu(state) ? weight.time : 0, weight.samples};
  }
}

RunProfile read_profile(const Run& run, const StackSelection& selection) {
  RunProfile profile{.has_several_hosts = run.recordings.size() > 1, .on_cpu = selection.on_cpu};
  std::vector<ThreadIdentity> all;
  for (const Recording& recording : run.recordings) {
    RecordingFold fold;
    const Outline outline = read_recording(recording, fold);
    profile.add(recording.host, fold.total(), selection);
    for (auto& [id, thread] : identify_threads(recording.host, fold.total()))
      all.push_back(std::move(thread));
    if (outline.header.began_wall == 0) continue;
    const Nanos begin = std::max(recording.window.begin, recording.origin);
    const Nanos end = std::min(recording.window.end, outline.last_time);
    profile.began_wall = outline.header.began_wall + begin - outline.header.began;
    profile.duration = std::max(profile.duration, end - begin);
  }
  selection.require_match(all);
  return profile;
}

}  // namespace rv
