#pragma once

#include <optional>
#include <vector>

#include "analysis/summary.hpp"

namespace rv {

// Where the figures of one rank are read, sample by sample.
struct RankSubjects {
  std::optional<Sighting> trainer;
  std::vector<Sighting> processes;  // The trainer too.
  // On the GPU where it holds most: its memory, and the use that stands for it.
  std::optional<Sighting> holder;
  std::optional<Sighting> gpu_user;
  Metric gpu_use = Metric::GpuUtilizationPercent;
};

// One for each of Summary::ranks.
std::vector<RankSubjects> find_rank_subjects(const Summary& summary);

}  // namespace rv
