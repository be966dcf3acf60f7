#include "analysis/findings/job_case.hpp"

#include <algorithm>

#include "analysis/findings/death.hpp"
#include "analysis/findings/stack_patterns.hpp"
#include "analysis/findings/stalls.hpp"

namespace rv::findings {
namespace {

// The time in each stack, without the stalls.
std::map<StackId, Nanos> working_time(const Case& run, const Process& trainer) {
  std::map<StackId, Nanos> times;
  for (const auto& [stack, spent] : trainer.main_thread) times[stack] = spent.time;
  for (const Stall& stall : run.history.stalls()) {
    const StackId stack = stack_during(run, stall, trainer);
    if (stack != kEmptyStack) times[stack] -= stall.end - stall.begin;
  }
  std::erase_if(times, [&](const auto& one) {
    return one.second <= 0 || one.first == kEmptyStack || is_importing(run.table(), one.first) ||
           is_joining_ranks(run.table(), one.first);
  });
  return times;
}

// A script may run its launcher more than once, and then a rank's number comes up again.
std::vector<const Process*> latest_trainers(const Case& run) {
  std::map<int, const Process*> by_rank;
  for (const auto& [id, process] : run.processes()) {
    if (process.role != Role::Trainer || !process.rank) continue;
    const int rank = *process.rank;
    if (by_rank.contains(rank)) {
      const Nanos began = process.began();
      std::erase_if(by_rank, [&](const auto& one) {
        return one.second->ended().value_or(kForever) <= began;
      });
    }
    by_rank[rank] = &process;
  }
  std::vector<const Process*> trainers;
  trainers.reserve(by_rank.size());
  for (const auto& [rank, process] : by_rank) trainers.push_back(process);
  return trainers;
}

}  // namespace

void JobCase::add(const Case& run, Findings found) {
  if (tasks_.empty()) environment_ = run.outline.header.environment;
  const Activity& activity = run.history.activity();
  const auto death = find_death(run);
  TaskAccount task{.found = std::move(found),

                   .awaits_input = activity.awaits_input(),
                   .is_whole_success = findings::is_whole_success(run),
                   .died_waiting = death && death->first != nullptr &&
                                   awaits_ranks(run.table(), death->first->last_stack)};
  if (!run.history.stalls().empty()) {
    const Stall& stall = run.history.stalls().back();
    task.pause = {run.recording.elapsed(stall.begin), run.recording.elapsed(stall.end),
                  lasted_to_end(run, stall)};
  }
  tasks_.push_back(std::move(task));
  for (const Process* trainer : latest_trainers(run)) add_rank(run, *trainer);
}

void JobCase::add_rank(const Case& run, const Process& trainer) {
  RankAccount rank{*trainer.rank, tasks_.size() - 1, trainer.info};
  if (const auto ended = trainer.ended()) rank.end_seconds = run.recording.elapsed(*ended);
  has_collectives_ = has_collectives_ || trainer.info.rank_source == RankSource::Mpi ||
                     std::ranges::any_of(trainer.main_thread, [&](const auto& one) {
                       return is_in_collective(run.table(), one.first);
                     });

  std::map<std::tuple<FunctionId, int, bool>, std::pair<Place, Nanos>> sums;
  for (const auto& [stack, time] : working_time(run, trainer)) {
    const Frame& frame = run.table().frame(run.code().responsible(stack));
    auto& [commonest, sum] = sums[{frame.function, frame.line, awaits_ranks(run.table(), stack)}];
    if (time > commonest.time) commonest = {stack, time};
    sum += time;
    rank.time += time;
  }
  for (const auto& [key, one] : sums) {
    rank.sites[site_of(run, one.first.stack)] = {take(run.table(), one.first.stack), one.second};
  }
  rank.position = position_of(run, trainer);
  ranks_.push_back(std::move(rank));
}

Site JobCase::site_of(const Case& run, StackId stack) {
  if (stack == kEmptyStack) return {};
  const StackId own = take(run.table(), run.code().responsible(stack));
  return {table().frame(own).function, table().frame(own).line, awaits_ranks(run.table(), stack)};
}

Position JobCase::position_of(const Case& run, const Process& trainer) {
  const auto& stalls = run.history.stalls();
  const StackId stuck = stalls.empty() ? kEmptyStack : stack_during(run, stalls.back(), trainer);
  const StackId stack = stuck == kEmptyStack ? trainer.last_stack : stuck;
  Position position{take(run.table(), stack), site_of(run, stack)};
  if (stuck == kEmptyStack) {
    const Nanos lately = trainer.ended().value_or(run.end) - run.outline.header.hang_after / 2;
    position.is_busy = run.history.activity().busy_since(lately).contains(trainer.id());
    return position;
  }
  position.doing = doing_during(stalls.back(), trainer);
  position.is_busy = stalls.back().busy.contains(trainer.id());
  if (const Process* worker = awaited_worker(run, stalls.back(), trainer)) {
    position.worker_pid = worker->info.pid;
    position.worker_stack = take(run.table(), stack_during(run, stalls.back(), *worker));
  }
  return position;
}

void JobCase::close(const Summary& whole) {
  summary_ = &whole;
  StackBook::close();
  std::ranges::stable_sort(ranks_, {}, &RankAccount::rank);
}

bool JobCase::is_whole_success() const {
  return std::ssize(tasks_) >= summary_->expected_tasks &&
         std::ranges::all_of(tasks_, &TaskAccount::is_whole_success);
}

std::optional<std::string> JobCase::variable(const std::string& name) const {
  const auto found = environment_.find(name);
  return found == environment_.end() ? std::nullopt : std::optional(found->second);
}

Finding JobCase::finding(const char* id, Severity severity, const std::string& host) const {
  Finding one{.id = id,
              .severity = severity,
              .start_seconds = summary_->start_seconds,
              .end_seconds = summary_->start_seconds + summary_->duration_seconds};
  one.evidence.set("host", host);
  return one;
}

const std::string& JobCase::host_of(const RankAccount& rank) const {
  return summary_->tasks[rank.task].host;
}

std::string JobCase::name(const RankAccount& rank) const {
  return format("rank {} (pid {}{})", rank.rank, rank.process.pid,
                summary_->hosts.size() > 1 ? " on " + host_of(rank) : "");
}

void JobCase::identify(Evidence& evidence, const RankAccount& rank) const {
  evidence.set("pid", rank.process.pid);
  evidence.set("process", rank.process.name);
  evidence.set("rank", rank.rank);
}

}  // namespace rv::findings
