#include <algorithm>
#include <atomic>

#include "os/background_thread.hpp"
#include "recorder/observer.hpp"
#include "recorder/waits/wait_reader.hpp"

namespace rv {
namespace {

// Looks at the job's threads while no main thread moves, each time on a new thread.
class WaitObserver : public Observer {
 public:
  explicit WaitObserver(const ObserverContext& context)
      : sink_(context.sink),
        stacks_(context.stacks),
        period_(std::clamp(context.options.hang_after / 8, 250 * kMillisecond, 30 * kSecond)),
        last_check_(context.header.began) {
    look_->reader.hides_paths = context.options.hides_arguments;
  }

  void follow(Nanos now, std::span<const JobProcess> processes, bool is_last) override {
    if (look_->is_running) return;
    for (const Event& event : std::exchange(look_->events, {})) sink_.event(event);
    if (is_last || now - last_check_ < period_) return;
    const bool follows_last = std::exchange(was_still_, is_still(now, processes));
    last_check_ = now;
    if (!was_still_) return;
    look_->is_running = true;
    const auto look_now = [look = look_, now, follows_last,
                           living = std::vector(processes.begin(), processes.end())] {
      look->events = look->reader.look(now, living, follows_last);
      look->is_running = false;
    };
    if (run_in_background(look_now)) return;
    look_->is_running = was_still_ = false;
    sink_.notice(now, "What the job waits for is not recorded, since no thread could be started.");
  }

 private:
  struct Look {
    std::atomic<bool> is_running;
    WaitReader reader;
    std::vector<Event> events;
  };

  // A process with no Python stacks is still while it uses next to no CPU time.
  bool is_still(Nanos now, std::span<const JobProcess> processes) {
    std::map<SubjectId, Nanos> earlier = std::exchange(cpu_times_, {});
    bool has_moved = false;
    for (const JobProcess& one : processes) {
      cpu_times_[one.subject] = one.cpu_time;
      const auto moved = stacks_ == nullptr ? std::nullopt : stacks_->last_move(one.subject);
      const Nanos used = one.cpu_time - earlier[one.subject];
      has_moved |= moved ? *moved > now - period_ / 2 : 20 * used > now - last_check_;
    }
    return !has_moved && !processes.empty();
  }

  RecordSink& sink_;
  const StackProbe* stacks_;
  Nanos period_;
  Nanos last_check_;
  bool was_still_ = false;
  std::map<SubjectId, Nanos> cpu_times_;
  std::shared_ptr<Look> look_ = std::make_shared<Look>();
};

}  // namespace

std::unique_ptr<Observer> observe_waits(const ObserverContext& context) {
  return std::make_unique<WaitObserver>(context);
}

}  // namespace rv
