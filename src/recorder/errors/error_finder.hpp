#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>

#include "model/job_process.hpp"
#include "probes/python/inspection/inspection.hpp"
#include "recorder/errors/error_stream.hpp"

namespace rv {

// Finds the errors of a job's processes. When one writes to its standard error, its exceptions are
// read from its memory. If that stream is a file, its text fills the gaps.
class ErrorFinder {
 public:
  using Report = std::function<void(Nanos, SubjectId, ErrorReport)>;
  explicit ErrorFinder(Report report) : report_(std::move(report)) {}

  // This one never waits for a disk. It is for processes that die without a write that we notice.
  void poll(Nanos now, std::span<const JobProcess> living);

  void follow(Nanos now, std::span<const JobProcess> living);
  const Fd& poll_fd() const { return streams_.poll_fd(); }
  // Unless it is thorough, it looks only for errors that end a main program, which is far cheaper.
  // Returns whether it found a new error.
  bool read_written(Nanos now, bool is_thorough);
  // Returns when to call it again.
  Nanos do_due_work(Nanos now);

 private:
  using TimedError = std::pair<Nanos, ErrorReport>;

  struct Process {
    SubjectId subject = kNoSubject;
    JobProcess seen;
    Nanos began = 0;
    Nanos check_due = 0;
    Nanos uncaught_due = 0;
    Nanos polled = 0;
    JobProcess at_poll;
    std::optional<Nanos> lost_thread;
    std::optional<int> rank;
    bool is_forked = false;  // It runs its parent's program, as a worker does.
    std::unique_ptr<python::Inspector> python;
    std::shared_ptr<ErrorStream> stream;
    // Its standard error and its logs, with their sizes when they were found. A file that is
    // appended to may end in the error of an earlier run.
    std::map<std::shared_ptr<ErrorStream>, std::size_t> files;
    std::optional<TimedError> fatal;
    std::optional<TimedError> caught;
    std::set<std::string> told;

    bool is_watched() const { return stream && stream->watch() >= 0; }
  };

  void check(Process& process, Nanos now);
  void read_uncaught(Process& process, Nanos now);
  void read_handled(Process& process, Nanos now);
  void read_dead_threads(ErrorStream& stream, Nanos now);
  void finish(Process& process, Nanos now);
  std::optional<TimedError> printed_by(const Process& process, ErrorStream& file, std::size_t start,
                                       Nanos now);
  std::vector<Process*> python_writers_of(const ErrorStream& stream);
  void tell(Process& process, Nanos time, const ErrorReport& error);

  Report report_;
  ErrorStreams streams_;
  std::map<SubjectId, Process> processes_;
  std::deque<std::string> explained_;  // The last few fatal errors whose processes are known.
  std::size_t errors_told_ = 0;
  Nanos text_due_ = kForever;
  bool has_unwatched_ = true;
};

}  // namespace rv
