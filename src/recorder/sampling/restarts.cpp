#include "recorder/sampling/restarts.hpp"

#include <algorithm>
#include <csignal>

namespace rv {

void RestartDetector::describe(const Subject& subject) {
  if (must_wait(subject.id)) {
    waiting_.emplace_back(subject);
    return;
  }
  const auto* process = subject.as<ProcessInfo>();
  if (process == nullptr) return next_.describe(subject);
  if (process->is_root && root_rank_ && !process->rank) {
    // A rank that calls watch() may have set RANK itself, which /proc does not show.
    Subject ranked = subject;
    std::get<ProcessInfo>(ranked.info).rank = root_rank_->number;
    std::get<ProcessInfo>(ranked.info).rank_source = root_rank_->source;
    return next_.describe(ranked);
  }
  const bool is_one_rank = root_rank_ && root_rank_->source == RankSource::Torchrun;
  if (!is_one_rank && process->rank && process->rank_source == RankSource::Torchrun) {
    if (launcher_ == kNoSubject) launcher_ = process->parent;
    if (process->parent == launcher_ && is_restarted_rank(subject, *process)) {
      first_new_ = subject.id;
      waiting_.emplace_back(subject);
      return;
    }
    if (process->parent == launcher_) follow_worker(subject, *process);
  }
  next_.describe(subject);
}

void RestartDetector::sample(const Sample& sample) {
  if (must_wait(sample.subject)) {
    waiting_.emplace_back(sample);
    return;
  }
  next_.sample(sample);
  if (!first_new_ || sample.subject != kJobSubject) return;
  restarted_(sample.time, std::exchange(cause_, {}));
  workers_.clear();
  first_new_.reset();
  for (const auto& record : std::exchange(waiting_, {})) {
    if (const auto* subject = std::get_if<Subject>(&record)) {
      describe(*subject);
    } else {
      next_.sample(std::get<Sample>(record));
    }
  }
}

bool RestartDetector::is_restarted_rank(const Subject& subject, const ProcessInfo& process) const {
  // torchrun starts all of a node's ranks within this time, even from a slow disk.
  constexpr Nanos kTimeToStartAll = 30 * kSecond;
  if (workers_.empty() || workers_.contains(subject.id) || subject.ended) return false;
  // A repeated rank shows a restart. So does a late start, because ranks may be renumbered when
  // nodes join or leave.
  return subject.began > workers_began_ + kTimeToStartAll ||
         std::ranges::any_of(workers_, [&](const auto& one) { return one.second == process.rank; });
}

void RestartDetector::follow_worker(const Subject& subject, const ProcessInfo& process) {
  if (!subject.ended) {
    if (workers_.empty()) workers_began_ = subject.began;
    workers_[subject.id] = process.rank.value_or(0);
  }
  const bool is_first_failure = cause_ == Exit{} || cause_.signal == SIGTERM;
  if (workers_.contains(subject.id) && process.exit.has_failed() && is_first_failure)
    cause_ = process.exit;
}

}  // namespace rv
