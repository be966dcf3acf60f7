#pragma once

#include <functional>
#include <string>

#include "analysis/read/run.hpp"
#include "outputs/tensorboard/points.hpp"

namespace rv {

// Makes one set of TensorBoard records of the tasks on a host.
class HostCurves {
 public:
  // `prefix` is put before every tag. Periods before `first_period` are left out.
  HostCurves(const TensorBoardPace& pace, std::string prefix, bool has_one_task,
             std::int64_t first_period = 0)
      : pace_(pace),
        prefix_(std::move(prefix)),
        has_one_task_(has_one_task),
        next_period_(first_period) {}

  // Returns the sink for one more task's recording. It lives as long as this does.
  TensorBoardPoints& add_task(Nanos origin) {
    return tasks_.emplace_back(origin, pace_, has_one_task_);
  }

  // Returns the records of the periods that every task has passed, or else of all that is left.
  std::string take_records(bool is_last);
  std::int64_t next_period() const { return next_period_; }
  bool has_steps() const { return last_step_ > 0; }

 private:
  using Point = TensorBoardPoints::Point;

  std::int64_t first_open_period() const;
  std::string record_of(const std::vector<Point>& points);
  const std::string& group_of(const TensorBoardPoints::Curve& curve);

  TensorBoardPace pace_;
  std::string prefix_;
  bool has_one_task_;
  std::int64_t next_period_;
  std::optional<std::int64_t> last_step_;
  std::deque<TensorBoardPoints> tasks_;
  std::map<std::string, std::string> gpu_groups_;  // By UUID.
};

// Writes a whole event file in pieces. Returns whether any point lies past step 0.
bool write_tensorboard_events(const Run& run, const TensorBoardPace& pace,
                              const std::function<void(std::string_view)>& write);

}  // namespace rv
