#include "analysis/findings/facts/trainer_time.hpp"

#include <algorithm>

#include "model/stack_lines.hpp"

namespace rv::findings {
namespace {

constexpr Nanos kGapInTheLog = 30 * kSecond;

Classified classify(const RecordingFacts& run, const Moment& moment) {
  return run.classifier().classify(moment.stack, moment.state == RunState::Sleeping);
}

bool is_during_stall(const RecordingFacts& run, const Moment& moment) {
  return std::ranges::any_of(run.history.stalls(), [&](const Stall& stall) {
    return std::clamp((moment.begin + moment.end) / 2, stall.begin, stall.end) ==
           (moment.begin + moment.end) / 2;
  });
}

// Orders stacks as the program's text does, from their outermost frames.
auto position_in_program(const StackTable& table, StackId stack) {
  std::vector<std::pair<FunctionId, int>> position;
  for (const Frame& frame : table.frames(stack)) position.emplace_back(frame.function, frame.line);
  return position;
}

}  // namespace

TrainerTime::TrainerTime(const RecordingFacts& run, const ProcessFacts& trainer)
    : process(trainer),
      whole(total_of(trainer.main_thread).time),
      loop(training_span(run, trainer)),
      run_(run) {
  // A stall's stack lacks its innermost call, so stacks are matched by their place.
  struct Times {
    Nanos hung = 0;
    Nanos all = 0;
  };
  std::map<Frame, Times, PlaceOrder> places;
  for (const Stall& stall : run.history.stalls())
    places[place_of(run.table(), run.stack_during(stall, trainer))].hung += stall.end - stall.begin;
  for (const auto& [stack, spent] : trainer.main_thread) {
    if (const auto found = places.find(place_of(run.table(), stack)); found != places.end())
      found->second.all += spent.time;
  }
  for (const auto& one : trainer.main_thread) {
    const StackId stack = one.first;
    const auto found = places.find(place_of(run.table(), stack));
    const double left = found == places.end()
                            ? 1
                            : 1 - 1.0 * found->second.hung / std::max<Nanos>(found->second.all, 1);
    if (left <= 0) continue;
    run.classifier().split(stack, one.second.scaled(left),
                           [&](const Classified& what, const StackTime& spent) {
                             stacks.push_back({{stack, what}, spent});
                             if (!what.is_starting) working += spent;
                           });
  }
  for (const Moment& moment : trainer.moments) {
    if (!is_during_stall(run, moment)) moments.emplace_back(moment).what = classify(run, moment);
  }
}

std::optional<TimeSpan> TrainerTime::training_span(const RecordingFacts& run,
                                                   const ProcessFacts& trainer) {
  std::optional<TimeSpan> stepping;
  std::optional<TimeSpan> training;
  const auto extend = [](std::optional<TimeSpan>& span, Nanos begin, Nanos end) {
    span = {span ? span->begin : begin, end};
  };
  const Moment* before = nullptr;
  for (const Moment& moment : trainer.moments) {
    if (before != nullptr && moment.steps > before->steps)
      extend(stepping, before->end, moment.begin);
    if (is_training(classify(run, moment).use)) extend(training, moment.begin, moment.end);
    before = &moment;
  }
  if (stepping && stepping->end > stepping->begin) return stepping;
  return run.classifier().traits().trains ? training : std::nullopt;
}

StackTime TrainerTime::sum(const Filter& is_wanted) const {
  StackTime total;
  for (const Spent& one : stacks) {
    if (is_wanted(one)) total += one.spent;
  }
  return total;
}

double TrainerTime::share_of_work(Nanos time) const {
  return static_cast<double>(time) / std::max(working.time, kSecond);
}

std::vector<Episode> TrainerTime::episodes(const Filter& is_wanted) const {
  std::vector<Episode> found;
  const Moment* open = nullptr;  // The latest moment of an episode that has not ended.
  Nanos seen_until = 0;
  for (const Moment& moment : moments) {
    const bool follows_gap = moment.begin > std::exchange(seen_until, moment.end) + kSecond;
    // The count of steps lags the stacks a little.
    if (open != nullptr && (follows_gap || moment.steps > found.back().steps + 1)) open = nullptr;
    const TimeUse use = moment.what.use;
    if (is_wanted(moment)) {
      if (open == nullptr) found.push_back({{moment.begin}, 0, 0, moment.steps});
      found.back().end = moment.end;
      found.back().time += moment.time();
      found.back().rounds += moment.rounds;
      open = &moment;
    } else if (open != nullptr) {
      // Work such as an evaluation passes through other code, which does not end it.
      const bool is_of_loop = is_training(use) || use == TimeUse::RankWait;
      const bool is_own_code = use != TimeUse::GarbageCollection && use != TimeUse::StartUp &&
                               run_.ends_in_user_code(moment.stack);
      const bool ends_easily = is_waiting(*open) || open->what.use == TimeUse::GarbageCollection;
      if (is_of_loop || ends_easily || (!loop && is_own_code)) open = nullptr;
    }
  }
  return found;
}

Nanos TrainerTime::recurring(const Filter& is_wanted) const {
  double all = 0;
  double inside = 0;
  double longest = 0;
  int count = 0;
  for (const Episode& one : episodes(is_wanted)) {
    all += static_cast<double>(one.time);
    const Nanos middle = (one.begin + one.end) / 2;
    if (loop && (middle < loop->begin || middle > loop->end)) continue;
    inside += static_cast<double>(one.time);
    longest = std::max(longest, static_cast<double>(one.time));
    ++count;
  }
  if (count < 2) {
    // Of a long run, it may have been missed. It recurs if no one gap in the log could hold it.
    Nanos gap = 0;
    for (std::size_t at = 1; at < moments.size(); ++at)
      gap = std::max(gap, moments[at].begin - moments[at - 1].end);
    const Nanos time = sum(is_wanted).time;
    return gap > kGapInTheLog && time > 2 * (gap + all) ? time : 0;
  }
  // The longest counts as one of the usual length.
  return static_cast<Nanos>((inside - longest) * count / (count - 1) / all * sum(is_wanted).time);
}

bool TrainerTime::follows_gpu_wait(StackId stack) const {
  struct Line {
    Nanos training = 0;
    Nanos waiting = 0;
  };
  // The lines of a step, in the order of the program's text.
  std::map<std::vector<std::pair<FunctionId, int>>, Line> lines;
  Nanos training = 0;
  for (const TrainerTime& trainer : run_.trainers()) {
    for (const Spent& one : trainer.stacks) {
      if (!is_training(one.what.use)) continue;
      // A backward pass waits only until there is room in the queue.
      const bool empties_queue =
          one.what.use == TimeUse::GpuWait && !run_.is_in(one.stack, Activity::Backward);
      Line& line = lines[position_in_program(run_.table(), one.what.place)];
      // Launches are brief and the same on all ranks, so all ranks' samples are used for them.
      const Nanos launching = empties_queue ? 0 : one.spent.time / std::ssize(run_.trainers());
      line.training += launching;
      training += launching;
      if (empties_queue && &trainer == this) line.waiting += one.spent.time;
    }
  }
  std::erase_if(lines, [&](const auto& one) {
    return share_of_work(one.second.training + one.second.waiting) < kLineOfAStep;
  });
  // If no line is seen to give the GPU work, one might lie anywhere.
  if (lines.empty() || share_of_work(training) < kLineOfAStep) return false;
  const auto next = lines.lower_bound(position_in_program(run_.table(), stack));
  const Line& before = std::prev(next == lines.begin() ? lines.end() : next)->second;
  return before.waiting > before.training && share_of_work(before.waiting) >= kWaitInEachStep;
}

const TrainerTime::Spent* TrainerTime::hottest(const Filter& is_wanted) const {
  StackTimes places;
  for (const Spent& one : stacks) {
    if (is_wanted(one)) places[one.what.place] += one.spent;
  }
  const std::vector<Hotspot> spots = run_.hotspots(places);
  const Spent* best = nullptr;
  for (const Spent& one : stacks) {
    if (spots.empty() || one.what.place != spots.front().stack || !is_wanted(one)) continue;
    if (best == nullptr || one.spent.time > best->spent.time) best = &one;
  }
  return best;
}

Cost TrainerTime::cost_at(const ClassifiedStack& where) const {
  return {
      where.what.use, run_.locate(where.what.place).value(),
      where.what.known > where.what.place ? run_.classifier().call_in(where.stack, where.what) : "",
      run_.is_in(where.stack, Activity::Network),
      where.what.use == TimeUse::Data &&
          data_wait_in(run_.table(), where.stack) > Activity::LoadingData};
}

}  // namespace rv::findings
