#include "probes/linux/processes/thread_stats.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "model/format.hpp"
#include "model/text.hpp"
#include "os/file.hpp"

namespace rv {
namespace {

std::string thread_path(int pid, int tid, std::string_view name) {
  return format("/proc/{}/task/{}/{}", pid, tid, name);
}

}  // namespace

ThreadStats::ThreadStats(int pid) : pid_(pid), children_(thread_path(pid, pid, "children")) {}

void ThreadStats::list_threads(int thread_count) {
  std::vector<int> tids{pid_};
  if (thread_count != 1) {
    const auto names = list_directory(format("/proc/{}/task", pid_));
    if (!names || names->empty()) return;
    tids.clear();
    for (const std::string& name : *names) tids.push_back(parse_integer<int>(name).value_or(pid_));
    std::ranges::sort(tids);
  }
  if (std::ranges::equal(tids, threads_, {}, {}, &Thread::tid)) return;
  std::vector<Thread> known = std::exchange(threads_, {});
  for (const int tid : tids) {
    const auto place = std::ranges::lower_bound(known, tid, {}, &Thread::tid);
    threads_.push_back(place != known.end() && place->tid == tid
                           ? std::move(*place)
                           : Thread{tid, ProcFile(thread_path(pid_, tid, "schedstat"))});
  }
}

bool ThreadStats::is_awake(const Thread& thread, Nanos now) const {
  constexpr Nanos kLongestNap = 5 * kSecond;
  return thread.tid == pid_ || (thread.last_run && now - *thread.last_run < kLongestNap);
}

bool ThreadStats::read(Thread& thread, Nanos now) {
  thread.is_fresh = thread.may_have_run = true;
  if (sched_getaffinity(thread.tid, sizeof thread.allowed_cpus, &thread.allowed_cpus) != 0)
    CPU_ZERO(&thread.allowed_cpus);
  // Opening a file costs several times as much as reading it.
  ProcFile& file = thread.schedstat;
  const auto current =
      parse_schedstat((is_awake(thread, now) ? file.read() : file.read_and_close()).value_or(""));
  if (!current) return false;
  const Schedstat before = std::exchange(thread.counters, *current);
  wait_time_ = wait_time_.value_or(0) + std::max<Nanos>(current->waiting - before.waiting, 0);
  explained_cpu_time_ += current->running - before.running;
  thread.may_have_run = current->running != before.running;
  // Every thread runs as it starts, which says nothing about its habits.
  if (thread.may_have_run && before.running != 0) thread.last_run = now;
  return true;
}

bool ThreadStats::awake_threads_explain(Nanos now, const Situation& situation) {
  if (std::ssize(threads_) != situation.threads) return false;
  for (Thread& thread : threads_) {
    if (is_awake(thread, now) && !read(thread, now)) return false;
  }
  // A running thread moves on between the two readings, so the margin grows with the work.
  const Nanos used = situation.cpu_time - cpu_time_at_listing_;
  return used - explained_cpu_time_ < 200 * kMicrosecond + used / 200;
}

std::vector<int> ThreadStats::children_of(int tid) {
  const auto text = tid == pid_ ? children_.read()
                                : ProcFile(thread_path(pid_, tid, "children")).read_and_close();
  return parse_pids(text.value_or(""));
}

std::vector<int> ThreadStats::list_children(Nanos now, Nanos last_new_pid, bool everything) {
  const bool lists_all = everything && last_new_pid >= all_children_listed_;
  if (lists_all) all_children_listed_ = now;
  if (!lists_all && last_new_pid < updated_.value_or(0)) return {};
  std::vector<int> children;
  for (const Thread& thread : threads_) {
    if (lists_all || thread.may_have_run || thread.tid == pid_)
      std::ranges::copy(children_of(thread.tid), std::back_inserter(children));
  }
  return children;
}

std::vector<int> ThreadStats::update(Nanos now, const Situation& situation) {
  const Nanos waited_before = wait_time_.value_or(0);
  for (Thread& thread : threads_) thread.is_fresh = thread.may_have_run = false;
  // A sleeping thread may be given another's children, or other CPUs.
  constexpr Nanos kLongestNeglect = 30 * kSecond;
  const bool everything = situation.everything || !updated_ || now - all_read_ >= kLongestNeglect;
  if (everything) all_read_ = now;
  // Starting a child takes too little CPU time to show that a sleeping thread has run.
  if (everything || situation.new_pids.last_untried >= *updated_ ||
      !awake_threads_explain(now, situation)) {
    list_threads(situation.threads);
    for (Thread& thread : threads_) {
      if (!thread.is_fresh) read(thread, now);
    }
    cpu_time_at_listing_ = situation.cpu_time;
    explained_cpu_time_ = 0;
  }
  std::vector<int> children = list_children(now, situation.new_pids.last, everything);

  cpu_set_t allowed{};
  for (const Thread& thread : threads_) CPU_OR(&allowed, &allowed, &thread.allowed_cpus);
  if (CPU_COUNT(&allowed) > 0) allowed_cpus_ = allowed;
  if (wait_time_ && updated_ && now - *updated_ >= 50 * kMillisecond) {
    const auto waited = static_cast<double>(*wait_time_ - waited_before);
    waiting_threads_ = std::min<double>(waited / (now - *updated_), threads_.size());
  }
  updated_ = now;
  return children;
}

void ThreadStats::note_idle(Nanos now) {
  waiting_threads_ = 0;
  updated_ = now;
}

}  // namespace rv
