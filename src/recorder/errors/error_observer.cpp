// An interpreter may keep its fatal exception for only a few milliseconds, and the job's log may be
// on a slow disk. So errors are looked for on a thread of their own.

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "model/observations/observation.hpp"
#include "os/background_thread.hpp"
#include "os/clock.hpp"
#include "os/wait.hpp"
#include "probes/python/prompt_wake.hpp"
#include "recorder/errors/error_finder.hpp"
#include "recorder/observer.hpp"

namespace rv {
namespace {

class ErrorThread {
 public:
  explicit ErrorThread(bool hides_messages)
      : finder_([this, hides_messages](Nanos time, SubjectId process, ErrorReport report) {
          Event event =
              observed(time, process, prepared_for_storage(std::move(report), hides_messages));
          const std::scoped_lock lock(mailbox_);
          found_.push_back(std::move(event));
          has_found_ = true;
        }) {}

  void send(Nanos now, std::vector<JobProcess> living, bool is_last) {
    {
      const std::scoped_lock lock(mailbox_);
      update_ = {now, std::move(living), is_last};
    }
    eventfd_write(has_update_.get(), 1);
  }

  void poll(Nanos now, std::span<const JobProcess> living) {
    if (const std::unique_lock lock(finding_, std::try_to_lock); lock) finder_.poll(now, living);
  }

  void await_end(Nanos deadline) const { wait_readable(has_ended_, deadline); }

  std::vector<Event> take_found() {
    if (!has_found_) return {};
    const std::scoped_lock lock(mailbox_);
    has_found_ = false;
    return std::exchange(found_, {});
  }

  void run() {
    // A job that writes without pause gets a thorough look only as often as this share of a core
    // allows, and a quick one after each rest.
    constexpr Nanos kTimePerCpuTime = 1000;
    constexpr Nanos kMostSaved = 20 * kSecond;
    constexpr Nanos kRest = 100 * kMillisecond;
    python::ask_to_wake_promptly();
    // The kernel takes milliseconds to take inotify down, which the shortest commands are spared.
    wait_readable(has_ended_, monotonic_now() + 8 * kMillisecond);
    Nanos due = kForever;
    Nanos paid_until = 0;
    Nanos rest_until = 0;
    while (true) {
      const bool rests = monotonic_now() < rest_until;
      const auto [has_update, was_written] =
          wait_readable(std::array{has_update_.get(), rests ? -1 : finder_.poll_fd().get()},
                        rests ? std::min(due, rest_until) : due);
      const std::scoped_lock lock(finding_);
      const Nanos now = monotonic_now();
      if (was_written) {
        const Nanos before = thread_cpu_time();
        const bool is_thorough = now >= paid_until;
        const bool has_found = finder_.read_written(now, is_thorough);
        if (is_thorough && !has_found) {
          const Nanos cost = thread_cpu_time() - before + kWakeUpCost;
          paid_until = std::max(paid_until, now - kMostSaved) + cost * kTimePerCpuTime;
        }
        rest_until = now < paid_until ? now + kRest : now;
      }
      if (has_update && !take_update()) break;
      due = finder_.do_due_work(now);
    }
    eventfd_write(has_ended_.get(), 1);
  }

 private:
  static constexpr Nanos kWakeUpCost = 30 * kMicrosecond;

  struct Update {
    Nanos time = 0;
    std::vector<JobProcess> living;
    bool is_last = false;
  };

  bool take_update() {
    eventfd_t count = 0;
    eventfd_read(has_update_.get(), &count);
    std::unique_lock lock(mailbox_);
    const Update update = update_;
    lock.unlock();
    finder_.follow(update.time, update.living);
    return !update.is_last;
  }

  const Fd has_update_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  const Fd has_ended_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::mutex mailbox_;
  Update update_;
  std::vector<Event> found_;
  std::atomic<bool> has_found_ = false;
  std::mutex finding_;
  ErrorFinder finder_;
};

class ErrorObserver : public Observer {
 public:
  explicit ErrorObserver(const ObserverContext& context)
      : sink_(context.sink),
        began_(context.header.began),
        thread_(std::make_shared<ErrorThread>(context.options.stores_no_messages())) {}

  bool start() {
    return run_in_background([thread = thread_] { thread->run(); });
  }

  void follow(Nanos now, std::span<const JobProcess> processes, bool is_last) override {
    constexpr Nanos kShortestJobWithErrors = 10 * kMillisecond;
    constexpr Nanos kTimeToFinish = 250 * kMillisecond;
    const auto is_same = [](const JobProcess& one, const JobProcess& other) {
      return one.subject == other.subject && one.execs == other.execs &&
             one.threads == other.threads;
    };
    if (is_last || !std::ranges::equal(processes, sent_, is_same)) {
      sent_.assign(processes.begin(), processes.end());
      thread_->send(now, sent_, is_last);
    }
    thread_->poll(now, processes);
    if (is_last && now - began_ > kShortestJobWithErrors) thread_->await_end(now + kTimeToFinish);
    for (Event& event : thread_->take_found()) {
      event.time = std::min(event.time, now);
      sink_.event(event);
    }
  }

 private:
  RecordSink& sink_;
  Nanos began_;
  std::shared_ptr<ErrorThread> thread_;
  std::vector<JobProcess> sent_;
};

}  // namespace

std::unique_ptr<Observer> observe_errors(const ObserverContext& context) {
  auto observer = std::make_unique<ErrorObserver>(context);
  if (observer->start()) return observer;
  context.sink.notice(context.header.began,
                      "The job's errors are not recorded, since no thread could be started.");
  return nullptr;
}

}  // namespace rv
