#pragma once

#include <string>
#include <vector>

#include "analysis/pipeline/summary.hpp"

// Which ranks and hosts stand out, so that views of a large job can show those first.
namespace rv {

// Both add to the ranks' `oddities`.
void note_finding(const findings::Diagnosis& found, std::vector<RankSummary>& ranks);
void note_odd_figures(std::vector<RankSummary>& ranks);

// Returns the ranks that have oddities, with those that findings name first.
std::vector<const RankSummary*> odd_ranks(const std::vector<RankSummary>& ranks);

struct ShortRecording {
  std::string host;
  double end_seconds = 0;
};

// The hosts on which a recording stops, with no ending, before the job's others do. Earliest first.
std::vector<ShortRecording> hosts_that_stop_short(const Summary& summary);

// Those, then the hosts of odd ranks, then others that findings single out.
std::vector<std::string> odd_hosts(const Summary& summary);

}  // namespace rv
