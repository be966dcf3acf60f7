#include <algorithm>

#include "analysis/findings/rules.hpp"
#include "analysis/findings/stack_patterns.hpp"
#include "analysis/ranks.hpp"

// Collectives give every rank the same step time, so a late rank shows only in where its time goes:
// it has more than the others at some line, and they have that much more at the line where they
// wait.
namespace rv::findings {
namespace {

constexpr double kLateShare = 0.10;
constexpr double kVeryLateShare = 0.20;
// A rank that only hands out tasks shares no line with the others.
constexpr double kLeastInCommon = 0.02;
constexpr double kLeastInCommonElsewhere = 0.05;
constexpr Nanos kLeastLoss = 2 * kSecond;

double share_at(const RankAccount& rank, const Site& site) {
  const auto found = rank.sites.find(site);
  return found == rank.sites.end() ? 0 : static_cast<double>(found->second.time) / rank.time;
}

// Every rank's share of its time at one site.
struct Spread {
  StackId stack = kEmptyStack;
  std::vector<double> sorted;

  // The lower and the upper of the middle two.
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

std::map<Site, Spread> spreads_of(const std::vector<const RankAccount*>& ranks) {
  std::map<Site, Spread> spreads;
  for (const RankAccount* rank : ranks) {
    for (const auto& [site, place] : rank->sites) spreads.try_emplace(site, Spread{place.stack});
  }
  for (auto& [site, spread] : spreads) {
    for (const RankAccount* rank : ranks) spread.sorted.push_back(share_at(*rank, site));
    std::ranges::sort(spread.sorted);
  }
  return spreads;
}

// How one rank's time differs from the median of the others'.
struct Lag {
  const RankAccount* rank = nullptr;
  double share = 0;  // That the others wait for longer than it does.
  double common_share = 0;
  Site cause;
  double own_share_at_cause = 0;
  double usual_share_at_cause = 0;
  StackId wait = kEmptyStack;
};

bool passes_through(const StackTable& table, StackId stack, FunctionId function) {
  for (; stack != kEmptyStack; stack = table.frame(stack).caller) {
    if (table.frame(stack).function == function) return true;
  }
  return false;
}

// `loss.item()` and mpi4py's calls have no Python frame, so such a wait is only a line at which the
// others stay and this rank, which is in the same loop, does not. Of two ranks either might be the
// one that waits.
bool is_unmarked_wait(const JobCase& job, const Lag& lag, const Site& site, const Spread& spread) {
  const StackId cause = lag.rank->sites.at(lag.cause).stack;
  const auto is_bare = [&](StackId stack) { return job.code().innermost(stack) == stack; };
  const double own = share_at(*lag.rank, site);
  const double usual = spread.middle_without(own).first;
  if (!is_bare(spread.stack) || own >= usual / 2 ||
      !passes_through(job.table(), cause, site.function))
    return false;
  if (data_wait_in(job.table(), cause) != DataWait::None) return true;
  if (spread.sorted.size() == 2 || lag.common_share < kLeastInCommon) return false;
  // A rank with less work than the rest is the mirror image, with its own wait as the cause. But
  // every rank does some of the work, and the last to arrive hardly waits.
  const bool does_more_of_it = own / usual < lag.usual_share_at_cause / lag.own_share_at_cause / 2;
  const bool does_it_alone =
      lag.usual_share_at_cause == 0 && lag.common_share - own >= kLeastInCommonElsewhere;
  return !is_bare(cause) || does_more_of_it || does_it_alone;
}

Lag lag_of(const JobCase& job, const RankAccount& rank, const std::map<Site, Spread>& spreads) {
  Lag lag{&rank};
  std::pair<double, Site> most_extra;
  std::pair<double, Site> most_lacking;
  std::pair<double, StackId> longest_wait;
  for (const auto& [site, spread] : spreads) {
    const double own = share_at(rank, site);
    const double extra = own - spread.median_without(own);
    lag.common_share += own - std::max(extra, 0.0);
    if (site.awaits_ranks) {
      lag.share -= extra;
      longest_wait = std::max(longest_wait, {-extra, spread.stack});
    } else {
      most_extra = std::max(most_extra, {extra, site});
      most_lacking = std::max(most_lacking, {-extra, site});
    }
  }
  if (most_extra.first <= 0) return {&rank};
  lag.cause = most_extra.second;
  lag.own_share_at_cause = share_at(rank, lag.cause);
  lag.usual_share_at_cause = spreads.at(lag.cause).median_without(lag.own_share_at_cause);
  lag.wait = longest_wait.second;
  const auto [lack, site] = most_lacking;
  if (lack > longest_wait.first && is_unmarked_wait(job, lag, site, spreads.at(site))) {
    lag.share += lack;
    lag.wait = spreads.at(site).stack;
  }
  return lag;
}

// One that was seen for much less time than the rest was not seen at the same work.
std::vector<const RankAccount*> comparable_ranks(const JobCase& job) {
  Nanos longest = 0;
  for (const RankAccount& rank : job.ranks()) longest = std::max(longest, rank.time);
  std::vector<const RankAccount*> ranks;
  for (const RankAccount& rank : job.ranks()) {
    if (rank.time > longest / 2) ranks.push_back(&rank);
  }
  return ranks;
}

std::string advice_for(const JobCase& job, const Lag& lag, StackId cause) {
  const bool is_only_one = lag.usual_share_at_cause < lag.own_share_at_cause / 10;
  if (is_only_one && lag.rank->position.site == lag.cause &&
      std::ranges::any_of(job.tasks(), &TaskAccount::died_waiting) &&
      !lag.rank->process.exit.code) {
    return "It was still there when the job ended, so it may have hung. If that work only takes "
           "long, do it in the background or raise the process group's `timeout`.";
  }
  if (data_wait_in(job.table(), cause) != DataWait::None) {
    return "Its input is slower than the others': look at its share of the data, its loader "
           "workers "
           "and its host's storage.";
  }
  return is_only_one
             ? "Only this rank does that work. Do it less often, in the background, or on every "
               "rank."
             : "The others do the same work faster. Balance the batches, and look at what else "
               "runs "
               "on its host and which CPUs it was given.";
}

}  // namespace

void find_straggler(const JobCase& job, Findings& found) {
  const std::vector<const RankAccount*> ranks = comparable_ranks(job);
  if (ranks.size() < 2 || !job.has_collectives()) return;
  const std::map<Site, Spread> spreads = spreads_of(ranks);
  std::vector<Lag> lags;
  lags.reserve(ranks.size());
  for (const RankAccount* rank : ranks) lags.push_back(lag_of(job, *rank, spreads));
  const Lag& worst = *std::ranges::max_element(lags, {}, &Lag::share);
  const double loss = worst.share * static_cast<double>(worst.rank->time);
  if (worst.share < kLateShare || loss < kLeastLoss) return;

  const StackId cause = worst.rank->sites.at(worst.cause).stack;
  Finding one = job.finding("straggler",
                            worst.share >= kVeryLateShare ? Severity::Critical : Severity::Warning,
                            job.host_of(*worst.rank));
  one.message = format(
      "The {} for {} for {} of the time. It spends {} of its own in {}, against their {}. They "
      "wait "
      "in {}.",
      ranks.size() == 2 ? "other rank waits" : "other ranks wait", job.name(*worst.rank),
      show_share(worst.share), show_share(worst.own_share_at_cause), job.show(cause),
      show_share(worst.usual_share_at_cause), job.show(worst.wait));
  std::vector<int> alike;
  for (const Lag& lag : lags) {
    if (&lag != &worst && lag.share >= std::max(kLateShare, worst.share / 2))
      alike.push_back(lag.rank->rank);
  }
  if (!alike.empty()) {
    one.message += format(" {} {} late too.", capitalized(show_ranks(alike)),
                          alike.size() == 1 ? "is" : "are");
    one.evidence.set("other_late_ranks", show_numbers(alike));
  }
  one.advice = advice_for(job, worst, cause);
  job.identify(one.evidence, *worst.rank);
  one.evidence.set("share", worst.share);
  one.evidence.set("lost_seconds", loss / kSecond);
  job.add_stack(one.evidence, cause);
  found.push_back(std::move(one));
}

}  // namespace rv::findings
