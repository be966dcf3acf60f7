#include "analysis/stacks/time_classifier.hpp"

#include <algorithm>
#include <bitset>

#include "analysis/stacks/function_names.hpp"
#include "analysis/stacks/python_paths.hpp"

namespace rv {
namespace {

// With less work of its own, a program that never trains only hands out tasks.
constexpr double kLeastWorkOfAConsumer = 0.1;

// The activities that were seen inside one function.
struct SeenUses : std::bitset<kTimeUseNames.size()> {
  bool has(TimeUse use) const { return test(static_cast<std::size_t>(use)); }

  bool bears_out(const NameHint& hint) const {
    if (is_training(hint.use)) return true;
    if (has(TimeUse::Backward) || has(TimeUse::Optimizer)) return false;
    if (hint.use == TimeUse::Evaluation)
      return !hint.needs_proof || has(TimeUse::Forward) || has(TimeUse::GpuWait);
    if (hint.use == TimeUse::StartUp || hint.use == TimeUse::Compile) return true;
    return !has(TimeUse::Forward) && (!hint.needs_proof || has(hint.use));
  }
};

}  // namespace

// What is known so far, on the way from a stack's outermost frame inwards.
struct TimeClassifier::Walk {
  Classified found;
  StackId decided_at = kEmptyStack;
  bool is_compiling = false;
  bool is_importing = false;
  bool is_in_own_module = false;  // What it imports is the user's, and may be the whole program.
  bool is_in_dataset = false;

