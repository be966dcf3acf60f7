#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "model/observations/labels.hpp"
#include "model/subjects.hpp"

namespace rv {

// What `list` shows of a run's last attempt.
struct RunListing {
  // The values are stored.
  enum class State : std::uint8_t { Finished, Interrupted, Running, Damaged, Unreadable, NotARun };

  struct Finding {
    std::string id;
    std::string severity;
    std::string message;
    std::string advice;

    static void each_field(auto& self, auto&& field) {
      field(1, self.id);
      field(2, self.severity);
      field(3, self.message);
      field(4, self.advice);
    }
  };

  std::string directory;  // It is not stored, so that a run may be moved.
  std::string files;      // The fingerprint of the files that the rest was taken from.

  State state = State::NotARun;
  std::string problem;  // Why some or all of it cannot be read.
  int attempts = 0;
  bool has_running_attempt = false;
  Exit exit;
  Labels labels;
  std::vector<std::string> command;
  std::optional<Nanos> started_wall;
  std::optional<Nanos> duration;
  std::optional<std::int64_t> peak_memory_bytes;
  std::optional<std::int64_t> gpu_use;  // In hundredths of a percent, the mean over its GPUs.
  std::optional<std::int64_t> steps;
  std::optional<Nanos> step_time;
  std::vector<Finding> findings;  // Worst first.

  // A watched block that raises has no exit status, only the finding.
  bool has_failed() const {
    return state == State::Finished &&
           (exit.has_failed() ||
            (!exit.code && std::ranges::count(findings, "failed", &Finding::id) != 0));
  }

  static void each_field(auto& self, auto&& field) {
    field(1, self.files);
    field(2, self.state);
    field(3, self.problem);
    field(4, self.exit.code);
    field(5, self.exit.signal);
    field(6, self.labels);
    field(7, self.command);
    field(8, self.started_wall);
    field(9, self.duration);
    field(10, self.peak_memory_bytes);
    field(11, self.gpu_use);
    field(12, self.steps);
    field(13, self.step_time);
    field(14, self.findings);
    field(15, self.attempts);
  }
};

}  // namespace rv
