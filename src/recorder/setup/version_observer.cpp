#include <algorithm>

#include "model/observations/observation.hpp"
#include "model/text.hpp"
#include "probes/python/inspection/inspection.hpp"
#include "recorder/observer.hpp"

namespace rv {
namespace {

// Reads the versions of Python, PyTorch and CUDA from the job's busiest process. A launcher, such
// as `conda run`, may have another Python than the job.
class VersionObserver : public Observer {
 public:
  explicit VersionObserver(RecordSink& sink) : sink_(sink) {}

  void follow(Nanos now, std::span<const JobProcess> processes, bool /*is_last*/) override {
    const auto busiest = std::ranges::max_element(processes, {}, &JobProcess::cpu_time);
    if (busiest == processes.end() || busiest->cpu_time < next_look_) return;
    // Imports take CPU time, so looks are spaced by that, and grow ever rarer.
    next_look_ = busiest->cpu_time + busiest->cpu_time / 4 + 1;
    const std::pair program(busiest->subject, busiest->execs);
    if (std::exchange(program_, program) != program || !python_)
      python_ = python::Inspector::open(busiest->pid);
    if (!python_) return;

    const python::Versions versions = python_->versions();
    Labels labels;
    const auto add = [&](const char* key, std::string_view text) {
      constexpr std::size_t kLongest = 100;
      if (!text.empty()) labels.setup[key] = take_word(text).substr(0, kLongest);
    };
    add(setup_key::kPython, versions.python);
    add(setup_key::kPyTorch, versions.pytorch);
    add(setup_key::kCuda, versions.cuda);
    sink_.event(observed(now, kJobSubject, std::move(labels)));
    if (!versions.pytorch.empty()) next_look_ = kForever;
  }

 private:
  RecordSink& sink_;
  Nanos next_look_ = 0;  // In the busiest process's CPU time.
  std::pair<SubjectId, unsigned> program_;
  std::unique_ptr<python::Inspector> python_;
};

}  // namespace

std::unique_ptr<Observer> observe_versions(const ObserverContext& context) {
  return std::make_unique<VersionObserver>(context.sink);
}

}  // namespace rv
