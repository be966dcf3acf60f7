#include <algorithm>
#include <map>

#include "model/observations/observation.hpp"
#include "model/text.hpp"
#include "probes/python/inspection/inspection.hpp"
#include "recorder/observer.hpp"

namespace rv {
namespace {

// Reads the versions of Python, PyTorch and CUDA from the first process that loads PyTorch, or else
// from the busiest. A launcher, such as `conda run`, may have another Python than the job.
class VersionObserver : public Observer {
 public:
  explicit VersionObserver(const ObserverContext& context) : context_(context) {}

  void follow(Nanos now, std::span<const JobProcess> processes, bool /*is_last*/) override {
    constexpr Nanos kLongestRest = 10 * kSecond;
    if (now < next_look_) return;
    // Once the job has started, only a process that may have imported PyTorch is worth a look.
    constexpr Nanos kLeastCpuTimeToImport = 200 * kMillisecond;
    constexpr std::int64_t kLeastFaultsToImport = 4000;
    const bool is_starting = most_cpu_time_ == 0 && now - context_.header.began < 2 * kSecond;
    const JobProcess* chosen = nullptr;
    for (const JobProcess& process : processes) {
      if (!is_starting && process.cpu_time < kLeastCpuTimeToImport) continue;
      // A fork has its parent's Python, and is of interest only if it has loaded much more.
      if (process.is_fork && process.minor_faults < kLeastFaultsToImport) continue;
      const Due& due = due_[process.subject];
      const bool is_due = process.cpu_time >= due.cpu_time && process.minor_faults >= due.faults;
      if (is_due && (chosen == nullptr || process.cpu_time > chosen->cpu_time)) chosen = &process;
    }
    if (chosen == nullptr) return;
    // Imports take CPU time and new pages, so looks at one process are spaced by those. All grow
    // ever rarer. A sandbox may count no faults.
    due_[chosen->subject] = {chosen->cpu_time + chosen->cpu_time / 4 + 1,
                             chosen->minor_faults + (chosen->minor_faults > 0 ? 1 : 0)};
    next_look_ = now + std::min((now - context_.header.began) / 10, kLongestRest);
    look_at(*chosen, now);
  }

  void note_ended(Nanos /*now*/, int /*pid*/, SubjectId process) override { due_.erase(process); }

 private:
  struct Due {
    Nanos cpu_time = 0;
    std::int64_t faults = 0;
  };

  void look_at(const JobProcess& process, Nanos now) {
    const std::pair program(process.subject, process.execs);
    if (std::exchange(program_, program) != program || !python_)
      python_ = python::Inspector::open(process.pid);
    if (!python_) return;
    const python::Versions versions = python_->versions();
    if (versions.pytorch.empty() && process.cpu_time < most_cpu_time_) return;
    most_cpu_time_ = process.cpu_time;
    Labels labels;
    const auto add = [&](const char* key, std::string_view text) {
      constexpr std::size_t kLongest = 100;
      if (!text.empty()) labels.setup[key] = take_word(text).substr(0, kLongest);
    };
    add(setup_key::kPython, versions.python);
    add(setup_key::kPyTorch, versions.pytorch);
    add(setup_key::kCuda, versions.cuda);
    context_.sink.event(observed(now, kJobSubject, std::move(labels)));
    if (!versions.pytorch.empty()) next_look_ = kForever;
  }

  ObserverContext context_;
  Nanos next_look_ = 0;
  std::map<SubjectId, Due> due_;
  Nanos most_cpu_time_ = 0;  // Of the process whose versions were reported.
  std::pair<SubjectId, unsigned> program_;
  std::unique_ptr<python::Inspector> python_;
};

}  // namespace

std::unique_ptr<Observer> observe_versions(const ObserverContext& context) {
  return std::make_unique<VersionObserver>(context);
}

}  // namespace rv
