#include "analysis/findings/facts/chunk_progress.hpp"

#include <bit>

#include "analysis/findings/thresholds.hpp"
#include "analysis/stacks/library_functions.hpp"
#include "analysis/stacks/roles.hpp"
#include "model/stack_lines.hpp"

namespace rv::findings {
namespace {

// Merges the entries that differ only in their call, because a change of call is not progress.
Profile::Entries entries_by_place(const Profile& profile) {
  if (profile.table().call_count() == 0) return profile.entries();
  std::map<Frame, StackId, PlaceOrder> first_stacks;
  std::map<ThreadState, Profile::Weight> merged;
  for (auto [state, weight] : profile.entries()) {
    state.stack =
        first_stacks.try_emplace(place_of(profile.table(), state.stack), state.stack).first->second;
    merged[state] += weight;
  }
  return {merged.begin(), merged.end()};
}

}  // namespace

// A little I/O may be only a heartbeat.
bool counters_show_progress(const Rollup& chunk) {
  const SubjectRollup* job = chunk.find(kJobSubject);
  if (job == nullptr) return false;
  const auto growth = [&](Metric metric) { return job->growth(metric).value_or(0); };
  return growth(Metric::Steps) > 0 ||
         io_bytes(growth) > kBusyIoRate * to_seconds(chunk.profile.rounds().time);
}

// So may a thread that is seldom awake.
bool stacks_show_progress(const Rollup& chunk) {
  const SubjectRollup* job = chunk.find(kJobSubject);
  if (job == nullptr) return false;
  const auto& rounds = chunk.profile.rounds();
  struct Stays {
    int count = 0;
    Nanos longest = 0;
  };
  std::map<SubjectId, Stays> threads;
  for (const auto& [state, weight] : entries_by_place(chunk.profile)) {
    const bool never_left = weight.samples == rounds.samples;
    if (never_left && awaits_ranks(chunk.profile.table(), state.stack)) return false;
    Stays& stays = threads[state.thread];
    stays = {stays.count + 1, std::max(stays.longest, weight.time)};
  }
  const auto has_moved = [&](const auto& one) {
    const auto* thread = chunk.info_of<ThreadInfo>(one.first);
    const auto* owner = thread == nullptr ? nullptr : chunk.info_of<ProcessInfo>(thread->process);
    const bool is_main = owner == nullptr || owner->pid == thread->tid;
    return one.second.count > kStacksOfStuckThread &&
           (is_main || one.second.longest < (1 - kBusyCores) * rounds.time);
  };
  return std::ranges::any_of(threads, has_moved) ||
         (threads.empty() && job->mean(Metric::CpuCores) > kBusyCores);
}

bool ranks_stood_still(const Rollup& chunk) {
  const SubjectRollup* job = chunk.find(kJobSubject);
  if (job == nullptr) return false;
  const auto growth = [&](Metric metric) { return job->growth(metric).value_or(0); };
  if (io_bytes(growth) > 0 || growth(Metric::MinorFaults) > kBusyFaultRate / 10) return false;
  for (const auto& [id, one] : chunk.subjects) {
    if (one.subject.ended || one.max(Metric::Stopped) > 0) return false;
  }
  bool has_waiting_rank = false;
  std::map<SubjectId, StackId> places;
  std::map<SubjectId, std::int64_t> samples;
  for (const auto& [state, weight] : entries_by_place(chunk.profile)) {
    const auto* thread = chunk.info_of<ThreadInfo>(state.thread);
    const auto* owner = thread == nullptr ? nullptr : chunk.info_of<ProcessInfo>(thread->process);
    if (owner == nullptr || owner->pid != thread->tid || !owner->rank || is_loader_worker(*owner))
      continue;
    if (places.try_emplace(state.thread, state.stack).first->second != state.stack) return false;
    has_waiting_rank |=
        (samples[state.thread] += weight.samples) == chunk.profile.rounds().samples &&
        awaits_ranks(chunk.profile.table(), state.stack);
  }
  return has_waiting_rank;
}

std::uint64_t idle_fingerprint(const Rollup& chunk) {
  using enum Metric;
  constexpr int kNotableStaysInChunk = 10;
  const auto mix = [](std::uint64_t hash, std::uint64_t more) {
    return std::rotl((hash ^ more) * 0x9e3779b97f4a7c15ULL, 31);
  };
  std::uint64_t fingerprint = 0;
  for (const auto& [id, one] : chunk.subjects) {
    fingerprint = mix(mix(fingerprint, id), one.subject.ended ? 1 : 0);
    for (const Metric flag : {Stopped, AwaitsInput, AwaitsEvents}) {
      if (const Statistics* values = one.find(flag))
        fingerprint = mix(fingerprint, 1 + values->min + values->max);
    }
  }
  std::map<std::pair<SubjectId, StackId>, Nanos> stays;
  for (const auto& [state, weight] : entries_by_place(chunk.profile)) {
    stays[{state.thread, state.stack}] += weight.time;
  }
  if (const SubjectRollup* job = chunk.find(kJobSubject)) {
    const double faults = job->growth(MinorFaults).value_or(0);
    fingerprint = mix(fingerprint, job->growth(SyscallWrittenBytes) > 0 ? 1 : 0);
    fingerprint = mix(fingerprint, faults > kBusyFaultRate / 10 ? 1 : 0);
    fingerprint = mix(fingerprint, faults > kBusyFaultRate * 10 ? 1 : 0);
    fingerprint = mix(fingerprint, stays.empty() && job->max(CpuCores) > kBusyCores ? 1 : 0);
  }
  // Each chunk numbers its stacks anew, so their order must not matter.
  const StackTable& table = chunk.profile.table();
  for (const auto& [stay, time] : stays) {
    if (time < chunk.profile.rounds().time / kNotableStaysInChunk) continue;
    std::uint64_t hash = stay.first;
    for (const Frame& frame : table.frames(stay.second)) {
      hash =
          mix(mix(hash, std::hash<std::string>()(table.function(frame.function).name)), frame.line);
    }
    fingerprint += hash;
  }
  return fingerprint;
}

}  // namespace rv::findings
