#pragma once

#include <map>
#include <optional>

#include "analysis/read/pruning.hpp"
#include "model/profile.hpp"

namespace rv::findings {

// Joins the GPUs' utilization with the stacks of the same moments. A GPU counts from its first
// work, since every job takes a while to start.
class GpuIdleness : public RecordSink {
 public:
  struct Gpu {
    Nanos observed = 0;
    Nanos idle = 0;
    Nanos longest_begin = 0;  // Of the longest time that it was idle without a break.
    Nanos longest_end = 0;
    Nanos last_idle = 0;

    Nanos idle_since = 0;
    std::optional<double> utilization;
    bool has_worked = false;
    bool is_shared = false;
  };

  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;
  void reassign_threads(const std::map<SubjectId, SubjectId>& replacements) {
    profile_.reassign_threads(replacements);
  }
  void keep_to_size() { thin_out(profile_); }

  // Returns whether any GPU is idle now.
  bool is_idle() const;
  // A job with nothing to do wastes no GPU time. Call this before each sample of the job.
  void set_awaits_input(bool awaits_input) { awaits_input_ = awaits_input; }
  // Says how many chunks the present one stands for, where only a sample of them is replayed.
  void set_weight(double weight) { weight_ = weight; }

  const std::map<SubjectId, Gpu>& gpus() const { return gpus_; }
  // Returns each stack's time, weighted by how idle the GPUs were.
  const Profile& profile() const { return profile_; }

 private:
  std::map<SubjectId, Gpu> gpus_;
  Profile profile_;
  double idle_share_ = 0;
  double weight_ = 1;
  bool awaits_input_ = false;
};

}  // namespace rv::findings
