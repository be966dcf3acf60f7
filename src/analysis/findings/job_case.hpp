#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/findings/case.hpp"

namespace rv::findings {

using Findings = std::vector<Finding>;

// A line of the user's code. Ranks that run one program have their sites in common.
struct Site {
  FunctionId function = 0;
  int line = 0;
  bool awaits_ranks = false;

  auto operator<=>(const Site&) const = default;
};

// Where a rank was while the job stood still, or else when it was last seen.
struct Position {
  StackId stack = kEmptyStack;
  Site site;
  std::string doing;  // Such as "asleep".
  bool is_busy = false;
  // The loader worker that it waits for.
  std::optional<int> worker_pid;
  StackId worker_stack = kEmptyStack;
};

// The main thread of one rank's trainer.
struct RankAccount {
  int rank = 0;
  std::size_t task = 0;
  ProcessInfo process;
  std::optional<double> end_seconds;
  // Without starting up and hanging, which would drown the rest.
  std::map<Site, Place> sites;
  Nanos time = 0;
  Position position;
};

// What is kept of one recording's case.
struct TaskAccount {
  struct Pause {
    double begin = 0;
    double end = 0;
    bool lasted_to_end = false;
  };

  Findings found;
  std::optional<Pause> pause;  // Its latest stall.

  bool awaits_input = false;
  bool is_whole_success = false;
  bool died_waiting = false;  // Its first process to die was in a collective.
};

// All that the rules know of a whole attempt. It keeps little of each recording, so that a thousand
// can be read one after another.
class JobCase : public StackBook {
 public:
  void add(const Case& run, Findings found);
  // `whole` must outlive this, and have a task for each recording that was added.
  void close(const Summary& whole);

  const Summary& summary() const { return *summary_; }
  const std::vector<TaskAccount>& tasks() const { return tasks_; }
  const std::vector<RankAccount>& ranks() const { return ranks_; }
  // Whether anything shows that the ranks talk to each other.
  bool has_collectives() const { return has_collectives_; }
  bool is_whole_success() const;
  std::optional<std::string> variable(const std::string& name) const;

  // Has the id, the host, and the times of the whole stretch.
  Finding finding(const char* id, Severity severity, const std::string& host) const;
  const std::string& host_of(const RankAccount& rank) const;
  // "rank 2 (pid 71)", or with several hosts "rank 2 (pid 71 on node3)".
  std::string name(const RankAccount& rank) const;
  void identify(Evidence& evidence, const RankAccount& rank) const;

 private:
  void add_rank(const Case& run, const Process& trainer);
  Site site_of(const Case& run, StackId stack);
  Position position_of(const Case& run, const Process& trainer);

  const Summary* summary_ = nullptr;
  std::vector<TaskAccount> tasks_;
  std::vector<RankAccount> ranks_;
  Variables environment_;
  bool has_collectives_ = false;
};

}  // namespace rv::findings
