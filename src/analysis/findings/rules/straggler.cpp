// Collectives give every rank the same step time, so a late rank shows only in where its time goes.
// It spends more than the others at some line, and they spend that much more where they wait.

#include <algorithm>

#include "analysis/findings/rules/rules.hpp"
#include "model/pointers.hpp"

namespace rv::findings {
namespace {

double share_at(const RankFacts& rank, const RankLine& line) {
  const auto found = rank.lines.find(line);
  return found == rank.lines.end() ? 0 : static_cast<double>(found->second.time) / rank.time;
}

// Every rank's share of its time at one line.
struct LineShares {
  StackId stack = kEmptyStack;
  std::vector<double> sorted;

  // Returns the lower and the upper of the middle two.
  std::pair<double, double> middle_without(double own) const {
    const std::size_t place = std::ranges::lower_bound(sorted, own) - sorted.begin();
    const auto other = [&](std::size_t index) { return sorted[index + (index >= place ? 1 : 0)]; };
    const std::size_t count = sorted.size() - 1;
    return {other((count - 1) / 2), other(count / 2)};
  }
  double median_without(double own) const {
    const auto [lower, upper] = middle_without(own);
    return (lower + upper) / 2;
  }
};

std::map<RankLine, LineShares> shares_by_line(const std::vector<const RankFacts*>& ranks) {
  std::map<RankLine, LineShares> lines;
  for (const RankFacts* rank : ranks) {
    for (const auto& [line, spot] : rank->lines) lines.try_emplace(line, LineShares{spot.stack});
  }
  for (auto& [line, shares] : lines) {
    for (const RankFacts* rank : ranks) shares.sorted.push_back(share_at(*rank, line));
    std::ranges::sort(shares.sorted);
  }
  return lines;
}

// How one rank's time differs from the median of the others'.
struct Lag {
  const RankFacts* rank = nullptr;
  double share = 0;         // How much more of their time the others wait than it does.
  double common_share = 0;  // How much of its time it spends as they do.
  RankLine cause;
  double own_share = 0;  // At the cause.
  double usual_share = 0;
  StackId wait = kEmptyStack;
};

bool passes_through(const StackTable& table, StackId stack, FunctionId function) {
  for (; stack != kEmptyStack; stack = table.frame(stack).caller) {
    if (table.frame(stack).function == function) return true;
  }
  return false;
}

// `loss.item()` and mpi4py's calls have no Python frame. Such a wait shows only as a line at which
// the others stay and this rank, which is in the same loop, does not.
bool is_unmarked_wait(const JobFacts& job, const Lag& lag, const RankLine& line,
                      const LineShares& shares) {
  const StackId cause = lag.rank->lines.at(lag.cause).stack;
  const double own = share_at(*lag.rank, line);
  const double usual = shares.middle_without(own).first;
  if (!job.ends_in_user_code(shares.stack) || own >= kUnmarkedWait * usual ||
      !passes_through(job.table(), cause, line.function))
    return false;
  if (data_wait_in(job.table(), cause)) return true;
  // Of two ranks, either might be the one that waits.
  if (shares.sorted.size() == 2 || lag.common_share < kLeastSharedWork) return false;
  // A rank with less work than the rest looks the same, with its own wait as the cause. But every
  // rank does some of the work, and the last to arrive hardly waits.
  const bool does_more_of_it = own / usual < kUnmarkedWait * lag.usual_share / lag.own_share;
  const bool does_it_alone =
      lag.usual_share == 0 && lag.common_share - own >= kLeastSharedWorkElsewhere;
  return !job.ends_in_user_code(cause) || does_more_of_it || does_it_alone;
}

Lag lag_of(const JobFacts& job, const RankFacts& rank,
           const std::map<RankLine, LineShares>& lines) {
  Lag lag{&rank};
  std::pair<double, RankLine> most_extra;
  std::pair<double, RankLine> most_lacking;
  std::pair<double, StackId> longest_wait;
  for (const auto& [line, shares] : lines) {
    const double own = share_at(rank, line);
    const double extra = own - shares.median_without(own);
    lag.common_share += own - std::max(extra, 0.0);
    if (line.awaits_ranks) {
      lag.share -= extra;
      longest_wait = std::max(longest_wait, {-extra, shares.stack});
    } else {
      most_extra = std::max(most_extra, {extra, line});
      most_lacking = std::max(most_lacking, {-extra, line});
    }
  }
  if (most_extra.first <= 0) return {&rank};
  lag.cause = most_extra.second;
  lag.own_share = share_at(rank, lag.cause);
  lag.usual_share = lines.at(lag.cause).median_without(lag.own_share);
  lag.wait = longest_wait.second;
  const auto [lack, line] = most_lacking;
  if (lack > longest_wait.first && is_unmarked_wait(job, lag, line, lines.at(line))) {
    lag.share += lack;
    lag.wait = lines.at(line).stack;
  }
  return lag;
}

Straggler::Cause cause_of(const JobFacts& job, const Lag& lag, StackId stack) {
  using enum Straggler::Cause;
  const bool is_only_one = lag.usual_share < kWorkOfOneRank * lag.own_share;
  if (is_only_one && lag.rank->position.line == lag.cause && !lag.rank->process.exit.code &&
      std::ranges::any_of(job.tasks(), &TaskFacts::died_waiting))
    return MayHaveHung;
  if (data_wait_in(job.table(), stack)) return SlowInput;
  return is_only_one ? WorkOfItsOwn : SlowAtSameWork;
}

}  // namespace

std::vector<Straggler> find_straggler(const JobFacts& job) {
  // A rank that was seen for much less time than the rest was not seen at the same work.
  Nanos longest = 0;
  for (const RankFacts& rank : job.ranks()) longest = std::max(longest, rank.time);
  std::vector<const RankFacts*> ranks = pointers_to(job.ranks());
  std::erase_if(ranks, [&](const auto* one) { return one->time <= kComparableRankTime * longest; });
  if (ranks.size() < 2 || !job.has_collectives()) return {};

  const auto lines = shares_by_line(ranks);
  std::vector<Lag> lags;
  lags.reserve(ranks.size());
  for (const RankFacts* rank : ranks) lags.push_back(lag_of(job, *rank, lines));
  const Lag& worst = *std::ranges::max_element(lags, {}, &Lag::share);
  const double loss = worst.share * static_cast<double>(worst.rank->time);
  if (worst.share < kLateShare || loss < kShortestRankWait) return {};

  const StackId stack = worst.rank->lines.at(worst.cause).stack;
  Straggler found{
      job.diagnosis(critical_if(worst.share >= kVeryLateShare), job.host_of(*worst.rank)),
      cause_of(job, worst, stack),
      ranks.size(),
      worst.own_share,
      worst.usual_share,
      loss / kSecond,
      job.locate(worst.wait).value()};
  found.process = worst.rank->name();
  found.code = job.locate(stack);
  found.share = worst.share;
  for (const Lag& lag : lags) {
    if (&lag != &worst && lag.share >= std::max(kLateShare, kAlsoLate * worst.share))
      found.also_late.push_back(lag.rank->rank);
  }
  return {found};
}

}  // namespace rv::findings
