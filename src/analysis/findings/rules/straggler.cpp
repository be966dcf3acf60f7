// Collectives give every rank the same step time, so a late rank shows only in where its time goes.
// It spends more than the others on something that is not a wait, and they wait that much more.

#include <algorithm>
#include <cmath>

#include "analysis/findings/rules/lateness.hpp"
#include "model/pointers.hpp"

namespace rv::findings {
namespace {

double work_share(const RankBudget& budget, TimeUse use,
                  double RankWork::* part = &RankWork::share) {
  double sum = 0;
  for (const auto& [key, work] : budget.work) sum += key.first == use ? work.*part : 0;
  return sum;
}

// How one rank's time differs from the others'. Shares are of its working time.
struct Lag {
  const RankFacts* rank = nullptr;
  double share = 0;  // How much more of their time the others wait than it does.
  TimeUse use = TimeUse::Other;
  bool may_have_hung = false;
};

class LagFinder {
 public:
  LagFinder(const JobFacts& job, const RankList& ranks)
      : job_(job),
        ranks_(ranks),
        waiting_(ranks, [](const RankBudget& one) { return one.waiting; }),
        waiting_often_(ranks, [](const RankBudget& one) { return one.waiting_often; }),
        for_ranks_(ranks, [](const RankBudget& one) { return one.for_ranks; }),
        gpu_idle_(ranks, [](const RankBudget& one) { return one.gpu_idle.value_or(0); }) {
    for (std::size_t index = 0; index < kTimeUseNames.size(); ++index) {
      const auto use = static_cast<TimeUse>(index);
      work_.emplace_back(ranks, [=](const RankBudget& one) { return work_share(one, use); });
      cpu_wait_.emplace_back(
          ranks, [=](const RankBudget& one) { return work_share(one, use, &RankWork::cpu_wait); });
    }
  }

  Lag lag_of(const RankFacts& rank) const {
    Lag worst{&rank};
    std::pair<bool, double> most_extra;
    for (std::size_t index = 0; index < kTimeUseNames.size(); ++index) {
      const auto use = static_cast<TimeUse>(index);
      const double own = work_share(rank.budget, use);
      const double usual = work_[index].upper_middle_without(rank);
      const double extra = own - usual;
      if (!is_beyond_noise(own, usual, rank.budget)) continue;
      const Lag lag = lag_by(rank, use, extra);
      // Time in which it only waited longer for a CPU is no work of its own.
      const double extra_work = extra + cpu_wait_[index].upper_middle_without(rank) -
                                work_share(rank.budget, use, &RankWork::cpu_wait);
      if (lag.share < kLateShare || extra_work < kLeastOfLag * lag.share) continue;
      const bool recurs = 2 * work_share(rank.budget, use, &RankWork::recurring) > own;
      if (std::pair{recurs, extra} <= most_extra) continue;
      most_extra = {recurs, extra};
      worst = lag;
    }
    return worst;
  }

  // Returns the function of this activity in which the rank spends most beyond the others.
  std::pair<const RankWork*, double> slowest_work(const Lag& lag) const {
    std::tuple<double, const RankWork*, double> most{-1, nullptr, 0};
    for (const auto& [key, work] : lag.rank->budget.work) {
      if (key.first != lag.use) continue;
      if (!in_function_.contains(key)) in_function_.emplace(key, shares_in(ranks_, key));
      const double usual = in_function_.at(key).upper_middle_without(*lag.rank);
      if (work.share - usual > std::get<0>(most)) most = {work.share - usual, &work, usual};
    }
    return {std::get<1>(most), std::get<2>(most)};
  }

 private:
  Lag lag_by(const RankFacts& rank, TimeUse use, double extra) const {
    const RankBudget& own = rank.budget;
    const double waited = waiting_.lower_middle_without(rank) - own.waiting;
    // Either side can show that it happens again and again. One that hardly does anything else
    // cannot, since nothing is seen between its turns.
    const double recurring = work_share(own, use, &RankWork::recurring);
    const double often = waiting_often_.lower_middle_without(rank) - own.waiting_often;
    const bool recurs = 2 * recurring > work_share(own, use) && use != TimeUse::Forward;
    Lag lag{&rank, recurs || 2 * often > waited ? waited : std::min(waited, often), use};
    if (lag.share < kLateShare && has_died_waiting_ && !rank.process.exit.code &&
        !rank.position.line.awaits_ranks)
      return {&rank, std::min(waited, extra), use, /*may_have_hung=*/true};
    const bool waits_block = for_ranks_.lower_middle_without(rank) - own.for_ranks >= lag.share / 2;
    if (!own.has_gpu || (lag.share >= kLateShare && waits_block)) return lag;

    // With a GPU, a rank may wait in any line that launches kernels, and the host's work may be
    // hidden behind those that are queued. So the rank's own GPU must be seen to run dry.
    if (use != TimeUse::Forward) {
      const std::size_t training = static_cast<std::size_t>(TimeUse::Forward);
      lag.share += work_[training].lower_middle_without(rank) - work_share(own, TimeUse::Forward);
      if (!recurs) lag.share = std::min(lag.share, recurring);
    }
    lag.share = std::min(lag.share, extra);
    const bool runs_dry =
        own.gpu_idle.value_or(0) - gpu_idle_.upper_middle_without(rank) >= kDryGpu * lag.share;
    if (lag.share < kLateShare || !(runs_dry || slowest_work(lag).first->follows_gpu_wait))
      lag.share = 0;
    return lag;
  }

