#include "analysis/stacks/last_stacks.hpp"

#include <algorithm>
#include <set>

#include "analysis/read/sinks.hpp"
#include "analysis/stacks/recorded_native.hpp"
#include "model/error.hpp"

namespace rv {
namespace {

// The processes of a job, and the threads of a process, are not all seen to end at one moment.
constexpr Nanos kProcessesEndWithin = 2 * kSecond;
constexpr Nanos kThreadsEndWithin = 300 * kMillisecond;
// A dying process can be unreadable for this long before it is gone.
constexpr Nanos kLookBack = 30 * kSecond;
constexpr std::size_t kMostKilledEarlier = 8;

// A thread whose last stack may be shown.
struct Candidate {
  ThreadIdentity identity;
  SubjectId process = kNoSubject;
  Exit exit;
  Nanos until = 0;  // Its end, or the window's if it lived on.
  bool has_ended = false;
};

using Candidates = std::map<SubjectId, Candidate>;

Candidates find_candidates(const std::map<SubjectId, ThreadIdentity>& threads, const Rollup& rollup,
                           const StackSelection& selection, Nanos end) {
  Candidates candidates;
  for (const auto& [id, identity] : threads) {
    if (!selection.selects(identity)) continue;
    const Subject& thread = rollup.subjects.at(id).subject;
    const SubjectId process = thread.as<ThreadInfo>()->process;
    const auto* info = rollup.info_of<ProcessInfo>(process);
    candidates[id] = {identity, process, info == nullptr ? Exit{} : info->exit,
                      thread.ended.value_or(end), thread.ended.has_value()};
  }
  return candidates;
}

// Drops the threads that read_last_stacks() does not show.
void drop_earlier_threads(Candidates& candidates, bool job_has_ended) {
  std::map<SubjectId, Nanos> process_ends;
  std::set<SubjectId> living;
  Nanos latest = 0;
  for (const auto& [id, one] : candidates) {
    process_ends[one.process] = std::max(process_ends[one.process], one.until);
    latest = std::max(latest, one.until);
    if (!one.has_ended) living.insert(one.process);
  }
  std::set<std::pair<Nanos, SubjectId>> killed;
  for (const auto& [id, one] : candidates) {
    if (one.exit.signal) killed.emplace(process_ends[one.process], one.process);
    if (killed.size() > kMostKilledEarlier) killed.erase(killed.begin());
  }
  std::erase_if(candidates, [&](const auto& entry) {
    const Candidate& one = entry.second;
    if (living.contains(one.process)) return one.has_ended;
    const Nanos end = process_ends[one.process];
    const bool is_among_last =
        (job_has_ended || living.empty()) && latest - end <= kProcessesEndWithin;
    return end - one.until > kThreadsEndWithin ||
           !(is_among_last || killed.contains({end, one.process}));
  });
}

// Replays only the chunks in which the candidates were last seen.
class LastStateFinder : public RecordingSink {
 public:
  struct Seen {
    ThreadState state;
    std::optional<Nanos> until;  // Empty while the thread is still in this state.
  };

  explicit LastStateFinder(const Candidates& candidates) : candidates_(candidates) {}

  ChunkUse use_of_chunk(Nanos begin, Nanos end) override {
    const bool is_needed = std::ranges::any_of(candidates_, [&](const auto& one) {
      return begin <= one.second.until && end >= one.second.until - kLookBack;
    });
    return is_needed ? ChunkUse::Records : ChunkUse::Neither;
  }

  void rollup(const Rollup& /*rollup*/) override { has_only_totals = true; }

  void describe(const Subject& subject) override {
    if (subject.ended) close_state(subject.id);
  }

  void stacks(const StackRound& round) override {
    for (ThreadState state : round.changed) {
      const auto candidate = candidates_.find(state.thread);
      if (candidate == candidates_.end()) continue;
      if (state.stack != kEmptyStack) {
        state.stack = copier_.copy(*round.table, state.stack, table);
        seen[state.thread] = {state};
      } else if (candidate->second.has_ended) {
        close_state(state.thread);
      } else {
        seen.erase(state.thread);
      }
    }
    last_round = round.time;
  }

  StackTable table;
  std::map<SubjectId, Seen> seen;
  Nanos last_round = 0;
  bool has_only_totals = false;

 private:
  void close_state(SubjectId thread) {
    if (const auto one = seen.find(thread); one != seen.end() && !one->second.until)
      one->second.until = last_round;
  }

