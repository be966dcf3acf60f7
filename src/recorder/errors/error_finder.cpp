#include "recorder/errors/error_finder.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "model/launch.hpp"
#include "os/process_stat.hpp"
#include "probes/linux/processes/proc_parsers.hpp"

namespace rv {
namespace {

using Fate = ErrorReport::Fate;

// A process with large libraries takes up to this long from its last words to its end.
constexpr Nanos kLongestExit = 5 * kSecond;
constexpr Nanos kLeastCpuTimeToFail = 5 * kMillisecond;
constexpr Nanos kTextDelay = 500 * kMillisecond;

// It is the same whether the error was read from memory or from text.
std::string identity_of(const ErrorReport& report) {
  const RaisedError& error = report.chain.front();
  if (error.stack.empty()) return error.type;
  return format("{} {}:{}", error.type, error.stack.back().file, error.stack.back().line);
}

}  // namespace

void ErrorFinder::poll(Nanos now, std::span<const JobProcess> living) {
  // The busiest is polled in any case, since it may have replaced `sys.stderr` with a log.
  const auto busiest = std::ranges::max_element(living, {}, &JobProcess::cpu_time);
  for (const JobProcess& one : living) {
    const bool is_busiest = &one == &*busiest;
    if (!is_busiest && !has_unwatched_) continue;
    const auto found = processes_.find(one.subject);
    if (found == processes_.end()) continue;
    Process& process = found->second;
    if (process.is_watched() && !is_busiest) continue;
    // Raising an error and printing it take more than a brief wake-up does.
    const Nanos used = one.cpu_time - process.at_poll.cpu_time;
    const bool has_worked =
        used >= kLeastCpuTimeToFail || one.minor_faults != process.at_poll.minor_faults;
    if (!has_worked && (used == 0 || !is_due_again(now, process.polled, kSecond))) continue;
    process.at_poll = one;
    process.polled = now;
    read_uncaught(process, now);
  }
}

void ErrorFinder::follow(Nanos now, std::span<const JobProcess> living) {
  std::set<SubjectId> subjects;
  for (const JobProcess& one : living) {
    subjects.insert(one.subject);
    Process& process = processes_[one.subject];
    if (process.subject == kNoSubject || process.seen.execs != one.execs) {
      process = {.subject = one.subject, .seen = one, .began = now};
      check(process, now);
    }
    if (one.threads < process.seen.threads) process.lost_thread = now;
    process.seen = one;
  }
  for (auto next = processes_.begin(); next != processes_.end();) {
    const bool lives = subjects.contains(next->first);
    if (!lives) finish(next->second, now);
    next = lives ? std::next(next) : processes_.erase(next);
  }
}

// A process may load Python or redirect its output at any time, but mostly does so early.
void ErrorFinder::check(Process& process, Nanos now) {
  constexpr Nanos kShortestPause = 25 * kMillisecond;
  constexpr Nanos kLongestPause = 10 * kSecond;
  const Nanos age = now - process.began;
  // A fork has no imports to get through first.
  const Nanos youth = process.seen.is_fork && process.python ? 2 * kSecond : 3 * kLongestPause;
  process.check_due = age > youth ? (now / kLongestPause + 1) * kLongestPause
                                  : now + std::clamp(age, kShortestPause, 2 * kSecond);
  const int pid = process.seen.pid;
  if (auto stream = streams_.standard_error_of(pid); stream && stream != process.stream) {
    if (stream.use_count() == 1) stream->threads_read_up_to = stream->measure(now);
    process.files.erase(process.stream);
    process.files.try_emplace(stream, stream->measure(now));
    process.stream = std::move(stream);
  }
  if (process.python) {
    constexpr std::size_t kMostFiles = 8;
    if (process.is_forked || process.files.size() >= kMostFiles) return;
    for (const auto& log : streams_.logs_of(pid)) {
      if (!process.files.contains(log)) process.files[log] = log->measure(now);
    }
    return;
  }
  process.python = python::Inspector::open(pid);
  if (!process.python && age > 0) return;
  const auto rank =
      rank_in(parse_environment(read_file(format("/proc/{}/environ", pid)).value_or("")));
  if (rank) process.rank = rank->number;
  const auto own = read_process_stat(pid);
  const auto parent = own ? read_process_stat(own->parent_pid) : std::nullopt;
  process.is_forked = parent && parent->start_stack == own->start_stack;
}

bool ErrorFinder::read_written(Nanos now, bool is_thorough) {
  const std::size_t told_before = errors_told_;
  const std::vector<int> written = streams_.take_written();
  for (auto& [subject, process] : processes_) {
    if (!process.stream || std::ranges::count(written, process.stream->watch()) == 0) continue;
    process.stream->has_unread_text = true;
    if (process.stream->is_file()) text_due_ = std::min(text_due_, now + kTextDelay);
    if (!process.python && now - process.began < kSecond)
      process.python = python::Inspector::open(process.seen.pid);
    if (is_thorough || !process.is_forked) read_uncaught(process, now);
    if (is_thorough) read_handled(process, now);
  }
  return errors_told_ != told_before;
}

Nanos ErrorFinder::do_due_work(Nanos now) {
  const bool is_text_due = now >= text_due_;
  if (is_text_due) text_due_ = kForever;
  Nanos due = text_due_;
  has_unwatched_ = false;
  for (auto& [subject, process] : processes_) {
    if (now >= process.check_due) check(process, now);
    due = std::min(due, process.check_due);
    has_unwatched_ |= !process.is_watched();
    if (is_text_due && process.stream && std::exchange(process.stream->has_unread_text, false))
      read_dead_threads(*process.stream, now);
  }
  return due;
}

// A prompt or a notebook keeps its last error for good, so one that was read is not read again
// soon.
void ErrorFinder::read_uncaught(Process& process, Nanos now) {
  if (!process.python || now < process.uncaught_due) return;
  const auto error = process.python->uncaught_error();
  if (!error) return;
  process.uncaught_due = now + kLongestExit;
  tell(process, now, *error);
}

void ErrorFinder::read_handled(Process& process, Nanos now) {
  if (!process.python || (process.fatal && now - process.fatal->first < kLongestExit)) return;
  // A process that goes on writing has got over the error that it logged.
  if (process.caught && now - process.caught->first > kSecond) process.caught.reset();
  for (ErrorReport& error : process.python->handled_errors()) {
    if (error.fate == Fate::Caught) {
      process.caught = {now, std::move(error)};
    } else {
      tell(process, now, error);
    }
  }
}

std::vector<ErrorFinder::Process*> ErrorFinder::python_writers_of(const ErrorStream& stream) {
  std::vector<Process*> writers;
  for (auto& [subject, process] : processes_) {
    if (process.stream.get() == &stream && process.python) writers.push_back(&process);
  }
  return writers;
}

void ErrorFinder::read_dead_threads(ErrorStream& stream, Nanos now) {
  stream.measure(now);
  for (const PrintedError& printed : stream.last_errors()) {
    if (printed.report.fate != Fate::EndedThread || printed.end <= stream.threads_read_up_to)
      continue;
    stream.threads_read_up_to = printed.end;
    std::vector<Process*> writers = python_writers_of(stream);
    std::erase_if(writers, [&](Process* one) { return one->lost_thread < now - kLongestExit; });
    if (writers.size() == 1) tell(*writers.front(), stream.time_of(printed.end), printed.report);
  }
}

void ErrorFinder::finish(Process& process, Nanos now) {
  if (process.seen.threads > 1) process.lost_thread = now;
  if (process.stream) read_dead_threads(*process.stream, now);
  std::optional<TimedError> printed;
  for (const auto& [file, start] : process.files) {
    auto found = printed_by(process, *file, start, now);
    if (found && (!printed || file == process.stream)) printed = std::move(found);
  }
  auto& seen = process.fatal ? process.fatal : process.caught;
  if (!process.fatal && seen && now - seen->first > kLongestExit) seen.reset();
  const bool is_same = printed && seen && identity_of(printed->second) == identity_of(seen->second);
  bool is_new = seen && !process.fatal;
  if (is_same) {
    // Only the text has the message of a class with its own `__str__`. But ranks that fail at one
    // line may each have a message of their own.
    std::string& message = seen->second.chain.front().message;
    const std::string& text = printed->second.chain.front().message;
    const bool is_its_own = !printed->second.may_be_anothers || message.empty() ||
                            std::ranges::count(explained_, identity_of(seen->second)) <= 1;
    if (is_its_own && !message.starts_with(text)) {
      message = text;
      is_new = true;
    }
  }
  if (printed && !is_same) {
    report_(printed->first, process.subject, printed->second);
  } else if (is_new) {
    report_(seen->first, process.subject, seen->second);
  }
}

std::optional<ErrorFinder::TimedError> ErrorFinder::printed_by(const Process& process,
                                                               ErrorStream& file, std::size_t start,
                                                               Nanos now) {
  // This much may follow a traceback that is still the last thing that a process wrote.
  constexpr std::size_t kClosingRemarks = 300;
  const bool is_log = &file != process.stream.get();
  if (is_log && process.fatal) return std::nullopt;
  const std::size_t size = file.measure(now);
  std::optional<TimedError> last;
  for (const PrintedError& printed : file.last_errors()) {
    const Nanos time = file.time_of(printed.end);
    const Fate fate = printed.report.fate;
    if (printed.end <= start || fate == Fate::EndedThread) continue;
    if (printed.rank && process.rank && printed.rank != process.rank) continue;
    const std::string identity = identity_of(printed.report);
    if (process.fatal ? identity != identity_of(process.fatal->second)
                      : now - time > kLongestExit || std::ranges::count(explained_, identity) != 0)
      continue;
    // Other writers may go on after a process's last words.
    const bool may_be_followed = process.fatal || (fate == Fate::EndedProgram && !is_log &&
                                                   python_writers_of(file).size() > 1);
    if (!may_be_followed && printed.end + kClosingRemarks < size) continue;
    last = {time, printed.report};
    if (is_log) last->second.fate = Fate::Caught;
    last->second.may_be_anothers = !printed.rank || printed.rank != process.rank;
  }
  return last;
}

void ErrorFinder::tell(Process& process, Nanos time, const ErrorReport& error) {
  // A notebook or a test runner has any number of uncaught errors.
  constexpr std::size_t kMostOfEachFate = 16;
  constexpr std::size_t kMostExplained = 64;
  if (error.chain.empty()) return;
  const bool is_fatal = error.fate == Fate::EndedProgram;
  if (process.told.size() >= (is_fatal ? 2 : 1) * kMostOfEachFate ||
      !process.told.insert(identity_of(error)).second)
    return;
  ++errors_told_;
  report_(time, process.subject, error);
  if (!is_fatal) return;
  process.fatal = {time, error};
  explained_.push_back(identity_of(error));
  if (explained_.size() > kMostExplained) explained_.pop_front();
}

}  // namespace rv
