#include <algorithm>

#include "analysis/findings/rules.hpp"

namespace rv::findings {

// A rank that runs out of data ends well, and the failure is that of the rank it leaves waiting.
void name_early_leaver(const JobCase& job, Findings& found) {
  const auto failure = std::ranges::find(found, "failed", &Finding::id);
  if (failure == found.end()) return;
  const auto* number = failure->evidence.find<std::int64_t>("rank");
  if (number == nullptr) return;
  const auto failed = std::ranges::find(job.ranks(), *number, &RankAccount::rank);
  if (failed == job.ranks().end() || !job.tasks()[failed->task].died_waiting) return;

  const RankAccount* leaver = nullptr;
  for (const RankAccount& rank : job.ranks()) {
    if (rank.process.exit.code != 0 || !rank.end_seconds) continue;
    if (leaver == nullptr || rank.end_seconds < leaver->end_seconds) leaver = &rank;
  }
  if (leaver == nullptr) return;
  failure->message += format(" {} exited with code 0 after {}.", capitalized(job.name(*leaver)),
                             show_seconds(*leaver->end_seconds));
  failure->advice +=
      " If that is about a lost peer, give every rank the same number of batches, as "
      "`DistributedSampler` does.";
  failure->evidence.set("early_rank", leaver->rank);
}

}  // namespace rv::findings
