#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <cstddef>
#include <mutex>
#include <utility>

#include "channel/messages.hpp"
#include "model/observations/observation.hpp"
#include "os/background_thread.hpp"
#include "os/clock.hpp"
#include "recorder/hooks/error_files.hpp"
#include "recorder/observer.hpp"

namespace rv {
namespace {

// hook_marks.py has these numbers.
static_assert(channel::kProtocolVersion == 1 && sizeof(channel::Marks) == 6160);
static_assert(sizeof(channel::SharedMarks) == 387112 && sizeof(channel::GpuSlot) == 1040);
static_assert(offsetof(channel::SharedMarks, gpus_used) == 32);
static_assert(offsetof(channel::SharedMarks, is_from_hooks) == 36);
static_assert(offsetof(channel::SharedMarks, gpus) == 57384);
static_assert(offsetof(channel::SharedMarks, step_times) == 256040);
static_assert(offsetof(channel::GpuSlot, name) == 32 && channel::StepTime::kTimeBits == 40);

// Reads the files when asked, on a thread of its own.
struct ErrorFileThread {
  std::mutex mutex;
  std::condition_variable changed;
  int asked = 0;
  int answered = 0;
  bool is_last = false;
  std::vector<HookedError> errors;

  void answer_until_last(ErrorFiles files) {
    std::unique_lock lock(mutex);
    for (bool was_last = false; !was_last; changed.notify_all()) {
      changed.wait(lock, [&] { return asked != answered; });
      const int question = asked;
      was_last = is_last;
      lock.unlock();
      const std::vector<HookedError> found = files.read_new(was_last);
      lock.lock();
      errors.insert(errors.end(), found.begin(), found.end());
      answered = question;
    }
  }

  bool is_keeping_up() {
    const std::scoped_lock lock(mutex);
    return asked - answered <= 1 && errors.empty();
  }

  // Returns what has been found so far. Only the last call waits for its answer.
  std::vector<HookedError> collect(bool asks, bool last) {
    constexpr std::chrono::milliseconds kLongestWait(500);
    std::unique_lock lock(mutex);
    is_last |= last;
    if (asks || last) {
      ++asked;
      changed.notify_all();
    }
    if (last) changed.wait_for(lock, kLongestWait, [&] { return asked == answered; });
    return std::exchange(errors, {});
  }
};

// How an error that ends a Python makes it exit.
Exit exit_after(const ErrorReport& report) {
  const RaisedError& error = report.chain.front();
  if (report.fate != ErrorReport::Fate::EndedProgram || error.type == "KeyboardInterrupt")
    return {};
  if (!error.type.empty()) return {.code = 1};
  if (error.message == "Segmentation fault") return {.signal = SIGSEGV};
  if (error.message == "Bus error") return {.signal = SIGBUS};
  return error.message == "Aborted" ? Exit{.signal = SIGABRT} : Exit{};
}

class HookObserver : public Observer {
 public:
  explicit HookObserver(const ObserverContext& context) : context_(context) {}

  bool start() {
    return run_in_background([reader = reader_, folder = context_.options.injected_folder,
                              hides_errors = context_.options.stores_no_messages()] {
      reader->answer_until_last(ErrorFiles(folder, hides_errors));
    });
  }

  void note_ended(Nanos now, int pid, SubjectId subject) override { known_[pid] = {subject, now}; }

  void follow(Nanos now, std::span<const JobProcess> processes, bool is_last) override {
    for (const JobProcess& process : processes) known_[process.pid] = {process.subject, now};
    const bool asks = now - asked_at_ >= kSecond;
    if (asks) asked_earlier_ = std::exchange(asked_at_, now) - kSecond;
    for (HookedError& error : reader_->collect(asks, is_last)) {
      // The job's clock may be false.
      const Nanos earliest = context_.header.began;
      error.time = std::clamp(error.time, earliest, now);
      error.began = std::clamp(error.began, earliest, error.time);
      waiting_.push_back(std::move(error));
    }
    std::erase_if(waiting_, [&](const HookedError& error) { return record(error, now, is_last); });
    // Pids are reused, so they are forgotten once their files have been read.
    if (!asks || !reader_->is_keeping_up()) return;
    std::erase_if(known_, [&](const auto& one) { return one.second.seen < asked_earlier_; });
  }

 private:
  static constexpr Nanos kLongestSearch = 10 * kSecond;
  static constexpr int kMostUnseenProcesses = 256;

  struct Known {
    SubjectId subject = kNoSubject;
    Nanos seen = 0;
  };

  // Returns false if its process may still be found by a later sample.
  bool record(const HookedError& error, Nanos now, bool is_last) {
    auto process = known_.find(error.pid);
    if (process == known_.end()) {
      if (process_cpu_time(error.pid)) return is_last || now - error.time >= kLongestSearch;
      if (++unseen_processes_ > kMostUnseenProcesses) return true;
      process = known_.insert_or_assign(error.pid, Known{describe_unseen(error), now}).first;
    }
    context_.sink.event(observed(error.time, process->second.subject, error.report));
    return true;
  }

  // The process began and ended between two samples.
  SubjectId describe_unseen(const HookedError& error) {
    const auto parent = known_.find(error.parent_pid);
    const ProcessInfo info{.pid = error.pid,
                           .parent = parent == known_.end() ? kNoSubject : parent->second.subject,
                           .name = "python",
                           .exit = exit_after(error.report)};
    const SubjectId id = context_.ids.next();
    context_.sink.describe({.id = id, .began = error.began, .ended = error.time, .info = info});
    return id;
  }

  ObserverContext context_;
  std::shared_ptr<ErrorFileThread> reader_ = std::make_shared<ErrorFileThread>();
  std::map<int, Known> known_;
  std::vector<HookedError> waiting_;
  Nanos asked_at_ = 0;
  Nanos asked_earlier_ = 0;
  int unseen_processes_ = 0;
};

}  // namespace

std::unique_ptr<Observer> observe_hooks(const ObserverContext& context) {
  if (!context.options.has_hooks) return nullptr;
  auto observer = std::make_unique<HookObserver>(context);
  if (observer->start()) return observer;
  context.sink.notice(context.header.began,
                      "The errors that --hooks finds are not recorded, because no thread could "
                      "be started to read them. Raise `ulimit -u`.");
  return nullptr;
}

}  // namespace rv
