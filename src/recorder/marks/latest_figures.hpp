#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/records.hpp"

namespace rv {

// The last sample of the job, the host and each of the job's GPUs.
struct LatestFigures {
  struct Gpu {
    GpuInfo info;
    Readings readings;
    std::optional<double> energy_so_far;  // Kept even while the driver gives no readings.
  };

  void describe(const Subject& subject);
  void take(const Sample& sample);

  // One JSON object of numbers, whose keys are the CSV export's columns.
  std::string as_flat_json(Nanos began) const;

  Sample job;
  Readings host;
  std::map<SubjectId, Gpu> gpus;
};

}  // namespace rv
