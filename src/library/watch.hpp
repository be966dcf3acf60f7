#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "analysis/pipeline/summary.hpp"
#include "analysis/read/run.hpp"
#include "library/session.hpp"

namespace rv::library {

// A run, or a part of one, and its figures.
struct SummarizedRun {
  explicit SummarizedRun(Run part, bool is_kept = true)
      : run(std::move(part)), figures(summarize(run)), is_temporary(!is_kept) {}

  Run run;
  Summary figures;
  bool is_temporary;  // Its recording is removed when the watch stops.
};

// Covers one block of a job, from one sample of a recording to another. In the child of a fork it
// does nothing.
class Watch {
 public:
  // Throws only UsageError. After any other failure, the watch has a warning and records nothing.
  explicit Watch(const WatchOptions& options);
  Watch(const Watch&) = delete;

  void note_error(std::string_view traceback);
  // Takes one of Labels::setup, as KEY=VALUE.
  void note_setup(const std::string& entry);
  void stop();
  bool is_inherited() const { return generation_ != fork_generation(); }

  std::optional<std::string> path() const;
  std::optional<std::string> next_warning();
  std::optional<std::string> latest();
  std::optional<std::string> next();
  std::optional<std::string> sample();
  // Covers the block so far.
  std::optional<SummarizedRun> summary();

 private:
  void start_recorder(const WatchOptions& options);
  void join_wrapper(Fd wrapper, const WatchOptions& options);
  std::vector<std::shared_ptr<Session>> all_sessions();
  SummarizedRun summarize_until(Nanos end) const;
  std::shared_ptr<Session> running_session();
  std::optional<SamplePosition> ask(Session& session);
  void warn(const std::string& text);

  std::uint32_t generation_ = fork_generation();
  std::optional<RecordingPath> path_;
  std::string directory_;  // What the caller is told, which under a wrapper is the wrapper's run.
  Labels labels_;
  bool is_temporary_ = false;
  Nanos begin_ = 0;
  Nanos log_every_ = 0;

  std::mutex stopping_;
  std::mutex mutex_;  // Guards the members below. It is never held while waiting.
  std::shared_ptr<Session> session_;
  std::shared_ptr<Session> wrapper_;           // Set if there is one besides session_.
  std::optional<SummarizedRun> last_summary_;  // All that is kept of a temporary run.
  Nanos end_ = kForever;
  std::uint64_t next_position_ = 0;
  Nanos next_due_ = 0;
  std::deque<std::string> unread_samples_;  // These two are kept when the session ends.
  std::optional<std::string> last_sample_;
  std::deque<std::string> warnings_;
  std::set<std::string> warnings_given_;
};

}  // namespace rv::library
