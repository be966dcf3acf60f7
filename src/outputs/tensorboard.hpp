#pragma once

#include <map>
#include <string>
#include <utility>

#include "analysis/current_state.hpp"
#include "analysis/run.hpp"

namespace rv {

// Turns a recording into TensorBoard records: one point for each `period`, whose number is the
// step.
class TensorBoardPoints : public CurrentState {
 public:
  // `prefix` is put before every tag.
  TensorBoardPoints(Nanos origin, Nanos period, std::string prefix = "")
      : origin_(origin), period_(period), prefix_(std::move(prefix)) {}

  void ending(const RunEnding& /*ending*/) override { close_point(); }
  // Ends the point that is being gathered, though its period has not passed.
  void close_point();
  // The records since the last call.
  std::string take_records() { return std::exchange(records_, {}); }

 private:
  struct Gathered {
    double sum = 0;
    double weight = 0;
  };

  void row(const Sample& job) override;
  void gather(const std::string& group, const Entry& entry, Nanos span);

  Nanos origin_;
  Nanos period_;
  std::string prefix_;
  std::int64_t step_ = 0;
  Nanos last_time_ = 0;
  std::map<std::string, Gathered> point_;
  std::string records_;
};

// A whole event file.
std::string tensorboard_events(const Run& run, Nanos period);

}  // namespace rv
