#include "analysis/findings/facts/wait_chain.hpp"

#include <algorithm>
#include <csignal>

#include "analysis/findings/facts/errors.hpp"
#include "model/text.hpp"

namespace rv::findings {
namespace {

class WaitFollower {
 public:
  WaitFollower(const RecordingFacts& run, const Stall& stall) : run_(run), stall_(stall) {}

  WaitChain follow(const ProcessFacts& first) {
    constexpr std::size_t kLongestChain = 8;
    WaitChain chain;
    for (auto next = main_of(first); next && chain.links.size() < kLongestChain;) {
      const auto seen = std::ranges::find(chain.links, next->thread->tid, &WaitChain::Link::tid);
      if (seen != chain.links.end()) {
        chain.loops_to = seen - chain.links.begin();
        break;
      }
      const Waiter waiter = *next;
      chain.links.push_back(link_of(waiter));
      if (!chain.dead) chain.dead = own_failure(waiter);
      next = named_by(waiter);
      if (next || !may_await_the_job(waiter)) continue;
      // A worker that is stuck in a task is surer evidence than a death some time before.
      next = stuck_worker(waiter);
      if (!chain.dead && !(next && runs_task(*next)))
        chain.dead = dead_producer(waiter, /*has_failed=*/true);
      if (chain.dead) next.reset();
      if (next && next->facts == waiter.facts && !runs_task(*next))
        chain.links.back().is_next_a_guess = true;
      if (!chain.dead && !next) chain.dead = dead_producer(waiter, /*has_failed=*/false);
    }
    if (chain.links.empty() || chain.dead || chain.loops_to) return chain;
    chain.tasks = tasks_of(last_);
    for (const ThreadSnapshot& thread : main_of(first)->process->threads) {
      if (thread.activity && thread.activity->io_bytes > 0 && chain.links.size() == 1 &&
          thread.tid != first.info.pid)
        chain.heartbeat = thread.name;
    }
    chain.after_fork = fork_fault_of(last_);
    return chain;
  }

 private:
  using enum ThreadWait::Kind;

  struct Waiter {
    const ProcessFacts* facts = nullptr;
    const ProcessSnapshot* process = nullptr;
    const ThreadSnapshot* thread = nullptr;
  };

  std::optional<Waiter> main_of(const ProcessFacts& facts) const {
    const auto found = stall_.processes.find(facts.id());
    if (found == stall_.processes.end()) return std::nullopt;
    return Waiter{&facts, &found->second, &found->second.main()};
  }

  bool runs_task(const Waiter& waiter) const {
    return run_.is_in(run_.stack_of(*waiter.thread), Activity::RunningTask);
  }

  // Only what the user's innermost line has called counts, since a worker's own code runs inside
  // `multiprocessing` too.
  bool calls(const Waiter& waiter, auto... activities) const {
    const StackId innermost = run_.stack_of(*waiter.thread);
    const StackId users = run_.code().innermost(innermost);
    for (StackId stack = innermost; stack != users; stack = run_.table().frame(stack).caller) {
      if ((... || (means(run_.table(), stack, activities) && run_.is_in(innermost, activities))))
        return true;
    }
    return false;
  }

  bool has_user_code(const Waiter& waiter) const {
    return run_.code().innermost(run_.stack_of(*waiter.thread)) != kEmptyStack;
  }

  WaitChain::Link link_of(const Waiter& waiter) {
    using enum Activity;
    last_ = waiter;
    const ThreadSnapshot& thread = *waiter.thread;
    WaitChain::Link link{waiter.facts->name(), thread.tid, "", run_.locate(run_.stack_of(thread))};
    link.is_overdue = thread.is_overdue;
    if (thread.wait != nullptr) link.wait = *thread.wait;
    if (thread.tid != waiter.process->pid)
      link.thread = !thread.name.empty() ? thread.name : std::to_string(thread.tid);
    const RunState state = thread.state.run_state;
    if (waiter.facts->figures.last(Metric::Stopped) > 0) {
      link.condition = ThreadCondition::Stopped;
    } else if (state == RunState::WaitingForDisk) {
      link.condition = ThreadCondition::AwaitingStorage;
    } else if (state == RunState::Sleeping || thread.wait != nullptr) {
      link.condition = ThreadCondition::Asleep;
    } else if (state != RunState::Unknown) {
      link.condition = ThreadCondition::UsingCpu;
    }
    for (const Activity activity :
         {Collective, Backward, AwaitingGpu, AwaitingLoader, AwaitingResults, AwaitingQueue,
          AwaitingChildren, AwaitingThreads}) {
      if (!link.activity && calls(waiter, activity)) link.activity = activity;
    }
    return link;
  }

