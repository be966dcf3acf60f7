#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/subjects.hpp"

namespace rv {

struct Summary;
namespace findings {
class JobCase;
}

// One rank: its trainer, with its loader workers and other helpers.
struct RankSummary {
  int rank = 0;
  std::string host;
  int pid = 0;  // The trainer's.
  std::size_t recording = 0;
  Exit exit;

  std::optional<double> cpu_cores;
  std::optional<double> peak_memory_bytes;
  std::optional<double> gpu_utilization_percent;  // Of the GPU on which it holds most.
  std::optional<double> peak_gpu_memory_bytes;
  // Of its main thread's time, in collectives, backward passes and waits for the GPU.
  std::optional<double> waiting_percent;

  // Why it stands out, such as "straggler" or "more memory". Empty if it does not.
  std::vector<std::string> oddities;
};

struct RankFigure {
  const char* key;   // In JSON.
  const char* name;  // In text.
  std::optional<double> RankSummary::* value;
  Unit unit;
  double least_difference;  // That makes a rank odd.
};

const std::vector<RankFigure>& rank_figures();

// Over the ranks that have the figure.
std::optional<double> median_of(const std::vector<RankSummary>& ranks, const RankFigure& figure);

// The ranks that stand out, those that findings name first.
std::vector<const RankSummary*> odd_ranks(const std::vector<RankSummary>& ranks);

// In order. The summary must have all else, findings too.
std::vector<RankSummary> summarize_ranks(const findings::JobCase& job, const Summary& summary);

// "0-3, 8". They must be sorted.
std::string show_numbers(const std::vector<int>& numbers);
// "rank 2" or "ranks 0-3, 8", cut short if they are many and scattered.
std::string show_ranks(const std::vector<int>& ranks);

}  // namespace rv
