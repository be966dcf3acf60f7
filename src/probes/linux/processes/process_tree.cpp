#include "probes/linux/processes/process_tree.hpp"

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"

namespace rv {
namespace {

std::string children_path(int pid) {
  return format("/proc/{0}/task/{0}/children", pid);
}

}  // namespace

ProcessTree::ProcessTree(TreeOptions options, SubjectIds& ids)
    : options_(std::move(options)),
      ids_(ids),
      own_pid_(getpid()),
      has_children_files_(access(children_path(own_pid_).c_str(), R_OK) == 0),
      exits_(epoll_create1(EPOLL_CLOEXEC)),
      orphans_file_(children_path(own_pid_)) {}

TrackedProcess* ProcessTree::find(int pid) const {
  const auto found = by_pid_.find(pid);
  return found == by_pid_.end() ? nullptr : found->second;
}

void ProcessTree::add_process(int pid, Nanos now, RecordSink& sink) {
  if (find(pid) != nullptr || options_.is_ours(pid)) return;
  auto process = TrackedProcess::open(pid, now, options_.is_wrapped || now != began_,
                                      options_.hides_arguments);
  if (!process) return;
  const bool is_root = processes_.empty() && pid == options_.root;
  const int parent_pid = process->stat().parent_pid;
  const TrackedProcess* parent = find(parent_pid);
  const bool is_adopted = options_.is_wrapped && parent_pid == own_pid_;
  if (!is_root && parent == nullptr && !is_adopted) return;

  process->begin_subject(ids_.next(), parent, is_root, sink);
  epoll_event once{.events = EPOLLIN | EPOLLONESHOT, .data = {.fd = pid}};
  epoll_ctl(exits_.get(), EPOLL_CTL_ADD, process->exit_signal().get(), &once);
  by_pid_[pid] = process.get();
  processes_.push_back(std::move(process));
}

void ProcessTree::refresh(Nanos now, bool everything, RecordSink& sink) {
  if (!began_) {
    began_ = now;
    add_process(options_.root, now, sink);
  }
  for (const auto& process : processes_) process->read_clock();
  const std::size_t known = processes_.size();
  find_new_processes(now, everything, sink);
  // The list grows as children are found.
  for (std::size_t i = 0; i < processes_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    if (i >= known) processes_[i]->read_clock();
    for (const int child : processes_[i]->refresh(now, everything, new_pids_))
      add_process(child, now, sink);
    peak_rss_ = std::max(peak_rss_, processes_[i]->peak_rss());
  }
  is_at_rest_ = std::ranges::all_of(processes_, &TrackedProcess::is_at_rest);
  if (is_at_rest_) return;
  catch_up_after_growth(now);
  reconcile(now);
}

// Freeing huge pages takes too little CPU time to get a process read. Beside another's growth, its
// old size would make a false peak.
void ProcessTree::catch_up_after_growth(Nanos now) {
  std::int64_t rss = 0;
  for (const auto& process : processes_) rss += process->memory().value_or(ProcessMemory{}).rss;
  constexpr std::int64_t kNotableGrowth = 4 << 20;
  if (rss - std::exchange(last_rss_, rss) < kNotableGrowth) return;
  for (const auto& process : processes_) process->catch_up(now);
}

// This can miss a process. Each process also lists its threads' children about once a second, which
// finds the rest.
void ProcessTree::find_new_processes(Nanos now, bool everything, RecordSink& sink) {
  const bool is_due = everything || is_due_again(now, orphans_listed_, kSecond);
  // A job that has not run has started nothing.
  if (!is_due && std::ranges::none_of(processes_, &TrackedProcess::has_run)) {
    has_skipped_pids_ = true;
    return;
  }
  const bool is_complete = try_new_pids(now, sink);
  if (!is_complete) new_pids_.last_untried = now;
  if (is_due) orphans_listed_ = now;
  if (!has_children_files_) {
    if (is_due) scan_all_processes(now, sink);
    return;
  }

  std::vector<int> children;
  if (options_.is_wrapped && (is_due || !is_complete))
    children = parse_pids(orphans_file_.read().value_or(""));
  for (const auto& process : processes_) {
    if (!is_complete && process->has_run())
      std::ranges::copy(process->children_of_first_thread(), std::back_inserter(children));
  }
  for (const int child : children) add_process(child, now, sink);
}

// Pids are assigned in order, so on a quiet host the few new ones can each be checked. Returns
// false if that is not possible.
bool ProcessTree::try_new_pids(Nanos now, RecordSink& sink) {
  constexpr int kMostTried = 64;
  const auto before = last_pid_;
  last_pid_ = parse_integer<int>(trim(last_pid_file_.read().value_or("")));
  const bool has_skipped = std::exchange(has_skipped_pids_, false);
  if (!last_pid_ || last_pid_ != before) new_pids_.last = now;
  if (!before || !last_pid_ || *last_pid_ < *before) return false;
  const bool is_complete = *last_pid_ - *before <= kMostTried;
  // What the job has started after a rest is among the newest.
  if (!is_complete && !has_skipped) return false;
  for (int pid = std::max(*before, *last_pid_ - kMostTried) + 1; pid <= *last_pid_; ++pid) {
    // The CPU clock is a cheap filter: threads and processes that are gone have none.
    const auto stat = process_cpu_time(pid) ? read_process_stat(pid) : std::nullopt;
    if (stat && (find(stat->parent_pid) != nullptr || stat->parent_pid == own_pid_))
      add_process(pid, now, sink);
  }
  return is_complete;
}

void ProcessTree::scan_all_processes(Nanos now, RecordSink& sink) {
  std::multimap<int, int> children;
  for (const int pid : visible_pids()) {
    const auto stat = find(pid) == nullptr ? read_process_stat(pid) : std::nullopt;
    if (stat) children.emplace(stat->parent_pid, pid);
  }
  const auto add_children = [&](int parent) {
    for (auto [child, end] = children.equal_range(parent); child != end; ++child) {
      add_process(child->second, now, sink);
    }
  };
  add_children(own_pid_);
  for (std::size_t i = 0; i < processes_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    add_children(processes_[i]->pid());
  }
}

// Returns the nearest ancestor that still exists. If the process was reaped, its usage is in that
// ancestor's counters.
TrackedProcess* ProcessTree::nearest_present_ancestor(const TrackedProcess& gone) const {
  TrackedProcess* ancestor = find(gone.stat().parent_pid);
  for (std::size_t steps = 0; ancestor != nullptr && ancestor->is_gone(); ++steps) {
    // Reused pids could form a cycle.
    ancestor = steps < processes_.size() ? find(ancestor->stat().parent_pid) : nullptr;
  }
  return ancestor;
}

// Whether an ancestor's counters include this process's usage. A parent that is also gone may have
// included it in its last reading.
bool ProcessTree::is_absorbed(const TrackedProcess& gone) const {
  TrackedProcess* ancestor = find(gone.stat().parent_pid);
  for (std::size_t steps = 0; ancestor != nullptr && steps < processes_.size(); ++steps) {
    if (ancestor->has_absorbed(gone)) return true;
    ancestor = ancestor->is_gone() ? find(ancestor->stat().parent_pid) : nullptr;
  }
  return false;
}

// A child that is reaped between its own reading and its parent's would count twice. So when a
// parent's counters show a reaped child, the children are checked again, and when a child is gone,
// its parent is read again.
void ProcessTree::reconcile(Nanos now) {
  const auto count_gone = [&] {
    return std::ranges::count_if(processes_, &TrackedProcess::is_gone);
  };
  auto gone = count_gone();
  if (gone == 0 && std::ranges::none_of(processes_, &TrackedProcess::has_reaped_faults)) return;
  do {
    std::vector<TrackedProcess*> ancestors;
    for (const auto& process : processes_) {
      TrackedProcess* ancestor = process->is_gone() ? nearest_present_ancestor(*process) : nullptr;
      if (ancestor != nullptr && std::ranges::find(ancestors, ancestor) == ancestors.end())
        ancestors.push_back(ancestor);
    }
    for (TrackedProcess* ancestor : ancestors) ancestor->read_counters(now);
    for (const auto& process : processes_) process->check_existence();
  } while (std::exchange(gone, count_gone()) != gone);

  for (const auto& process : processes_) {
    if (process->is_gone() && !is_absorbed(*process)) finished_ += process->usage();
  }
}

void ProcessTree::remove_gone_processes() {
  std::erase_if(processes_, [&](const auto& process) {
    process->age_reaped_faults();
    if (process->info().is_root) root_exit_ = process->info().exit;
    if (process->has_exit_report()) finished_ += process->usage();
    const bool is_over = process->is_gone() || process->has_exit_report();
    if (is_over) by_pid_.erase(process->pid());
    return is_over;
  });
}

void ProcessTree::note_exits(Nanos now) {
  std::array<epoll_event, 64> events{};
  const int count = epoll_wait(exits_.get(), events.data(), events.size(), 0);
  for (int i = 0; i < count; ++i) {
    if (TrackedProcess* process = find(events.at(i).data.fd)) process->read_counters(now);
  }
}

void ProcessTree::apply_exit_report(const ExitReport& exit_report, Nanos now) {
  peak_rss_ = std::max(peak_rss_, exit_report.peak_rss_bytes);
  TrackedProcess* process = find(exit_report.pid);
  if (process != nullptr && !process->is_gone() && !process->has_exit_report()) {
    process->apply_exit_report(exit_report, now);
  } else {
    finished_ += exit_report.usage;
  }
}

bool ProcessTree::has_living() const {
  return !std::ranges::all_of(processes_, &TrackedProcess::has_ended);
}

Usage ProcessTree::total() const {
  Usage total = finished_;
  for (const auto& process : processes_) {
    if (!process->is_gone()) total += process->usage();
  }
  return total;
}

}  // namespace rv
