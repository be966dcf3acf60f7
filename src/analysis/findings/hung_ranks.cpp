#include <algorithm>

#include "analysis/findings/rules.hpp"
#include "analysis/ranks.hpp"
#include "model/signals.hpp"
#include "model/text.hpp"

namespace rv::findings {
namespace {

using Pause = TaskAccount::Pause;

// Ranks that were in one place, or that were gone.
struct Group {
  std::vector<const RankAccount*> ranks;
  bool is_gone = false;
  bool went_on = false;  // Through a pause that is over, in which it is not known where.

  const RankAccount& first() const { return *ranks.front(); }
  bool waits() const { return !is_gone && !went_on && first().position.site.awaits_ranks; }
  std::vector<int> numbers() const {
    std::vector<int> all;
    all.reserve(ranks.size());
    for (const RankAccount* one : ranks) all.push_back(one->rank);
    return all;
  }
};

const TaskAccount* task_with_latest_pause(const JobCase& job) {
  const TaskAccount* latest = nullptr;
  const auto order = [](const Pause& one) { return std::pair{one.lasted_to_end, one.end}; };
  for (const TaskAccount& task : job.tasks()) {
    if (task.pause && (latest == nullptr || order(*task.pause) > order(*latest->pause)))
      latest = &task;
  }
  return latest;
}

// Hosts' clocks may differ, so pauses that lasted to the end are one whatever their times.
bool takes_part(const TaskAccount& task, const Pause& pause) {
  if (!task.pause || task.pause->lasted_to_end != pause.lasted_to_end) return false;
  return pause.lasted_to_end || (task.pause->begin < pause.end && pause.begin < task.pause->end);
}

bool was_gone(const JobCase& job, const RankAccount& rank, const Pause& pause) {
  const TaskAccount& task = job.tasks()[rank.task];
  if (takes_part(task, pause))
    return rank.end_seconds && *rank.end_seconds <= task.pause->begin + 1;
  const TaskSummary& summary = job.summary().tasks[rank.task];
  return summary.status != RunStatus::Running &&
         summary.end_seconds < (pause.begin + pause.end) / 2;
}

// Largest first.
std::vector<Group> group_ranks(const JobCase& job, const Pause& pause) {
  std::map<std::tuple<bool, bool, Site, FunctionId>, Group> by_place;
  for (const RankAccount& rank : job.ranks()) {
    const bool is_gone = was_gone(job, rank, pause);
    const bool went_on =
        !is_gone && !pause.lasted_to_end && !takes_part(job.tasks()[rank.task], pause);
    const Site site = is_gone || went_on ? Site{} : rank.position.site;
    // Two collectives may be called on one line.
    const FunctionId call = site.awaits_ranks ? job.table().frame(rank.position.stack).function : 0;
    Group& group = by_place[{is_gone, went_on, site, call}];
    group.ranks.push_back(&rank);
    group.is_gone = is_gone;
    group.went_on = went_on;
  }
  std::vector<Group> groups;
  groups.reserve(by_place.size());
  for (auto& [place, group] : by_place) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, std::greater(),
                           [](const Group& one) { return one.ranks.size(); });
  return groups;
}

// Every rank passes through a collective, but few come to where one is stuck.
Nanos time_of_others_there(const JobCase& job, const Group& group) {
  Nanos time = 0;
  for (const RankAccount& rank : job.ranks()) {
    const auto there = rank.sites.find(group.first().position.site);
    if (there != rank.sites.end() && rank.position.site != there->first) time += there->second.time;
  }
  return time;
}

const Group& odd_group(const JobCase& job, const std::vector<Group>& groups) {
  // A wait for the GPU, as in `loss.item()`, shows only as a line of the user's.
  const auto may_wait = [&](const Group& group) {
    const StackId stack = group.first().position.stack;
    const bool is_most = !group.is_gone && 2 * group.ranks.size() > job.ranks().size();
    return group.waits() || (is_most && job.code().innermost(stack) == stack);
  };
  return *std::ranges::min_element(groups, {}, [&](const Group& group) {
    return std::tuple{!group.is_gone, may_wait(group), group.ranks.size(),
                      time_of_others_there(job, group)};
  });
}

std::string place_of(const JobCase& job, const Group& group) {
  const StackId stack = group.first().position.stack;
  if (group.went_on) return "other work";
  if (stack == kEmptyStack) return "code with no Python stack";
  if (!group.waits()) return job.show(stack);
  const std::string& call = job.table().function(job.table().frame(stack).function).name;
  return format("`{}`, called from {}", call == "_engine_run_backward" ? "backward" : call,
                job.show(stack));
}

std::string tell_others(const JobCase& job, const std::vector<Group>& groups, const Group* odd) {
  constexpr std::size_t kMostTold = 3;
  std::vector<std::string> parts;
  for (const Group& group : groups) {
    if (&group == odd || parts.size() > kMostTold) continue;
    const char* verb = group.waits() ? "waited" : group.ranks.size() == 1 ? "was" : "were";
    parts.push_back(parts.size() == kMostTold ? "the rest were elsewhere"
                                              : format("{} {} in {}", show_ranks(group.numbers()),
                                                       verb, place_of(job, group)));
  }
  return format(" {}.", capitalized(join(parts, "; ")));
}

std::string tell_gone(const JobCase& job, const RankAccount& rank) {
  const Exit& exit = rank.process.exit;
  if (exit.signal) return format("had been ended by {}", signal_name(*exit.signal));
  if (exit.code) return format("had exited with code {}", *exit.code);
  return rank.end_seconds ? "had ended"
                          : format("was on {}, whose recording stops", job.host_of(rank));
}

void blame(const JobCase& job, const Group& odd, Finding& one) {
  const RankAccount& rank = odd.first();
  const Position& at = rank.position;
  const bool is_busy = at.is_busy || odd.went_on;

  const bool is_placed = at.stack != kEmptyStack && !odd.went_on;
  std::string what = format("was {}", is_busy            ? "still at work"
                                      : at.doing.empty() ? "stuck"
                                                         : at.doing);
  if (is_placed) what += " in " + place_of(job, odd);
  if (odd.is_gone) what = tell_gone(job, rank);
  if (at.worker_pid) {
    what = format("was waiting for its loader worker (pid {}), which was in {}", *at.worker_pid,
                  job.show(at.worker_stack));
  }
  one.message += format(" The odd one is {}, which {}.", job.name(rank), what);
  if (odd.ranks.size() > 1) {
    const std::vector<int> numbers = odd.numbers();
    one.message += format(" So it was with {}.", show_ranks({numbers.begin() + 1, numbers.end()}));
  }
  if (is_busy && !odd.is_gone) one.severity = Severity::Warning;
  one.advice = odd.is_gone || odd.waits()
                   ? "Every rank must make the same collective calls, in the same order. Look for "
                     "a branch, an exception or a shorter share of the data on that rank."
                   : "Start there: the others cannot go on without it. `runvitals stacks` shows "
                     "every thread. If such a pause is normal, raise --hang-after.";
  job.identify(one.evidence, rank);
  if (is_placed) job.add_stack(one.evidence, at.worker_pid ? at.worker_stack : at.stack);
}

// As a rank does that hands out tasks and gathers their results.
bool holds_nobody_up(const JobCase& job, const Pause& pause) {
  std::size_t busy = 0;
  for (const RankAccount& rank : job.ranks()) {
    if (takes_part(job.tasks()[rank.task], pause)) {
      if (rank.position.site.awaits_ranks) return false;
    } else if (rank.position.is_busy || !pause.lasted_to_end) {
      ++busy;
    }
  }
  return 2 * busy > job.ranks().size();
}

std::vector<Evidence> as_evidence(const JobCase& job, const std::vector<Group>& groups) {
  std::vector<Evidence> all;
  for (const Group& group : groups) {
    Evidence& one = all.emplace_back();
    one.set("ranks", show_numbers(group.numbers()));
    one.set("count", group.ranks.size());
    one.set("ended", group.is_gone);
    one.set("in_collective", group.waits());
    if (!group.is_gone && !group.went_on) job.locate(one, group.first().position.stack);
  }
  return all;
}

}  // namespace

