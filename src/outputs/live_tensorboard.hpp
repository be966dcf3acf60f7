#pragma once

#include <deque>
#include <optional>

#include "os/file.hpp"
#include "outputs/tensorboard.hpp"
#include "store/claims.hpp"

namespace rv {

// Writes TensorBoard's curves while the job runs. Of the tasks on a host one writes for all, and
// if it ends before them, another goes on in the same file.
class LiveTensorBoard {
 public:
  // An empty `directory` asks for none.
  LiveTensorBoard(const Recording& own, std::string directory, const TensorBoardPace& pace);

  bool is_wanted() const { return !directory_.empty(); }
  void update(bool is_last);

 private:
  struct Task {
    RecordingReader reader;
    TimeWindow window;
  };

  void begin();
  void take_over(bool is_last);
  void start_curves(std::int64_t first_period);
  void find_tasks(bool is_last);
  void append(const std::string& records);
  void give_up(const std::string& cause);

  Recording own_;
  std::string directory_;
  TensorBoardPace pace_;
  Claims claims_;
  Launch launch_;
  std::string work_;  // Its name among the claims.

  // While it is the one that writes.
  std::string name_;  // Of the file, within the directory.
  Fd file_;
  Nanos origin_;
  std::optional<HostCurves> curves_;
  std::deque<Task> tasks_;
  Nanos listing_due_ = 0;
};

}  // namespace rv
