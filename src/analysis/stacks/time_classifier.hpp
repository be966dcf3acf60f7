#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/stacks/library_functions.hpp"
#include "analysis/stacks/run_profile.hpp"
#include "analysis/stacks/time_use.hpp"
#include "analysis/stacks/user_code.hpp"

namespace rv {

// What a whole run shows of its program, which one stack cannot. It refers to no table of stacks.
struct ProgramTraits {
  using Place = std::tuple<std::string, std::string, int>;  // A file, a function and a line.
  using Places = std::set<Place, std::less<>>;

  bool has_gpu = false;
  bool has_ranks = false;
  bool trains = false;
  bool consumes_results = false;  // What it takes from a pool is data for its own work.
  std::map<Place, TimeUse, std::less<>> functions;  // Those whose names tell, by their first lines.
  Places model_lines;     // They call a model, or a function that JAX compiled.
  Places start_up_lines;  // They ran only before training began.

  void merge(const ProgramTraits& other);
};

// What a main thread's time in one stack was for.
struct Classified {
  enum class Wait : std::uint8_t { None, Gpu, Ranks, Peer };

  TimeUse use = TimeUse::Other;
  Wait wait = Wait::None;       // It is set in any activity, such as in logging that calls item().
  StackId place = kEmptyStack;  // The stack up to the line to show.
  StackId known = kEmptyStack;  // The stack up to the library's function that decided, if one did.
  bool is_starting = false;     // It is start-up, or a collection in the middle of that.
};

// Sorts stacks into the activities of the time budget. The table and `code` must outlive it.
class TimeClassifier {
 public:
  TimeClassifier(const StackTable& table, const UserCode& code, ProgramTraits traits)
      : table_(table), code_(code), traits_(std::move(traits)) {}

  // Adds to the traits what the stacks of the trainers' main threads show.
  void learn(const std::map<StackId, StackTime>& stacks);
  void set_start_up_lines(ProgramTraits::Places lines);

  // A thread is asleep unless it runs, or waits for a CPU or a disk.
  Classified classify(StackId stack, bool is_asleep) const;
  // Calls take(classified, time) for the part of `spent` that was asleep, and for the rest.
  void split(StackId stack, const StackTime& spent, const auto& take) const {
    StackTime awake = spent;
    awake.time = spent.awake();
    awake.samples = spent.time > 0 ? spent.samples * (1.0 * awake.time / spent.time) : 0;
    if (awake.time > 0) take(classify(stack, false), awake);
    if (spent.time > awake.time)
      take(classify(stack, true),
           StackTime{spent.time - awake.time, spent.samples - awake.samples});
  }

  // Returns what the line is calling, such as "Trainer.evaluate" or "loss.item", if that is known.
  std::string call_in(StackId stack, const Classified& what) const;
  ProgramTraits::Place line_at(StackId stack) const;
  const ProgramTraits& traits() const { return traits_; }

 private:
  struct Walk;

  ProgramTraits::Place function_at(StackId stack) const;
  std::vector<StackId> path_to(StackId stack) const;
  TimeUse named_use(StackId stack) const;
  bool lists_line(const ProgramTraits::Places& lines, StackId stack) const;
  void forget_decisions();
  void enter(Walk& walk, Activity activity, StackId frame) const;
  Classified decide(StackId stack, bool is_asleep) const;
  TimeUse use_of_own_time(const std::vector<StackId>& path, TimeUse use) const;
  void learn_names(const std::map<StackId, StackTime>& stacks);

  const StackTable& table_;
  const UserCode& code_;
  ProgramTraits traits_;
  mutable std::vector<std::optional<Classified>> decided_;  // By stack, awake and then asleep.
  mutable std::vector<std::optional<TimeUse>> named_uses_;  // By function. Other if it has none.
};

}  // namespace rv