// Replaces what each recording says of the job's latest stall.
void find_hung_ranks(const JobCase& job, Findings& found) {
  const TaskAccount* task = task_with_latest_pause(job);
  if (task == nullptr || job.ranks().size() < 2) return;
  const Pause& pause = *task->pause;
  const std::vector<Group> groups = group_ranks(job, pause);
  // Tasks that do not talk to each other can hang one at a time.
  const bool is_whole = std::ranges::all_of(
      job.tasks(), [&](const TaskAccount& one) { return takes_part(one, pause); });
  if (!is_whole && !job.has_collectives()) return;
  if (!is_whole && holds_nobody_up(job, pause)) {
    for (Finding& own : found) {
      if (own.id != "hang" || own.active != pause.lasted_to_end) continue;
      own.severity = Severity::Info;
      own.message += " Most ranks went on, so it may only have been waiting for their results.";
    }
    return;
  }

  const Group* odd = groups.size() > 1 ? &odd_group(job, groups) : nullptr;
  const RankAccount& named = (odd == nullptr ? groups.front() : *odd).first();
  Finding one = job.finding("hang", pause.lasted_to_end ? Severity::Critical : Severity::Warning,
                            job.host_of(named));
  one.start_seconds = pause.begin;
  one.end_seconds = pause.end;
  one.active = pause.lasted_to_end;
  const bool goes_on = pause.lasted_to_end && job.summary().attempt.status == RunStatus::Running;
  one.message =
      format("The job {} no progress for {}, from {} into the run.", goes_on ? "has made" : "made",
             show_seconds(pause.end - pause.begin), show_seconds(pause.begin));
  if (odd != nullptr) {
    blame(job, *odd, one);
    one.message += tell_others(job, groups, odd);
  } else {
    one.message +=
        format(" All {} ranks were in {}.", job.ranks().size(), place_of(job, groups.front()));
    one.advice =
        "No rank stands out. If that is a collective, look at the network and the GPUs, and for "
        "ranks that were not recorded. If such a pause is normal, raise --hang-after.";
    job.add_stack(one.evidence, named.position.stack);
  }
  one.evidence.set("share",
                   std::min((pause.end - pause.begin) / job.summary().duration_seconds, 1.0));
  if (const auto own = std::ranges::find(task->found, "hang", &Finding::id);
      own != task->found.end()) {
    if (const auto* step = own->evidence.find<std::int64_t>("last_step"))
      one.evidence.set("last_step", *step);
  }
  one.evidence.set("groups", as_evidence(job, groups));
  std::erase_if(found, [&](const Finding& other) {
    return other.id == "hang" && other.active == one.active &&
           (one.active || (other.start_seconds < pause.end && pause.begin < other.end_seconds));
  });
  found.push_back(std::move(one));
}

}  // namespace rv::findings
