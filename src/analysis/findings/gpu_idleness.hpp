#pragma once

#include <map>
#include <optional>

#include "analysis/thinning.hpp"
#include "model/profile.hpp"

namespace rv::findings {

// Joins the GPUs' utilization with the stacks of the same moments. A GPU counts from its first
// work, since every job takes a while to start.
class GpuIdleness : public RecordSink {
 public:
  struct Gpu {
    Nanos observed = 0;
    Nanos idle = 0;
    // The longest idle stretch, and the end of the last.
    Nanos longest_begin = 0;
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
  void hand_over(const std::map<SubjectId, SubjectId>& heirs) { profile_.hand_over(heirs); }
  void keep_to_size() { thin_out(profile_); }

  // Whether any GPU is idle now. If the job has nothing to do, say so before the job's sample.
  bool is_idle() const;
  void excuse(bool is_excused) { is_excused_ = is_excused; }

  // How many chunks the present one stands for, where only a sample of them is replayed.
  void set_weight(double weight) { weight_ = weight; }

  const std::map<SubjectId, Gpu>& gpus() const { return gpus_; }
  // Each stack's time, weighted by how idle the GPUs were.
  const Profile& profile() const { return profile_; }

 private:
  std::map<SubjectId, Gpu> gpus_;
  Profile profile_;
  double idle_share_ = 0;
  double weight_ = 1;
  bool is_excused_ = false;
};

}  // namespace rv::findings
