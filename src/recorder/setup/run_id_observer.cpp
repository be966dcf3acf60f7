#include <algorithm>
#include <map>

#include "model/observations/observation.hpp"
#include "model/text.hpp"
#include "probes/linux/volumes/written_files.hpp"
#include "recorder/observer.hpp"

namespace rv {
namespace {

// W&B keeps a log open in wandb/run-DATE_TIME-ID, or in wandb/offline-run-DATE_TIME-ID.
std::string_view wandb_id_in(std::string_view path) {
  for (const std::string_view prefix : {"wandb/run-", "wandb/offline-run-"}) {
    const std::size_t place = path.rfind(prefix);
    if (place == std::string_view::npos) continue;
    std::string_view rest = path.substr(place + prefix.size());
    take_until(rest, '-');
    if (const std::string_view id = take_until(rest, '/'); rest == "logs/debug.log") return id;
  }
  return "";
}

// Finds the job's W&B or MLflow run: in its environment, or from the files that it opens.
class RunIdObserver : public Observer {
 public:
  explicit RunIdObserver(const ObserverContext& context) : context_(context) {
    const Variables& environment = context.header.environment;
    for (const auto& [variable, key] : {std::pair("WANDB_RUN_ID", setup_key::kWandbRun),
                                        std::pair("MLFLOW_RUN_ID", setup_key::kMlflowRun)}) {
      if (environment.contains(variable))
        report(context.header.began, key, environment.at(variable));
    }
  }

  void follow(Nanos now, std::span<const JobProcess> processes, bool /*is_last*/) override {
    constexpr Nanos kLeastCpuTimeToImport = 200 * kMillisecond;
    constexpr Nanos kLongestRest = 10 * kSecond;
    if (now < next_look_) return;
    // The process that was looked at longest ago goes first, so that a restless one hides no other.
    const JobProcess* chosen = nullptr;
    for (const JobProcess& process : processes) {
      if (process.cpu_time < kLeastCpuTimeToImport) continue;
      const Look& last = looks_[process.subject];
      // The count alone can miss a new file, if another has been closed since.
      const bool is_due = last.descriptors != process.descriptors ||
                          process.cpu_time > last.cpu_time + last.cpu_time / 4;
      if (!is_due) continue;
      if (chosen == nullptr || last.time < looks_[chosen->subject].time) chosen = &process;
    }
    if (chosen == nullptr) return;
    looks_[chosen->subject] = {now, chosen->cpu_time, chosen->descriptors};
    next_look_ = now + std::min((now - context_.header.began) / 10, kLongestRest);
    for (const WrittenFile& file : written_files(chosen->pid))
      report(now, setup_key::kWandbRun, wandb_id_in(file.path));
  }

  void note_ended(Nanos /*now*/, int /*pid*/, SubjectId process) override { looks_.erase(process); }

 private:
  struct Look {
    Nanos time = 0;
    Nanos cpu_time = 0;
    int descriptors = 0;
  };

  void report(Nanos now, const char* key, std::string_view id) const {
    constexpr std::size_t kLongest = 200;
    if (id.empty()) return;
    context_.sink.event(
        observed(now, kJobSubject, Labels{.setup = {{key, std::string(id.substr(0, kLongest))}}}));
  }

  ObserverContext context_;
  std::map<SubjectId, Look> looks_;
  Nanos next_look_ = 0;
};

}  // namespace

std::unique_ptr<Observer> observe_run_ids(const ObserverContext& context) {
  return std::make_unique<RunIdObserver>(context);
}

}  // namespace rv
