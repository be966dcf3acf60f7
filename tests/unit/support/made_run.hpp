#pragma once

#include <functional>
#include <string>

#include "store/recording_writer.hpp"

namespace rv::test {

// Writes a recording on a made-up clock, so that hours take milliseconds.
class MadeRun : public RecordingWriter {
 public:
  static constexpr Nanos kBegan = 1000 * kSecond;
  static constexpr Nanos kWallOffset = 1'700'000'000 * kSecond;

  explicit MadeRun(const std::string& directory, std::int64_t max_size = 1 << 30,
                   const std::string& host = "node1", Nanos interval = kSecond)
      : RecordingWriter({.writer = {.host = host},
                         .command = {"python", "train.py"},
                         .interval = interval,
                         .began = kBegan,
                         .began_wall = kBegan + kWallOffset},
                        {{{directory}}, max_size, [](auto*) {}, [](auto&) {}},
                        [this] { return now_ + kWallOffset; }) {
    describe({.id = kJobSubject, .began = kBegan, .info = JobInfo{}});
  }

  Nanos now() const { return now_; }

  // Moves the clock on, and ends the tick with the job's sample.
  void tick(const Readings& job, Nanos span = kSecond, const std::function<void()>& others = {}) {
    now_ += span;
    if (others) others();
    sample({kJobSubject, now_, span, job});
    flush(now_);
  }

  bool finish(Exit exit = {.code = 0}) { return close({.time = now_, .exit = exit}, 30 * kSecond); }

 private:
  Nanos now_ = kBegan;
};

inline Readings readings_of(std::initializer_list<std::pair<Metric, double>> values) {
  Readings readings;
  for (const auto& [metric, value] : values) readings.set(metric, value);
  return readings;
}

}  // namespace rv::test
