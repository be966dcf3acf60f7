#include "recorder/sampling/restarts.hpp"

#include <algorithm>
#include <csignal>

#include "os/clock.hpp"

namespace rv {

void RestartWatch::describe(const Subject& subject) {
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
    if (process->parent == launcher_) follow_worker(subject, *process);
  }
  next_.describe(subject);
}

void RestartWatch::follow_worker(const Subject& subject, const ProcessInfo& process) {
  // Longer than torchrun takes to start a node's ranks.
  constexpr Nanos kTimeToStartAll = 2 * kSecond;
  if (!workers_.empty() && !workers_.contains(subject.id)) {
    if (subject.ended) return;
    // When nodes come or go, this one's ranks may get other numbers.
    const bool is_renumbered =
        subject.began > workers_began_ + kTimeToStartAll &&
        std::ranges::all_of(workers_, [](const auto& one) { return one.second.has_ended; });
    const auto has_its_rank = [&](const auto& one) { return one.second.rank == process.rank; };
    if (is_renumbered || std::ranges::any_of(workers_, has_its_rank)) {
      restarted_(monotonic_now(), std::exchange(cause_, {}));
      workers_.clear();
    }
  }
  if (workers_.empty()) workers_began_ = subject.began;
  workers_[subject.id] = {process.rank.value_or(0), subject.ended.has_value()};
  if (process.exit.has_failed() && (cause_ == Exit{} || cause_.signal == SIGTERM))
    cause_ = process.exit;
}

}  // namespace rv
