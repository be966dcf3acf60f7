#include "recorder/steps/step_probe.hpp"

#include <algorithm>
#include <atomic>
#include <map>

#include "model/format.hpp"
#include "model/text.hpp"
#include "os/background_thread.hpp"
#include "os/clock.hpp"
#include "recorder/steps/step_time_estimator.hpp"
#include "recorder/steps/torch_steps.hpp"

namespace rv {
namespace {

using native::BackwardCounterFinder;

// PyTorch's library is larger than this, so mappings are read only after such growth.
constexpr std::int64_t kLeastTorchBytes = 64 << 20;
constexpr Nanos kLeastCpuTimeToLoadTorch = 100 * kMillisecond;
constexpr int kRestPerFailedSearch = 2000;
constexpr Nanos kMostRestSaved = 20 * kSecond;
// Most forked processes are loader workers, which never step.
constexpr Nanos kIntervalForForks = kSecond;

// False for a forked child, whose counter starts at its parent's.
bool has_called_exec(int pid) {
  constexpr int kWordsBeforeFlags = 6;
  constexpr unsigned kForkedWithoutExec = 0x40;
  const std::string stat = read_file(format("/proc/{}/stat", pid)).value_or("");
  std::string_view words = std::string_view(stat).substr(stat.rfind(')') + 1);
  for (int word = 0; word < kWordsBeforeFlags; ++word) take_word(words);
  const auto flags = parse_integer<unsigned>(take_word(words));
  return flags && (*flags & kForkedWithoutExec) == 0;
}

// Looks for PyTorch in one process, on a thread that may wait for a disk.
struct TorchSearch {
  SubjectId process = kNoSubject;
  int pid = 0;
  unsigned execs = 0;
  bool is_new = false;
  bool lacked_torch = false;

  std::unique_ptr<TorchSteps> steps;
  bool has_no_torch = false;
  bool is_unknown_build = false;
  Nanos cost = 0;

  void run(BackwardCounterFinder& finder) {
    const Nanos began = thread_cpu_time();
    const auto found = finder.find(pid);
    cost = thread_cpu_time() - began;
    has_no_torch = std::holds_alternative<BackwardCounterFinder::NoPyTorch>(found);
    is_unknown_build = std::holds_alternative<BackwardCounterFinder::UnknownBuild>(found);
    const auto* counter = std::get_if<native::BackwardCounter>(&found);
    if (counter == nullptr) return;
    steps = std::make_unique<TorchSteps>(pid, *counter,
                                         lacked_torch || (is_new && has_called_exec(pid)));
    steps->find_running_loop();
  }
};

// While `is_running`, the rest belongs to the searching thread.
struct TorchSearches {
  std::atomic<bool> is_running = false;
  BackwardCounterFinder finder;
  std::vector<TorchSearch> all;
};

struct CountedProcess {
  unsigned execs = 0;
  std::uint64_t start_stack = 0;
  bool is_listed = false;
  bool lacked_torch = false;  // At some time during the recording.
  std::int64_t size_without_torch = 0;
  Nanos searches_paid_until = 0;

  std::unique_ptr<TorchSteps> steps;
  bool is_fork = false;
  Nanos last_read = 0;
  Nanos cpu_time_at_read = 0;
  std::map<StepperInfo::Source, SubjectId> steppers;
  SubjectId timed_stepper = kNoSubject;
  StepTimeEstimator times;
};

}  // namespace

class StepProbe::Counter {
 public:
  Counter(StepLog& log, RecordSink& sink) : log_(log), sink_(sink) {}

  void sample(Nanos now, const ProcessTree& tree, bool everything, bool is_last) {
    now_ = now;
    if (log_.has_reported_steps()) return stop();
    const bool can_search = !searches_->is_running;
    if (can_search) take_results();
    for (const auto& tracked : tree.processes()) {
      if (tracked->has_ended()) continue;
      CountedProcess& process = list(*tracked);
      if (process.steps && (everything || is_read_due(process, *tracked))) read(process, *tracked);
      if (everything || process.times.is_due(now)) record_times(process);
      if (!process.steps && can_search && !is_last) plan_search(process, *tracked);
    }
    for (auto next = processes_.begin(); next != processes_.end();) {
      const bool lives = std::exchange(next->second.is_listed, false);
      if (!lives) end(next->second);
      next = lives ? std::next(next) : processes_.erase(next);
    }
    if (can_search && !searches_->all.empty()) start_searches();
    if (is_last && has_unknown_build_ && log_.of_job().empty()) {
      sink_.notice(now,
                   "Steps were not counted, because this build of PyTorch is stripped or unknown. "
                   "To count them, record with --hooks or call runvitals.step().");
    }
  }

