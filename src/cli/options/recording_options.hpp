#pragma once

#include "cli/parsing/arguments.hpp"
#include "outputs/follow/follower.hpp"
#include "recorder/options.hpp"

namespace rv {

// The options that `record` and `attach` share.
struct RecordingOptions {
  explicit RecordingOptions(Arguments& arguments);
  RecordingOptions(const RecordingOptions&) = delete;

  FollowerMain follower() const;

  RecorderOptions recorder;
  LiveOutputs outputs;
  bool quiet = false;
};

void add_log_every(Arguments& arguments, Nanos& period);
void add_tensorboard_axis(Arguments& arguments, TensorBoardAxis& axis);

}  // namespace rv
