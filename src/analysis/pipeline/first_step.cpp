#include "analysis/pipeline/first_step.hpp"

#include <algorithm>
#include <map>

#include "analysis/findings/facts/trainer_time.hpp"
#include "analysis/pipeline/summary.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

// Set-up may make a pass or two, to try the model out or to size a batch.
constexpr double kMostTrialSteps = 2;

// Finds when each process began to step. It replays a chunk only as far as one did.
class StepperStarts : public RecordingSink {
 public:
  struct Start {
    Nanos time = 0;  // Of the sample before its first step, so that no step is left out.
    double steps = 0;
  };

  ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) override {
    return has_loop_ ? ChunkUse::Neither : ChunkUse::Rollup;
  }

  bool wants_records_of(const Rollup& rollup, ChunkContents& contents) override {
    Nanos last_began = 0;
    for (const auto& [id, one] : rollup.subjects) {
      if (one.subject.as<StepperInfo>() != nullptr && !starts_.contains(id))
        last_began = std::max(last_began, one.subject.began);
    }
    if (last_began > 0) contents.replay_start(*this, last_began + kSecond);
    return false;
  }

  void rollup(const Rollup& rollup) override {
    for (const auto& [id, one] : rollup.subjects) {
      describe(one.subject);
      count(id, one.last(Metric::Steps));
    }
    last_tick_ = rollup.last_time;
  }

  void describe(const Subject& subject) override {
    if (subject.as<StepperInfo>() == nullptr) return;
    const bool follows_tick = last_tick_ > 0 && last_tick_ < subject.began;
    starts_.try_emplace(subject.id, Start{follows_tick ? last_tick_ : subject.began - 1});
  }

  void sample(const Sample& sample) override {
    if (sample.subject == kJobSubject && sample.span > 0) last_tick_ = sample.time;
    count(sample.subject, sample.readings.get(Metric::Steps));
  }

  const std::map<SubjectId, Start>& starts() const { return starts_; }

 private:
  void count(SubjectId subject, std::optional<double> steps) {
    const auto found = starts_.find(subject);
    if (found == starts_.end() || !steps) return;
    found->second.steps = *steps;
    has_loop_ |= *steps > kMostTrialSteps;
  }

  std::map<SubjectId, Start> starts_;
  Nanos last_tick_ = 0;
  bool has_loop_ = false;
};

std::optional<Nanos> first_counted_step(const Run& run) {
  std::vector<std::pair<bool, Nanos>> all;  // Whether it was only a trial, and when it began.
  const auto read = [](const Recording& recording) {
    StepperStarts steppers;
    read_recording(recording, steppers);
    return steppers.starts();
  };
  for_each_recording(run, read, [&](const Recording& recording, const auto& starts) {
    for (const auto& [id, start] : starts) {
      if (start.steps > 0)
        all.emplace_back(start.steps <= kMostTrialSteps, start.time - recording.origin);
    }
  });
  return all.empty() ? std::nullopt : std::optional(std::ranges::min(all).second);
}

std::optional<Nanos> first_training_stack(const Run& run) {
  // An excerpt of the first chunk might end before training began.
  const RunShape shape{std::min(run.recordings.size(), RunShape::kMostReplayedFreely)};
  const auto read = [&](const Recording& recording) {
    RecordingFold fold(shape);
    const Outline outline = read_recording(recording, fold);
    const AnalysedRecording analysed({recording, outline, fold});
    Nanos began = kForever;
    for (const findings::TrainerTime& trainer : analysed.facts.trainers()) {
      if (trainer.loop) began = std::min(began, trainer.loop->begin - recording.origin);
    }
    return began;
  };
  Nanos first = kForever;
  for_each_recording(
      run, read, [&](const Recording& /*one*/, Nanos began) { first = std::min(first, began); });
  return first == kForever ? std::nullopt : std::optional(first);
}

}  // namespace

std::optional<FirstStep> find_first_step(Run run) {
  for (Recording& recording : run.recordings) recording.window = {};
  if (const auto time = first_counted_step(run)) return FirstStep{std::max<Nanos>(*time, 0)};
  if (const auto time = first_training_stack(run))
    return FirstStep{std::max<Nanos>(*time, 0), /*is_estimate=*/true};
  return std::nullopt;
}

void parse_since(std::string_view text, RunQuery& query) {
  query.since.reset();
  query.since_first_step = to_lower(trim(text)) == "first-step";
  if (query.since_first_step) return;
  try {
    query.since = parse_duration(text);
  } catch (const UsageError& error) {
    throw UsageError(format("{}, or first-step", error.what()));
  }
}

Run open_window(const RunQuery& query) {
  Run run = open_run(query);
  if (!query.since_first_step) return run;
  const auto first = find_first_step(run);
  if (!first) {
    throw Error(
        format("{} has no first step: no steps were counted, and its stacks show no training. "
               "Give a time, such as --since 30s, or call runvitals.step() in the job's loop",
               run.directory));
  }
  const std::string time = show_seconds(to_seconds(first->time));
  if (query.until && *query.until <= first->time) {
    throw Error(
        format("{} made its first step at {}, so --until must be later; it counts from "
               "the start of the run",
               run.directory, time));
  }
  for (Recording& recording : run.recordings)
    recording.window.begin = first->time > 0 ? recording.origin + first->time : 0;
  if (first->is_estimate) {
    run.window_notice = format(
        "No steps were counted, so first-step is {}, when the stacks first show training.", time);
  }
  return run;
}

}  // namespace rv