  // Returns the thread that the wait itself points to.
  std::optional<Waiter> named_by(const Waiter& waiter) const {
    const ThreadWait* wait = waiter.thread->wait;
    if (wait == nullptr) return std::nullopt;
    if (const ThreadSnapshot* holder = waiter.process->thread(wait->awaited_thread))
      return Waiter{waiter.facts, waiter.process, holder};
    // A queue's pipe is open in all of its users, so it names nobody.
    const bool has_own_end = std::ranges::count(wait->pids, waiter.process->pid) != 0;
    if (waiter.thread->waits_on(PipeRead) && (has_own_end || wait->pids.size() > 1))
      return std::nullopt;
    // Which of a server's threads should answer is not known.
    if (waiter.thread->waits_on(SocketRead, SocketWrite, Connect)) return std::nullopt;
    std::optional<Waiter> found;
    for (const auto& [id, other] : stall_.processes) {
      const ProcessFacts* facts = run_.process(id);
      if (facts == nullptr || facts == waiter.facts ||
          std::ranges::count(wait->pids, other.pid) == 0)
        continue;
      if (!found || id == waiter.process->parent) found = main_of(*facts);
    }
    return found;
  }

  bool may_await_the_job(const Waiter& waiter) const {
    const ThreadSnapshot& thread = *waiter.thread;
    if (awaits_ranks(run_.table(), run_.stack_of(thread))) return false;
    if (thread.waits_on(Futex, PipeRead, PipeWrite, Child, Sleep, Events)) return true;
    return (thread.wait == nullptr || thread.waits_on(Unknown)) &&
           calls(waiter, Activity::AwaitingLoader, Activity::AwaitingChildren,
                 Activity::AwaitingQueue);
  }

  bool is_near_stall(Nanos time) const {
    return time > stall_.begin - kStallAfterDeath && time <= stall_.end;
  }

  std::optional<WaitChain::Dead> own_failure(const Waiter& waiter) const {
    const StackId stack = run_.stack_of(waiter.process->main());
    if (stack != kEmptyStack &&
        has_user_code({waiter.facts, waiter.process, &waiter.process->main()}))
      return std::nullopt;
    const auto error =
        last_error_of(run_, *waiter.facts, ErrorReport::Fate::EndedProgram, stall_.end);
    if (!error || !is_near_stall(error->time)) return std::nullopt;
    return WaitChain::Dead{.process = waiter.facts->name(), .error = error, .is_exiting = true};
  }

  // Returns the last thread or child of the waiter's to have ended in that way before the stall.
  std::optional<WaitChain::Dead> dead_producer(const Waiter& waiter, bool has_failed) const {
    if (!has_failed && !calls(waiter, Activity::AwaitingResults)) return std::nullopt;
    const bool polls = waiter.thread->waits_on(Sleep, PipeRead);
    if (!polls && !calls(waiter, Activity::AwaitingQueue, Activity::AwaitingThreads,
                         Activity::AwaitingChildren, Activity::AwaitingLoader))
      return std::nullopt;
    std::pair<Nanos, std::optional<WaitChain::Dead>> last;
    const auto of_thread =
        last_error_of(run_, *waiter.facts, ErrorReport::Fate::EndedThread, stall_.end);
    if (has_failed && of_thread && is_near_stall(of_thread->time))
      last = {of_thread->time, {{waiter.facts->name(), {}, of_thread}}};
    for (const ProcessFacts* child : run_.children_of(*waiter.facts)) {
      if (stall_.processes.contains(child->id()) || !child->ended() ||
          !is_near_stall(*child->ended()))
        continue;
      const Exit& exit = child->info.exit;
      const auto error = fatal_error_of(run_, *child);
      // Small commands fail harmlessly, and a parent stops the workers that it no longer needs.
      const bool is_worker = run_.is_worker(*child) || (error && child->info.command.empty()) ||
                             (has_failed && waiter.thread->waits_on(Sleep) &&
                              *child->ended() - child->began() >= kShortestWorker);
      if (!is_worker || exit.signal == SIGTERM || (exit.has_failed() || error) != has_failed)
        continue;
      if (*child->ended() > last.first)
        last = {*child->ended(), {{child->name(), exit, error, run_.locate(child->last_stack)}}};
    }
    return last.second;
  }