  const JobFacts& job_;
  bool has_died_waiting_ = std::ranges::any_of(job_.tasks(), &TaskFacts::died_waiting);
  const RankList& ranks_;
  RankShares waiting_;
  RankShares waiting_often_;
  RankShares for_ranks_;
  RankShares gpu_idle_;
  std::vector<RankShares> work_;  // These two are by activity.
  std::vector<RankShares> cpu_wait_;
  mutable std::map<WorkKey, RankShares> in_function_;
};

std::optional<Straggler> find_late_rank(const JobFacts& job, const RankList& ranks) {
  using enum Straggler::Cause;
  const LagFinder finder(job, ranks);
  std::vector<Lag> lags;
  for (const RankFacts* rank : ranks) lags.push_back(finder.lag_of(*rank));
  const Lag& worst = *std::ranges::max_element(lags, {}, &Lag::share);
  auto found = lateness(job, ranks, worst.rank, worst.share);
  if (!found) return std::nullopt;

  const auto [work, usual] = finder.slowest_work(worst);
  const RankBudget& budget = worst.rank->budget;
  found->cause = worst.may_have_hung                    ? MayHaveHung
                 : worst.use == TimeUse::Data           ? SlowInput
                 : usual < kWorkOfOneRank * work->share ? WorkOfItsOwn
                                                        : SlowAtSameWork;
  found->use = worst.use;
  found->code = job.locate(work->stack);
  found->own_share = work->share * budget.working.time / budget.whole;
  found->usual_share = usual * budget.working.time / budget.whole;
  found->period = work->period;
  for (const Lag& lag : lags) {
    if (&lag != &worst && lag.share >= std::max(kLateShare, kAlsoLate * worst.share))
      found->also_late.push_back(lag.rank->rank);
  }
  return found;
}

// A launcher that numbers ranks does not show that they wait for each other, but equal steps do.
bool go_in_step(const JobFacts& job, const RankList& ranks) {
  if (job.has_collectives()) return true;
  const auto [briefest, longest] =
      std::ranges::minmax(ranks, {}, [](const RankFacts* one) { return one->budget.whole; });
  if (briefest->budget.whole < kEqualSteps * longest->budget.whole) return false;
  const auto [fewest, most] =
      std::ranges::minmax(ranks, {}, [](const RankFacts* one) { return one->budget.steps; });
  if (most->budget.steps) return fewest->budget.steps >= kEqualSteps * *most->budget.steps;
  return ranks.front()->process.rank_source != RankSource::Slurm && ranks.front()->budget.has_gpu;
}

}  // namespace

std::vector<Straggler> find_straggler(const JobFacts& job) {
  // A rank that was seen for much less time than the rest was not seen at the same work.
  Nanos longest = 0;
  for (const RankFacts& rank : job.ranks()) longest = std::max(longest, rank.budget.working.time);
  RankList ranks = pointers_to(job.ranks());
  std::erase_if(ranks, [&](const RankFacts* one) {
    return one->budget.working.time <= kComparableRankTime * longest ||
           one->budget.for_peers > kCoordinatorWait;
  });
  if (ranks.size() < 2 || !go_in_step(job, ranks)) return {};

  const std::vector<RankFacts> changed = with_unnamed_wait(job, ranks);
  if (!changed.empty()) ranks = pointers_to(changed);

  std::optional<Straggler> worst;
  for (const auto& find : {find_late_rank, find_turns, find_slow_gpu}) {
    auto found = find(job, ranks);
    if (found && (!worst || found->share > kWorseLateness * *worst->share))
      worst = std::move(found);
  }
  return worst ? std::vector{*worst} : std::vector<Straggler>{};
}

}  // namespace rv::findings
