#pragma once

#include <deque>
#include <map>
#include <string>

#include "analysis/current_state.hpp"

namespace rv {

enum class TensorBoardAxis { Time, Steps };

// There is a point for each period. Its step is the period's number, or the job's step at its end.
struct TensorBoardPace {
  Nanos period = kSecond;
  TensorBoardAxis axis = TensorBoardAxis::Time;
};

// Turns one recording into points.
class TensorBoardPoints : public CurrentState {
 public:
  struct Curve {
    std::string group;  // Such as "Job" or "GPU0".
    std::string gpu;    // Its UUID.
    std::string_view name;

    auto operator<=>(const Curve&) const = default;
  };

  struct Value {
    double sum = 0;
    double weight = 0;
    // What the task has a share of, which adds up with others' shares. Empty for a reading of
    // something whole, such as the host.
    std::optional<std::string> share_of;
  };

  struct Point {
    std::int64_t period = 0;
    std::int64_t step = 0;
    Nanos wall = 0;
    std::map<Curve, Value> values;
  };

  // Points of tasks that share a host must end with their periods, to be added up.
  TensorBoardPoints(Nanos origin, const TensorBoardPace& pace, bool is_alone)
      : origin_(origin), pace_(pace), is_alone_(is_alone) {}

  void header(const RunHeader& header) override { pid_namespace_ = header.writer.pid_namespace; }
  void ending(const RunEnding& ending) override;
  // Ends the point that is being gathered, though its period has not passed.
  void close_point();

  // No later point will have an earlier period.
  std::int64_t open_period() const { return point_.period; }
  bool has_ended() const { return has_ended_; }

  std::deque<Point> closed;

 private:
  void row(const Sample& job) override;
  void gather(const Curve& of, const Entry& entry, Nanos span);
  std::string limiting_cgroup(const Entry& job) const;

  Nanos origin_;
  TensorBoardPace pace_;
  bool is_alone_;
  std::string pid_namespace_;
  Point point_;
  bool has_ended_ = false;
};

}  // namespace rv
