#pragma once

#include <string>
#include <vector>

#include "model/time.hpp"
#include "os/file.hpp"
#include "outputs/follow/output_folder.hpp"
#include "outputs/monitoring/options.hpp"
#include "outputs/tensorboard/tensorboard.hpp"
#include "store/run_directory.hpp"

namespace rv {

struct LiveOutputs {
  std::string tensorboard;    // A directory, or empty for none.
  std::string aggregate_csv;  // Empty for the usual place in the run's directory.
  std::string status_file;    // Empty for none.
  Nanos log_every = kSecond;
  TensorBoardAxis axis = TensorBoardAxis::Time;
  monitoring::Options monitoring;
  bool prints_summary = true;
  bool prints_alerts = true;
  JobText job;

  // Where and how the outputs go, as the NAME=VALUE that a watch would give for each. Paths are
  // absolute.
  std::vector<std::string> as_watch_options() const;
};

// Keeps the outputs current as a recording grows, until `recorder` reaches its end of file. An
// output that fails is reported once, and the others go on.
void follow(const RecordingPath& first, const Fd& recorder, const LiveOutputs& outputs);

}  // namespace rv