  const Candidates& candidates_;
  StackCopier copier_;
};

void add_last_states(const Recording& recording, const Candidates& candidates,
                     const StackSelection& selection, StackSnapshot& snapshot) {
  LastStateFinder last(candidates);
  read_recording(recording, last);
  if (last.has_only_totals && last.seen.empty()) {
    throw Error(
        "that part of the run was reduced to statistics to stay within --max-size; choose a later "
        "time, or export it as a profile");
  }
  StackCopier copier;
  for (auto [id, seen] : last.seen) {
    if (!selection.selects(seen.state)) continue;
    const Candidate& candidate = candidates.at(id);
    seen.state.stack = copier.copy(last.table, seen.state.stack, snapshot.table);
    const Nanos time = std::min(seen.until.value_or(last.last_round), candidate.until);
    snapshot.threads.push_back(
        {candidate.identity, seen.state, candidate.exit, recording.elapsed(time)});
  }
}

// Adds frames to the threads that are shown, and adds the threads that run no Python.
void add_native_frames(const Recording& recording, const Rollup& subjects, Nanos end,
                       const StackSelection& selection, StackSnapshot& snapshot,
                       std::vector<ThreadIdentity>& all) {
  std::map<std::pair<int, int>, std::size_t> shown;
  for (std::size_t i = 0; i < snapshot.threads.size(); ++i) {
    const ThreadIdentity& identity = snapshot.threads[i].identity;
    if (identity.host == recording.host) shown[{identity.pid, identity.tid}] = i;
  }
  for (RecordedNative& one : read_native_frames(recording)) {
    const ThreadIdentity& identity = one.identity;
    const double seconds = recording.elapsed(one.time);
    if (const auto found = shown.find({identity.pid, identity.tid}); found != shown.end()) {
      snapshot.threads[found->second].native = std::move(one.frames);
      snapshot.threads[found->second].native_seconds = seconds;
      continue;
    }
    const auto* process = subjects.info_of<ProcessInfo>(one.process);
    if (one.runs_python || process == nullptr) continue;
    const Nanos until = subjects.subjects.at(one.process).subject.ended.value_or(end);
    if (end - until > kProcessesEndWithin && !shown.contains({identity.pid, identity.pid}))
      continue;
    all.push_back(identity);
    if (!selection.selects(identity) || selection.on_cpu) continue;
    snapshot.threads.push_back({identity,
                                {.run_state = RunState::Sleeping},
                                process->exit,
                                recording.elapsed(until),
                                std::move(one.frames),
                                seconds});
  }
}

struct RecordingStacks {
  StackSnapshot snapshot;
  std::vector<ThreadIdentity> all;  // Also those that are not selected.
};

RecordingStacks read_last_stacks_of(Recording recording, const StackSelection& selection,
                                    bool with_native) {
  RecordingStacks found;
  SubjectFold fold;
  const Outline outline = read_recording(recording, fold);
  // One task of several may have ended before the window.
  if (recording.window.begin > outline.last_time) return found;
  const auto threads = identify_threads(recording.host, fold.total());
  for (const auto& [id, thread] : threads) found.all.push_back(thread);
  const bool job_has_ended =
      outline.ending && outline.last_time <= recording.window.end && outline.ending->ends_job();
  const Nanos end = recording.covered(outline).end;
  // A live run grows between the two reads.
  if (outline.status() == RunStatus::Running) recording.window.end = end;
  Candidates candidates = find_candidates(threads, fold.total(), selection, end);
  drop_earlier_threads(candidates, job_has_ended);
  if (!candidates.empty()) add_last_states(recording, candidates, selection, found.snapshot);
  if (with_native)
    add_native_frames(recording, fold.total(), end, selection, found.snapshot, found.all);
  return found;
}

}  // namespace

StackSnapshot read_last_stacks(const Run& run, const StackSelection& selection, bool with_native) {
  StackSnapshot snapshot{.has_several_hosts = run.has_several_hosts(), .with_native = with_native};
  std::vector<ThreadIdentity> all;
  StackCopier copier;
  for_each_recording(
      run, [&](const Recording& one) { return read_last_stacks_of(one, selection, with_native); },
      [&](const Recording& /*one*/, RecordingStacks& found) {
        std::ranges::move(found.all, std::back_inserter(all));
        for (StackSnapshot::Thread& thread : found.snapshot.threads) {
          thread.state.stack =
              copier.copy(found.snapshot.table, thread.state.stack, snapshot.table);
          snapshot.threads.push_back(std::move(thread));
        }
      });
  if (with_native && all.empty()) {
    throw Error(
        "no Python stacks were recorded here, and no native frames, which are recorded only while "
        "a main thread stays blocked; `runvitals stacks --native --pid PID` reads a running job");
  }
  selection.require_match(all);
  if (snapshot.threads.empty()) {
    throw Error(selection.on_cpu ? "no thread was on a CPU then; leave out --on-cpu to see all"
                                 : "no thread had a Python stack then; try an earlier --until");
  }
  return snapshot;
}

}  // namespace rv
