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

std::vector<int> children_of_first_thread(int pid) {
  return parse_pids(read_file(children_path(pid)).value_or(""));
}

}  // namespace

ProcessTree::ProcessTree(TreeOptions options, SubjectIds& ids)
    : options_(std::move(options)),
      ids_(ids),
      own_pid_(getpid()),
      has_children_files_(access(children_path(own_pid_).c_str(), R_OK) == 0),
      exits_(epoll_create1(EPOLL_CLOEXEC)) {}

TrackedProcess* ProcessTree::find(int pid) const {
  const auto found = by_pid_.find(pid);
  return found == by_pid_.end() ? nullptr : found->second;
}

void ProcessTree::admit(int pid, Nanos now, RecordSink& sink) {
  if (find(pid) != nullptr || options_.is_ours(pid)) return;
  auto process = TrackedProcess::open(pid, now, options_.is_wrapped || now != began_);
  if (!process) return;
  const bool is_root = processes_.empty() && pid == options_.root;
  const int parent_pid = process->stat().parent_pid;
  const TrackedProcess* parent = find(parent_pid);
  const bool is_adopted = options_.is_wrapped && parent_pid == own_pid_;
  if (!is_root && parent == nullptr && !is_adopted) return;

  process->introduce(ids_.next(), parent != nullptr ? parent->subject() : kNoSubject, is_root,
                     sink);
  epoll_event once{.events = EPOLLIN | EPOLLONESHOT, .data = {.fd = pid}};
  epoll_ctl(exits_.get(), EPOLL_CTL_ADD, process->exit_signal().get(), &once);
  by_pid_[pid] = process.get();
  processes_.push_back(std::move(process));
}

void ProcessTree::refresh(Nanos now, bool everything, RecordSink& sink) {
  if (!began_) {
    began_ = now;
    admit(options_.root, now, sink);
  }
  find_newcomers(now, everything, sink);
  // The list grows as children are found.
  for (std::size_t i = 0; i < processes_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    for (const int child : processes_[i]->refresh(now, everything)) admit(child, now, sink);
    peak_rss_ = std::max(peak_rss_, processes_[i]->peak_rss());
  }
  reconcile(now);
}

// Each process also lists its threads' children about once a second, which catches what this
// misses.
void ProcessTree::find_newcomers(Nanos now, bool everything, RecordSink& sink) {
  const bool is_complete = try_new_pids(now, sink);
  const bool is_due = everything || now - orphans_listed_ >= kSecond;
  if (is_due) orphans_listed_ = now;
  if (!has_children_files_) {
    if (is_due) scan_all_processes(now, sink);
    return;
  }

  std::vector<int> parents;
  if (options_.is_wrapped && (is_due || !is_complete)) parents.push_back(own_pid_);
  for (const auto& process : processes_) {
    if (!is_complete && process->has_run()) parents.push_back(process->pid());
  }
  for (const int parent : parents) {
    for (const int child : children_of_first_thread(parent)) admit(child, now, sink);
  }
}

// Pids are handed out in order, so on a quiet host the few new ones can simply be tried.
bool ProcessTree::try_new_pids(Nanos now, RecordSink& sink) {
  constexpr int kMostTried = 64;
  const auto before = last_pid_;
  last_pid_ = parse_integer<int>(trim(last_pid_file_.read().value_or("")));
  if (!before || !last_pid_ || *last_pid_ < *before || *last_pid_ - *before > kMostTried)
    return false;
  for (int pid = *before + 1; pid <= *last_pid_; ++pid) {
    // Threads, and processes that are already gone, have no clock.
    const auto stat = process_cpu_time(pid) ? read_process_stat(pid) : std::nullopt;
    if (stat && (find(stat->parent_pid) != nullptr || stat->parent_pid == own_pid_))
      admit(pid, now, sink);
  }
  return true;
}

void ProcessTree::scan_all_processes(Nanos now, RecordSink& sink) {
  std::multimap<int, int> children;
  for (const std::string& name : list_directory("/proc").value_or(std::vector<std::string>())) {
    const auto pid = parse_integer<int>(name);
    const auto stat = pid && find(*pid) == nullptr ? read_process_stat(*pid) : std::nullopt;
    if (stat) children.emplace(stat->parent_pid, *pid);
  }
  const auto admit_children = [&](int parent) {
    for (auto [child, end] = children.equal_range(parent); child != end; ++child) {
      admit(child->second, now, sink);
    }
  };
  admit_children(own_pid_);
  for (std::size_t i = 0; i < processes_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    admit_children(processes_[i]->pid());
  }
}

// The nearest ancestor whose counters can show what became of a process's usage.
TrackedProcess* ProcessTree::heir_of(const TrackedProcess& gone) const {
  TrackedProcess* heir = find(gone.stat().parent_pid);
  for (std::size_t steps = 0; heir != nullptr && heir->is_gone(); ++steps) {
    // Reused pids could form a cycle.
    heir = steps < processes_.size() ? find(heir->stat().parent_pid) : nullptr;
  }
  return heir;
}

// A parent that is gone as well may have shown the child in its last reading.
bool ProcessTree::is_absorbed(const TrackedProcess& gone) const {
  TrackedProcess* ancestor = find(gone.stat().parent_pid);
  for (std::size_t steps = 0; ancestor != nullptr && steps < processes_.size(); ++steps) {
    if (ancestor->has_absorbed(gone)) return true;
    ancestor = ancestor->is_gone() ? find(ancestor->stat().parent_pid) : nullptr;
  }
  return false;
}

// A child may be reaped between its reading and its parent's, and would then count twice. So after
// a parent has gained, the children are checked again, and after a child has gone, the parent is.
void ProcessTree::reconcile(Nanos now) {
  const auto count_gone = [&] {
    return std::ranges::count_if(processes_, &TrackedProcess::is_gone);
  };
  auto gone = count_gone();
  if (gone == 0 && std::ranges::none_of(processes_, &TrackedProcess::has_gains)) return;
  do {
    std::vector<TrackedProcess*> heirs;
    for (const auto& process : processes_) {
      TrackedProcess* heir = process->is_gone() ? heir_of(*process) : nullptr;
      if (heir != nullptr && std::ranges::find(heirs, heir) == heirs.end()) heirs.push_back(heir);
    }
    for (TrackedProcess* heir : heirs) heir->read_counters(now);
    for (const auto& process : processes_) process->check_existence();
  } while (std::exchange(gone, count_gone()) != gone);

  for (const auto& process : processes_) {
    if (process->is_gone() && !is_absorbed(*process)) finished_ += process->usage();
  }
}

void ProcessTree::forget_the_gone() {
  std::erase_if(processes_, [&](const auto& process) {
    process->age_gains();
    if (process->info().is_root) root_exit_ = process->info().exit;
    if (process->is_settled()) finished_ += process->usage();
    const bool is_over = process->is_gone() || process->is_settled();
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

void ProcessTree::settle(const FinalAccount& account, Nanos now) {
  peak_rss_ = std::max(peak_rss_, account.peak_rss_bytes);
  TrackedProcess* process = find(account.pid);
  if (process != nullptr && !process->is_gone() && !process->is_settled()) {
    process->settle(account, now);
  } else {
    finished_ += account.usage;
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
