#include "analysis/pipeline/summary.hpp"

#include <algorithm>

#include "analysis/read/sinks.hpp"
#include "model/error.hpp"

namespace rv {

RunProfile read_profile(const Run& run, const StackSelection& selection) {
  RunProfile profile{.has_several_hosts = run.has_several_hosts(), .on_cpu = selection.on_cpu};
  std::vector<ThreadIdentity> all;
  std::vector<std::string> phases;
  const auto read = [&](const Recording& recording) {
    auto fold = std::make_unique<TotalFold>();
    Outline outline = read_recording(recording, *fold);
    return std::pair(std::move(fold), std::move(outline));
  };
  for_each_recording(run, read, [&](const Recording& recording, const auto& one) {
    const TotalFold& fold = *one.first;
    const Outline& outline = one.second;
    profile.add(recording.host, fold.total(), selection);
    add_phase_names(fold.total(), phases);
    for (auto& [id, thread] : identify_threads(recording.host, fold.total()))
      all.push_back(std::move(thread));
    if (outline.header.began_wall == 0) return;
    const Nanos begin = std::max(recording.window.begin, recording.origin);
    const Nanos end = recording.covered(outline).end;
    profile.began_wall = outline.header.began_wall + begin - outline.header.began;
    profile.duration = std::max(profile.duration, end - begin);
  });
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
