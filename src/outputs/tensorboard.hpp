#pragma once

#include <map>
#include <string>
#include <utility>

#include "analysis/current_state.hpp"
#include "analysis/run.hpp"

namespace rv {

enum class TensorBoardAxis { Time, Steps };

// There is a point for each period. Its step is the period's number, or the job's step at its end.
struct TensorBoardPace {
  Nanos period = kSecond;
  TensorBoardAxis axis = TensorBoardAxis::Time;
};

// Turns a recording into TensorBoard records.
class TensorBoardPoints : public CurrentState {
 public:
  // `prefix` is put before every tag.
  TensorBoardPoints(Nanos origin, const TensorBoardPace& pace, std::string prefix = "")
      : origin_(origin), pace_(pace), prefix_(std::move(prefix)) {}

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
  TensorBoardPace pace_;
  std::string prefix_;
  std::int64_t period_ = 0;
  std::int64_t step_ = 0;
  Nanos last_time_ = 0;
  std::map<std::string, Gathered> point_;
  std::string records_;
};

// A whole event file.
std::string tensorboard_events(const Run& run, const TensorBoardPace& pace);

}  // namespace rv