 private:
  CountedProcess& list(const TrackedProcess& tracked) {
    const auto [entry, is_new] = processes_.try_emplace(tracked.subject());
    CountedProcess& process = entry->second;
    if (is_new || process.execs != tracked.execs()) {
      end(process);
      process = {.execs = tracked.execs(),
                 .start_stack = tracked.stat().start_stack,
                 .lacked_torch = !is_new};
      const auto parent = processes_.find(tracked.info().parent);
      process.is_fork = is_new && parent != processes_.end() && parent->second.steps &&
                        parent->second.start_stack == process.start_stack &&
                        parent->second.steps->counter().is_also_in(tracked.pid());
      if (process.is_fork) {
        process.steps =
            std::make_unique<TorchSteps>(tracked.pid(), parent->second.steps->counter(), false);
        process.last_read = now_;
      }
    }
    process.is_listed = true;
    return process;
  }

  void plan_search(CountedProcess& process, const TrackedProcess& tracked) {
    if (!tracked.memory()) return;
    const std::int64_t size = tracked.memory()->address_space;
    process.size_without_torch = std::min(process.size_without_torch, size);
    if (size - process.size_without_torch < kLeastTorchBytes ||
        tracked.cpu_time() < kLeastCpuTimeToLoadTorch || now_ < process.searches_paid_until) {
      return;
    }
    process.size_without_torch = size;
    searches_->all.push_back({tracked.subject(), tracked.pid(), tracked.execs(), tracked.is_new(),
                              process.lacked_torch});
  }

  void start_searches() {
    searches_->is_running = true;
    const bool has_started = run_in_background([searches = searches_] {
      // Later processes must still be searched after an exception.
      const std::shared_ptr<void> at_end(nullptr, [&](void*) { searches->is_running = false; });
      for (TorchSearch& search : searches->all) search.run(searches->finder);
    });
    if (has_started) return;
    searches_->all.clear();
    searches_->is_running = false;
  }

  void take_results() {
    for (TorchSearch& search : std::exchange(searches_->all, {})) {
      has_unknown_build_ |= search.is_unknown_build;
      const auto found = processes_.find(search.process);
      if (found == processes_.end() || found->second.execs != search.execs) continue;
      CountedProcess& process = found->second;
      process.steps = std::move(search.steps);
      process.lacked_torch |= search.has_no_torch;
      process.searches_paid_until = std::max(process.searches_paid_until, now_ - kMostRestSaved) +
                                    search.cost * kRestPerFailedSearch;
    }
  }

  bool is_read_due(const CountedProcess& process, const TrackedProcess& tracked) const {
    if (!process.is_fork || !process.steppers.empty()) return true;
    return tracked.cpu_time() != process.cpu_time_at_read &&
           now_ - process.last_read >= kIntervalForForks;
  }

  void read(CountedProcess& process, const TrackedProcess& tracked) {
    process.last_read = now_;
    process.cpu_time_at_read = tracked.cpu_time();
    const TorchSteps::Reading reading = process.steps->read();
    if (!reading.after) {
      record_times(process);
      process.times = {};
    }
    if (reading.progress.steps == 0) return;
    const auto [entry, is_new] = process.steppers.try_emplace(reading.source);
    if (is_new) entry->second = log_.begin(now_, {tracked.subject(), reading.source}, false);
    process.timed_stepper = entry->second;
    if (reading.after) {
      log_.add_times(entry->second, now_,
                     process.times.add(reading.progress.steps, *reading.after, reading.by));
    }
    log_.count(entry->second, now_, reading.progress);
  }

  void record_times(CountedProcess& process) {
    log_.add_times(process.timed_stepper, now_, process.times.take());
  }

  void end(CountedProcess& process) {
    record_times(process);
    for (const auto& [source, stepper] : process.steppers) log_.end(stepper, now_);
  }

  // Times that are held back are dropped, so that they do not mix with those of the marks.
  void stop() {
    for (auto& [id, process] : processes_) {
      process.times = {};
      end(process);
    }
    processes_.clear();
  }

  StepLog& log_;
  RecordSink& sink_;
  Nanos now_ = 0;
  std::map<SubjectId, CountedProcess> processes_;
  std::shared_ptr<TorchSearches> searches_ = std::make_shared<TorchSearches>();
  bool has_unknown_build_ = false;
};

StepProbe::StepProbe(StepLog& log, RecordSink& sink)
    : counter_(std::make_unique<Counter>(log, sink)) {}

StepProbe::~StepProbe() = default;

void StepProbe::sample(Nanos now, const ProcessTree& tree, bool everything, bool is_last) {
  counter_->sample(now, tree, everything, is_last);
}

}  // namespace rv
