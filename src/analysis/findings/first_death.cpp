#include <algorithm>
#include <csignal>
#include <set>

#include "analysis/findings/rules.hpp"
#include "analysis/ranks.hpp"

// When one task dies, the others fail or are torn down. Their hosts' clocks may disagree, so how
// each ended says more than when.
namespace rv::findings {
namespace {

enum class Cause { Memory, LoneSignal, EarlySilence, OwnFailure, Silence, Consequence };

struct Ending {
  std::size_t task = 0;
  const Finding* finding = nullptr;  // Null where the recording just stops.
  Cause cause = Cause::Silence;
  double seconds = 0;
};

bool tells_an_end(const Finding& one) {
  return one.active && (one.id == "oom-kill" || one.id == "killed" || one.id == "failed" ||
                        one.id == "terminated");
}

Cause cause_of(const TaskAccount& task, const Finding& one) {
  if (one.id == "terminated") return Cause::Consequence;
  if (one.id == "shm-full") return Cause::Memory;
  // Tasks that share a cgroup all see its kill, but only one has the victim.
  if (one.id == "oom-kill")
    return one.evidence.find<std::int64_t>("pid") != nullptr ? Cause::Memory : Cause::OwnFailure;
  // NCCL's watchdog aborts a rank whose peer is gone.
  const auto* signal = one.evidence.find<std::int64_t>("signal");
  if (signal != nullptr && *signal != SIGABRT) return Cause::LoneSignal;
  return task.died_waiting ? Cause::Consequence : Cause::OwnFailure;
}

std::vector<Ending> told_endings(const JobCase& job) {
  std::vector<Ending> endings;
  for (std::size_t i = 0; i < job.tasks().size(); ++i) {
    const TaskAccount& task = job.tasks()[i];
    const bool has_failed = job.summary().tasks[i].exit.has_failed();
    const auto one = std::ranges::find_if(task.found, [&](const Finding& each) {
      return tells_an_end(each) || (has_failed && each.active && each.id == "shm-full");
    });
    if (one != task.found.end())
      endings.push_back({i, &*one, cause_of(task, *one), one->end_seconds});
  }
  // A signal that most tasks got is the launcher's, unless it came first.
  const auto signalled = std::ranges::count(endings, Cause::LoneSignal, &Ending::cause);
  const bool has_cause_elsewhere =
      std::ranges::count(endings, Cause::OwnFailure, &Ending::cause) > 0;
  if (signalled > 1 && 2 * signalled >= std::ssize(job.tasks()) && has_cause_elsewhere) {
    for (Ending& one : endings) {
      if (one.cause == Cause::LoneSignal) one.cause = Cause::OwnFailure;
    }
  }
  return endings;
}

// A recording that stops before any other task ends has lost its node, or was killed with its task.
void add_silent_tasks(const JobCase& job, std::vector<Ending>& endings) {
  constexpr double kUnwritten = 1;
  constexpr double kClearLead = 30;
  const Summary& run = job.summary();
  double first_end = to_seconds(kForever);
  double shortest_life = first_end;
  std::set<std::size_t> told;
  for (const Ending& one : endings) {
    first_end = std::min(first_end, one.seconds);
    shortest_life = std::min(shortest_life, one.seconds - run.tasks[one.task].start_seconds);
    told.insert(one.task);
  }
  const bool was_outlived = std::ranges::any_of(
      run.tasks, [](const TaskSummary& one) { return one.status != RunStatus::Interrupted; });
  const double last_end =
      std::ranges::max_element(run.tasks, {}, &TaskSummary::end_seconds)->end_seconds;
  for (std::size_t i = 0; i < run.tasks.size(); ++i) {
    const double end = run.tasks[i].end_seconds;
    if (run.tasks[i].status != RunStatus::Interrupted || told.contains(i)) continue;
    if (end >= std::min(first_end, run.start_seconds + run.duration_seconds + kUnwritten)) continue;
    if (!was_outlived && end + kClearLead > last_end) continue;
    // A slow clock makes an end seem early, and a late start makes a life short. Neither does both.
    const bool is_early = end + kUnwritten < first_end &&
                          end + kUnwritten - run.tasks[i].start_seconds < shortest_life;
    endings.push_back({i, nullptr, is_early ? Cause::EarlySilence : Cause::Silence, end});
  }
}

// On one host the order is known. A large process takes a while to die for lack of memory.
Ending first_of(const JobCase& job, const std::vector<Ending>& endings) {
  constexpr double kLongestDying = 30;
  const auto time = [](const Ending& one) {
    return one.seconds - (one.cause == Cause::Memory ? kLongestDying : 0);
  };
  std::map<std::string, Ending> by_host;
  for (const Ending& one : endings) {
    const auto [first, is_new] = by_host.try_emplace(job.summary().tasks[one.task].host, one);
    // The last second of a recording that was killed is unwritten, which makes it seem early.
    const auto order = [&](const Ending& each) {
      return std::pair{each.cause >= Cause::Silence ? each.cause : Cause::Memory, time(each)};
    };
    if (order(one) < order(first->second)) first->second = one;
  }
  return std::ranges::min_element(
             by_host, {},
             [](const auto& one) { return std::pair{one.second.cause, one.second.seconds}; })
      ->second;
}

Finding tell_silence(const JobCase& job, const Ending& first, const std::vector<Ending>& endings) {
  const std::vector<TaskSummary>& tasks = job.summary().tasks;
  const std::string& host = tasks[first.task].host;
  std::set<std::size_t> silent;
  for (const Ending& one : endings) {
    if (one.finding == nullptr && tasks[one.task].host == host) silent.insert(one.task);
  }
  std::vector<const RankAccount*> lost;
  std::vector<int> numbers;
  for (const RankAccount& rank : job.ranks()) {
    if (!silent.contains(rank.task)) continue;
    lost.push_back(&rank);
    numbers.push_back(rank.rank);
  }
  const bool is_whole_host =
      std::ranges::count(tasks, host, &TaskSummary::host) == std::ssize(silent);
  const bool did_harm =
      endings.size() > silent.size() || job.summary().attempt.status == RunStatus::Running;
  Finding one = job.finding("killed", did_harm ? Severity::Critical : Severity::Warning, host);
  one.start_seconds = one.end_seconds = first.seconds;
  one.message =
      format("The recording of {} stops after {} with no ending, while the others went on. {}",
             numbers.empty() ? host : format("{} on {}", show_ranks(numbers), host),
             show_seconds(first.seconds),
             is_whole_host
                 ? "The node probably failed or lost its disk, or all of the job on it was killed."
                 : "It was probably killed, and its recorder with it.");
  one.advice = format("Look up {} in the scheduler's log, and in its own kernel's.", host);
  one.evidence.set("cause", std::string("unknown"));
  one.evidence.set("probable", true);
  if (!lost.empty()) {
    job.identify(one.evidence, *lost.front());
    job.add_stack(one.evidence, lost.front()->position.stack);
  }
  return one;
}

}  // namespace

// Replaces what each recording says of its own end.
void find_first_death(const JobCase& job, Findings& found) {
  if (job.tasks().size() < 2) return;
  std::vector<Ending> endings = told_endings(job);
  add_silent_tasks(job, endings);
  if (endings.empty()) return;
  const Ending first = first_of(job, endings);
  std::erase_if(found, tells_an_end);
  if (first.finding != nullptr && !tells_an_end(*first.finding)) return;

  Finding one = first.finding == nullptr ? tell_silence(job, first, endings) : *first.finding;
  if (first.finding != nullptr && one.id != "terminated") {
    if (job.summary().hosts.size() > 1)
      one.message += format(" That was on {}.", job.summary().tasks[first.task].host);
    if (const std::size_t later = endings.size() - 1; later > 0)
      one.message += format(" {} other task{} ended after it.", later, later == 1 ? "" : "s");
  }
  found.push_back(std::move(one));
}

}  // namespace rv::findings