  // A wait for a queue or a pool names nobody, but a worker that is stuck in a task stands out.
  std::optional<Waiter> stuck_worker(const Waiter& waiter) const {
    using enum Activity;
    const bool awaits_children =
        waiter.thread->waits_on(Child, PipeRead) || calls(waiter, AwaitingChildren, AwaitingLoader);
    const bool awaits_threads = calls(waiter, AwaitingQueue, AwaitingThreads, AwaitingResults);
    std::vector<Waiter> workers;
    for (const ProcessFacts* child : run_.children_of(*waiter.facts)) {
      const auto main = main_of(*child);
      if (!main || !awaits_children) continue;
      if (main->process->runs_python() ? is_stuck_at_work(run_, stall_, *child)
                                       : waiter.thread->waits_on(Child))
        workers.push_back(*main);
    }
    for (const ThreadSnapshot& thread : waiter.process->threads) {
      const Waiter other{waiter.facts, waiter.process, &thread};
      if (!awaits_threads || &thread == waiter.thread || thread.tid == waiter.process->pid ||
          !has_user_code(other))
        continue;
      const bool is_idle = thread.wait == nullptr || thread.is_pausing() ||
                           thread.waits_on(Input) || calls(other, AwaitingQueue, AwaitingThreads);
      // A thread that reads a child's output is no consumer of a queue.
      const bool is_relay = thread.waits_on(PipeRead) && calls(waiter, AwaitingConsumers);
      if (runs_task(other) || (!is_idle && !is_relay)) workers.push_back(other);
    }
    const auto likelihood = [&](const Waiter& one) {
      return std::tuple{has_user_code(one), runs_task(one), !one.thread->activity,
                        !one.thread->waits_on(PipeRead)};
    };
    if (workers.empty()) return std::nullopt;
    const Waiter best = std::ranges::max(workers, {}, likelihood);
    const bool is_likely = has_user_code(best) || best.facts->role == Role::LoaderWorker ||
                           waiter.thread->waits_on(Child);
    return is_likely ? std::optional(best) : std::nullopt;
  }

  // The task that holds the others up has got further than they have, and is alone there.
  std::vector<WaitChain::Tasks> tasks_of(const Waiter& waiter) const {
    const auto* report = report_in<WaitReport>(waiter.process->waits);
    if (report == nullptr || waiter.thread != &waiter.process->main()) return {};
    std::vector<TaskWait> tasks = report->tasks;
    StackTable table;
    std::ranges::stable_sort(tasks, std::greater(), [&](const TaskWait& task) {
      const StackId stack = intern(task.stack, table);
      return std::tuple{
          is_in(table, stack, Activity::TaskAwaitingPeer) && !waiter.thread->waits_on(Input),
          is_in(table, stack, Activity::TaskBlocked), task.stack.size(), -task.count};
    });
    std::vector<WaitChain::Tasks> found;
    for (const TaskWait& task : tasks) {
      const auto code = run_.locate(task.stack);
      if (code && code->is_user_code) found.push_back({task.count, *code});
    }
    return found;
  }

  // A fork copies locks and thread pools, but not the threads that were to release or serve them.
  WaitChain::AfterFork fork_fault_of(const Waiter& waiter) const {
    using enum WaitChain::AfterFork;
    const ProcessFacts* parent = run_.process(waiter.process->parent);
    if (parent == nullptr || parent->info.command != waiter.facts->info.command ||
        !waiter.thread->waits_on(Futex))
      return Nothing;
    const auto is_openmp = [](const NamedFrame& frame) {
      const std::string_view library = base_name(frame.file);
      return library.starts_with("libgomp") || library.starts_with("libomp") ||
             library.starts_with("libiomp");
    };
    if (std::ranges::any_of(waiter.thread->wait->native, is_openmp)) return OpenMp;
    const bool is_alone = waiter.facts->figures.last(Metric::Threads) == 1;
    const bool is_lock = !calls(waiter, Activity::AwaitingChildren, Activity::AwaitingThreads);
    return is_alone && is_lock && !waiter.thread->wait->is_timed ? Lock : Nothing;
  }

  const RecordingFacts& run_;
  const Stall& stall_;
  Waiter last_;
};

}  // namespace

const WaitChain::Link& WaitChain::blamed() const {
  const auto is_users = [](const Link& one) { return one.code && one.code->is_user_code; };
  // A cycle has no end, and the first thread in it is the one that the user knows best.
  if (loops_to) {
    const auto found =
        std::find_if(links.begin() + static_cast<long>(*loops_to), links.end(), is_users);
    return found != links.end() ? *found : links[*loops_to];
  }
  const auto last = std::find_if(links.rbegin(), links.rend(), is_users);
  return last == links.rend() ? links.back() : *last;
}

bool WaitChain::leads_somewhere() const {
  return links.size() > 1 || loops_to || dead || !tasks.empty() ||
         (!links.empty() && !links.front().wait.object.empty());
}

void blame(const WaitChain& chain, Diagnosis& found) {
  found.process = chain.blamed().process;
  found.code = chain.tasks.empty() ? chain.blamed().code : chain.tasks.front().code;
  if (!chain.dead || !chain.dead->error || !chain.dead->error->code) return;
  found.process = chain.dead->process;
  found.error = chain.dead->error;
  found.code = found.error->code;
}

WaitChain follow_wait(const RecordingFacts& run, const Stall& stall, const ProcessFacts& process) {
  return WaitFollower(run, stall).follow(process);
}

}  // namespace rv::findings
