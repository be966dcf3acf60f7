#include <algorithm>
#include <csignal>

#include "analysis/binding_cgroup.hpp"
#include "analysis/findings/memory_alert.hpp"
#include "analysis/findings/rules.hpp"

namespace rv::findings {
namespace {

using enum Metric;

// The kernel's counters are read once a second, and a large process takes a while to die.
constexpr Nanos kCountLag = 2500 * kMillisecond;
constexpr Nanos kLongestDying = 30 * kSecond;

// SIGKILL alone is no OOM kill, and a count alone may be a neighbour's: it takes both.
const Process* victim_of(const Case& run, const Event& kill, bool is_jobs_cgroup) {
  const Process* victim = nullptr;
  const auto rank = [&](const Process& one) {
    return std::tuple{one.info.exit.signal.has_value(), *one.ended() <= kill.time + kSecond,
                      size_of(one)};
  };
  for (const auto& [id, one] : run.processes()) {
    if (!one.ended() || *one.ended() < kill.time - kCountLag ||
        *one.ended() > kill.time + kLongestDying)
      continue;
    const bool may_be_killed =
        one.info.exit.signal == SIGKILL || (is_jobs_cgroup && one.info.exit == Exit{});
    if (may_be_killed && (victim == nullptr || rank(one) > rank(*victim))) victim = &one;
  }
  return victim;
}

struct Growth {
  Nanos since = 0;
  double from = 0;
  double to = 0;
};

// From the last time that the job held as little as in the ten minutes before `time`.
std::optional<Growth> growth_before(const Case& run, Nanos time) {
  std::optional<Growth> growth;
  for (const Timeline::Slice& slice : run.history.timeline().slices()) {
    const Timeline::Level* level = slice.find(kJobSubject, MemoryBytes);
    if (level == nullptr || slice.end < time - 600 * kSecond || slice.begin > time) continue;
    if (!growth || (level->min <= 1.05 * growth->from && level->max >= growth->to / 1.1)) {
      growth = {slice.begin, level->min, level->max};
    }
    growth->to = std::max(growth->to, level->max);
  }
  return growth && growth->to > 1.1 * growth->from ? growth : std::nullopt;
}

Finding describe(const Case& run, const SubjectRollup* cgroup, const Process* victim, Nanos time,
                 bool is_probable) {
  const auto growth = growth_before(run, time);
  Finding one = run.finding("oom-kill", Severity::Critical, growth ? growth->since : time, time);
  const auto limit = cgroup == nullptr ? std::nullopt : cgroup->last(CgroupMemoryLimitBytes);
  const auto held = cgroup == nullptr ? std::nullopt : cgroup->max(CgroupMemoryHeldBytes);

  const std::string who = victim == nullptr ? "a process in the job's cgroup" : show(*victim);
  if (is_probable) {
    one.message = format(
        "The recording stops with {} held of the {} limit, so the kernel probably killed "
        "the whole job, recorder included, for lack of memory.",
        show_bytes(held.value_or(0)), show_bytes(*limit));
    if (victim != nullptr)
      one.message +=
          format(" Its largest process was {}, with {}.", who, show_bytes(size_of(*victim)));
  } else {
    const auto ram = run.figures.stat(HostMemoryTotalBytes, &Stats::final);
    one.message =
        format("The kernel killed {} for lack of memory, {}.", who,
               limit ? format("under a limit of {}", show_bytes(*limit))
                     : format("on a host with {}", ram ? show_bytes(*ram) : "too little"));
  }
  if (victim != nullptr) one.message += last_seen(run, *victim, one.evidence);
  if (growth) {
    one.message += format(" The job had grown from {} to {} in {}.", show_bytes(growth->from),
                          show_bytes(growth->to), show_seconds(to_seconds(time - growth->since)));
    one.evidence.set(
        "growth_bytes_per_second",
        (growth->to - growth->from) / to_seconds(std::max(time - growth->since, kMillisecond)));
  }
  one.advice =
      "Ask for more memory, or use less: smaller batches, fewer loader workers or less "
      "prefetching.";
  const auto shared = cgroup == nullptr ? std::nullopt : cgroup->max(CgroupSharedMemoryBytes);
  if (held && shared > 0.3 * *held) {
    one.message += format(" {} of the cgroup's memory was in /dev/shm or other shared memory.",
                          show_bytes(*shared));
    one.advice += " Files in /dev/shm count against the limit.";
  }
  one.evidence.set("probable", is_probable);
  one.evidence.set("limit_bytes",
                   limit ? limit : run.figures.stat(HostMemoryTotalBytes, &Stats::final));
  one.evidence.set("held_bytes", held);
  one.evidence.set("shared_memory_bytes", shared);
  one.evidence.set("peak_memory_bytes", run.figures.stat(MemoryBytes, &Stats::max));
  return one;
}

// With memory.oom.group the recorder dies with the job, and its last samples are all there is.
void find_probable(const Case& run, const SubjectRollup* cgroup, Findings& found) {
  if (cgroup == nullptr || run.outline.status() != RunStatus::Interrupted ||
      run.end < run.outline.last_time)
    return;
  const auto limit = cgroup->last(CgroupMemoryLimitBytes);
  const auto held = cgroup->last(CgroupMemoryHeldBytes);
  if (!limit || !held) return;
  double rise_in_a_second = 0;
  for (const Timeline::Slice& slice : run.history.timeline().slices()) {
    const Timeline::Level* level = slice.find(cgroup->subject.id, CgroupMemoryHeldBytes);
    if (level == nullptr || slice.end < run.end - kSecond) continue;
    rise_in_a_second = std::max(
        rise_in_a_second, (*held - level->min) / std::max(to_seconds(run.end - slice.begin), 1.0));
  }
  if (*held + rise_in_a_second < kNearMemoryLimit * *limit) return;
  found.push_back(describe(run, cgroup, largest_living(run), run.end, /*is_probable=*/true));
}

}  // namespace

void find_oom_kill(const Case& run, Findings& found) {
  const SubjectRollup* binding = binding_cgroup(run.rollup, CgroupMemoryLimitBytes);
  for (const Event& event : run.events) {
    if (event.kind != EventKind::OomKill) continue;
    const SubjectRollup* where = run.rollup.find(event.subject);
    const bool is_limited = where != nullptr && where->find(CgroupMemoryLimitBytes) != nullptr;
    // Where the job's cgroups count their own kills, one that only the host counts is a
    // neighbour's.
    if (event.subject == kHostSubject && run.figures.total(OomKills) == 0) continue;
    const Process* victim = victim_of(run, event, is_limited);
    // A process may be killed before any sample has seen it.
    const bool fells_job = is_limited && run.has_job_failed() && run.end - event.time <= kCountLag;
    if (victim == nullptr && !fells_job) continue;
    const Nanos time = victim == nullptr ? event.time : std::min(event.time, *victim->ended());
    found.push_back(describe(run, binding, victim, time, /*is_probable=*/false));
    found.back().active =
        run.is_recent(time) || (run.has_job_failed() && run.end - time < kLongestDying);
    if (found.back().active) break;
    // Of the kills that the job outlived, only the first is told.
    if (std::ranges::count(found, "oom-kill", &Finding::id) > 1) found.pop_back();
  }
  if (found.empty() || !found.back().active) find_probable(run, binding, found);
}

}  // namespace rv::findings
