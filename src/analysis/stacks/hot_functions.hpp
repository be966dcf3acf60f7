#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/stacks/run_profile.hpp"
#include "analysis/stacks/user_code.hpp"

namespace rv {

// A function's time includes the libraries that it called, but not the user's other functions.
struct HotFunction {
  struct Call {
    std::string name;  // Empty for the function's own statements, and for native code.
    int line = 0;
    StackTime spent;
  };

  Function function;
  bool is_user_code = false;
  int line = 0;  // The line with the most time.
  StackTime spent;
  std::vector<Call> calls;  // Longest first.
};

// Where the processes with one role spent their time.
struct RoleProfile {
  std::optional<Role> role;  // Empty for all that are neither trainers nor loader workers.
  int processes = 0;
  StackTime spent;
  std::vector<HotFunction> functions;  // The longest few, longest first.

  double share_of(Nanos time) const;
};

// Sleep counts only in a main thread that does the job's work, so that idle helper threads do not
// outweigh it. Such a thread is a trainer's or a loader worker's, or is in the user's code.
bool sleep_counts(const ThreadIdentity& thread, StackId stack, const UserCode& code);

struct StackSummary {
  std::vector<RoleProfile> roles;  // Trainers, loader workers, others.
  std::optional<double> rate_hz;
  std::optional<double> shortened_share;  // The share of awake samples that lost inner frames.
};

class StackSummarizer {
 public:
  void add(const std::string& host, const Rollup& rollup);
  StackSummary finish() const;

 private:
  RunProfile profile_;
  Profile::Weight rounds_;
  std::int64_t awake_samples_ = 0;
  std::int64_t shortened_samples_ = 0;
};

}  // namespace rv