  // The outermost activity wins. But the parts of a step call each other, so of those the innermost
  // does, except that a backward pass may repeat a forward one.
  void enter(TimeUse use, StackId frame, bool is_library) {
    if (is_importing && is_in_own_module && is_training(use)) *this = {};
    const bool is_part_of_step = is_training(use) && is_training(found.use) && use != found.use &&
                                 found.use != TimeUse::Backward;
    if (found.use != TimeUse::Other && !is_part_of_step) return;
    found.use = use;
    found.known = is_library ? frame : kEmptyStack;
    decided_at = frame;
  }
};

void ProgramTraits::merge(const ProgramTraits& other) {
  has_gpu |= other.has_gpu;
  has_ranks |= other.has_ranks;
  trains |= other.trains;
  consumes_results |= other.consumes_results;
  functions.insert(other.functions.begin(), other.functions.end());
  model_lines.insert(other.model_lines.begin(), other.model_lines.end());
  start_up_lines.insert(other.start_up_lines.begin(), other.start_up_lines.end());
}

ProgramTraits::Place TimeClassifier::function_at(StackId stack) const {
  const Function& function = table_.function_at(stack);
  return {function.file, function.name, function.first_line};
}

ProgramTraits::Place TimeClassifier::line_at(StackId stack) const {
  const Function& function = table_.function_at(stack);
  return {function.file, function.name, table_.frame(stack).line};
}

TimeUse TimeClassifier::named_use(StackId stack) const {
  const FunctionId function = table_.frame(stack).function;
  if (function >= named_uses_.size()) named_uses_.resize(table_.function_count());
  std::optional<TimeUse>& use = named_uses_[function];
  if (!use) {
    const auto named = traits_.functions.find(function_at(stack));
    use = named == traits_.functions.end() ? TimeUse::Other : named->second;
  }
  return *use;
}

bool TimeClassifier::lists_line(const ProgramTraits::Places& lines, StackId stack) const {
  const Function& function = table_.function_at(stack);
  return lines.contains(std::tie(function.file, function.name, table_.frame(stack).line));
}

void TimeClassifier::forget_decisions() {
  decided_.clear();
  named_uses_.clear();
}

std::vector<StackId> TimeClassifier::path_to(StackId stack) const {
  constexpr std::size_t kUsualDepth = 64;
  std::vector<StackId> path;
  path.reserve(kUsualDepth);
  for (const StackId inherited = code_.inherited(stack); stack != inherited;
       stack = table_.frame(stack).caller)
    path.push_back(stack);
  std::ranges::reverse(path);
  return path;
}

void TimeClassifier::enter(Walk& walk, Activity activity, StackId frame) const {
  const auto is = [&](TimeUse use, bool applies = true) {
    if (applies) walk.enter(use, frame, /*is_library=*/true);
  };
  Classified& found = walk.found;
  switch (activity) {
    case Activity::Importing:
      // Libraries import more of themselves at their first use.
      found = {};
      walk.is_importing = true;
      walk.is_in_own_module = false;
      return is(TimeUse::StartUp);
    case Activity::JoiningRanks:
    case Activity::SettingUp: return is(TimeUse::StartUp);
    case Activity::LoadingData: walk.is_in_dataset = true; return is(TimeUse::Data);
    case Activity::AwaitingLoader:
    case Activity::StartingLoader: return is(TimeUse::Data);
    case Activity::AwaitingResults: return is(TimeUse::Data, traits_.consumes_results);
    case Activity::AwaitingItem: return is(TimeUse::Data, traits_.trains || traits_.has_gpu);
    case Activity::Forward: return is(TimeUse::Forward);
    case Activity::Backward: return is(TimeUse::Backward);
    case Activity::Optimizing: return is(TimeUse::Optimizer);
    case Activity::Evaluating: return is(TimeUse::Evaluation, traits_.trains);
    case Activity::Saving: return is(TimeUse::Checkpoint, traits_.trains);
    case Activity::Logging: return is(TimeUse::Logging);
    case Activity::Network: return is(TimeUse::Logging, traits_.trains);
    case Activity::RunningClosure:
      if (found.use == TimeUse::Optimizer) found = {};
      return;
    case Activity::Compiling: walk.is_compiling |= !walk.is_importing; return;
    case Activity::Collective: found.wait = Classified::Wait::Ranks; return;
    case Activity::AtBarrier:
      if (traits_.has_ranks) found.wait = Classified::Wait::Ranks;
      return;
    case Activity::AwaitingGpu:
      // A dataset makes the same calls on arrays that are not on a GPU.
      if (found.wait == Classified::Wait::None && !walk.is_in_dataset)
        found.wait = Classified::Wait::Gpu;
      return;
    case Activity::AwaitingPeer:
      if (found.wait == Classified::Wait::None && found.use == TimeUse::Other)
        found.wait = Classified::Wait::Peer;
      return;
    default: return;
  }
}

// Decides for time that no library explains, from what the run shows of its lines.
TimeUse TimeClassifier::use_of_own_time(const std::vector<StackId>& path, TimeUse use) const {
  const auto is_start_up = [&](StackId frame) { return lists_line(traits_.start_up_lines, frame); };
  if (!traits_.start_up_lines.empty() && std::ranges::any_of(path, is_start_up))
    return TimeUse::StartUp;
  const StackId own = code_.innermost(path.back());
  if (use != TimeUse::Other || own == kEmptyStack) return use;
  // Tensor arithmetic has no frames but for a few operators.
  const bool is_arithmetic =
      own == path.back() ? !table_.call_at(own).ends_with("sleep")
                         : import_path(table_.function_at(path.back()).file) == "torch/_tensor.py";
  const bool is_of_step =
      lists_line(traits_.model_lines, own) || names_training_step(table_.function_at(own).name);
  return is_arithmetic && is_of_step ? TimeUse::Forward : use;
}

Classified TimeClassifier::decide(StackId stack, bool is_asleep) const {
  using Wait = Classified::Wait;
  const std::vector<StackId> path = path_to(stack);
  Walk walk;
  for (std::size_t index = 0; index < path.size(); ++index) {
    const StackId frame = path[index];
    const auto depth = static_cast<int>(path.size() - 1 - index);
    if (walk.is_importing && table_.function_at(frame).name == "<module>")
      walk.is_in_own_module = code_.innermost(frame) == frame;
    const auto& meanings = meanings_at(table_, frame);
    for (const LibraryFunction* known : meanings) {
      // The table's depth for a backward pass only tells where it can be a wait.
      if (depth <= known->depth || known->activity == Activity::Backward)
        enter(walk, known->activity, frame);
    }
    if (meanings.empty() && named_use(frame) != TimeUse::Other)
      walk.enter(named_use(frame), frame, /*is_library=*/false);
  }
  const std::string_view call = table_.call_at(stack);
  if (const auto activity = meaning_of_call(call)) enter(walk, *activity, stack);

  Classified& found = walk.found;
  const bool is_blocked = is_asleep && call != kAwaitingGil;
  // Without a GPU, these calls do work. With one, the thread spins while it waits.
  if (found.wait == Wait::Gpu && !traits_.has_gpu && !is_blocked) found.wait = Wait::None;
  if (found.use == TimeUse::Backward && found.known != kEmptyStack && is_blocked &&
      found.wait == Wait::None)
    found.wait = traits_.has_gpu ? Wait::Gpu : traits_.has_ranks ? Wait::Ranks : Wait::None;
  if (found.use == TimeUse::Other || is_training(found.use)) {
    if (found.wait == Wait::Gpu) found.use = TimeUse::GpuWait;
    if (found.wait == Wait::Ranks) found.use = TimeUse::RankWait;
  }
  if (found.use == TimeUse::Other || found.use == TimeUse::Data || found.use == TimeUse::RankWait) {
    const TimeUse use = use_of_own_time(path, found.use);
    if (use == TimeUse::StartUp || found.wait == Wait::None) found.use = use;
  }
  if (walk.is_compiling) found = {TimeUse::Compile};
  const bool is_starting = found.use == TimeUse::StartUp;
  if (call == kCollectingGarbage && runs_the_program(table_, stack))
    found = {TimeUse::GarbageCollection};

  found.is_starting = is_starting;
  found.place = code_.responsible(stack);
  if (found.use == TimeUse::Evaluation) {
    // The model's own code is not what evaluates.
    const auto is_own = [&](StackId frame) { return code_.innermost(frame) == frame; };
    const auto is_model = [&](StackId frame) { return means(table_, frame, Activity::Forward); };
    const auto first =
        std::find_if(std::ranges::find(path, walk.decided_at), path.end(),
                     [&](StackId frame) { return is_own(frame) || is_model(frame); });
    found.place =
        first != path.end() && is_own(*first) ? *first : code_.responsible(walk.decided_at);
  }
  return found;
}

Classified TimeClassifier::classify(StackId stack, bool is_asleep) const {
  if (stack == kEmptyStack) return {};
  const std::size_t at = std::size_t{stack} * 2 + (is_asleep ? 1 : 0);
  if (at >= decided_.size()) decided_.resize(2 * (table_.stack_count() + 1));
  if (!decided_[at]) decided_[at] = decide(stack, is_asleep);
  return *decided_[at];
}

std::string TimeClassifier::call_in(StackId stack, const Classified& what) const {
  // Under a framework the user's one line makes every call, so the framework's function says more.
  if (what.known > what.place && what.use >= TimeUse::Evaluation)
    return table_.function_at(what.known).name;
  if (what.use == TimeUse::GarbageCollection) return "";
  const std::string_view call = table_.call_at(stack);
  if (what.place == stack) return std::string(call.starts_with('(') ? "" : call);
  return code_.call_below(what.place, stack);
}

void TimeClassifier::learn_names(const std::map<StackId, StackTime>& stacks) {
  std::map<FunctionId, std::pair<StackId, SeenUses>> seen;
  for (const auto& [stack, spent] : stacks) {
    const Classified what = classify(stack, spent.awake() < spent.time);
    for (StackId own = code_.innermost(stack); own != kEmptyStack;
         own = code_.innermost(table_.frame(own).caller)) {
      auto& [frame, uses] = seen[table_.frame(own).function];
      frame = own;
      uses.set(static_cast<std::size_t>(what.use));
    }
    const bool is_jitted =
        what.use == TimeUse::Compile && package_of(table_.function_at(stack).file) == "jax";
    const StackId own = code_.innermost(what.use == TimeUse::Forward ? what.known : stack);
    if ((is_jitted || what.use == TimeUse::Forward) && own != kEmptyStack &&
        !lists_line(traits_.model_lines, own))
      traits_.model_lines.insert(line_at(own));
  }
  for (const auto& [id, one] : seen) {
    const auto hint = hint_in_name(table_.function(id).name);
    if (hint && one.second.bears_out(*hint)) traits_.functions[function_at(one.first)] = hint->use;
  }
}

void TimeClassifier::learn(const std::map<StackId, StackTime>& stacks) {
  // Evaluation is told apart at first, so that its waits for the GPU do not count as training.
  const bool has_steps = std::exchange(traits_.trains, true);
  learn_names(stacks);
  forget_decisions();

  bool trains = has_steps;
  Nanos all = 0;
  Nanos own_work = 0;
  for (const auto& [stack, spent] : stacks) {
    const Classified what = classify(stack, spent.awake() < spent.time);
    if (what.use == TimeUse::StartUp) continue;
    trains = trains || (is_training(what.use) && what.use != TimeUse::Forward) ||
             names_training_step(table_.function_at(what.place).name);
    all += spent.time;
    if (code_.innermost(stack) != kEmptyStack && !data_wait_in(table_, stack))
      own_work += spent.time;
  }
  traits_.trains = trains;
  traits_.consumes_results = trains || traits_.has_gpu || own_work >= kLeastWorkOfAConsumer * all;
  // Evaluating, or saving a result, may be the whole purpose of a job that never trains.
  std::erase_if(traits_.functions, [&](const auto& one) {
    return !trains && (one.second == TimeUse::Evaluation || one.second == TimeUse::Checkpoint);
  });
  forget_decisions();
}

void TimeClassifier::set_start_up_lines(ProgramTraits::Places lines) {
  if (lines == traits_.start_up_lines) return;
  traits_.start_up_lines = std::move(lines);
  forget_decisions();
}

}  // namespace rv
