#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "model/run.hpp"
#include "probes/linux/cgroup/cgroup_probe.hpp"
#include "probes/linux/host/host_probe.hpp"
#include "probes/linux/processes/job_probe.hpp"
#include "probes/nvidia/gpu_probe.hpp"
#include "recorder/marks/marks_probe.hpp"
#include "recorder/options.hpp"

namespace rv {

// The GPU probe, with the ids that it draws on, so that it can be started ahead of a recording.
struct EarlyGpus {
  EarlyGpus(const RunHeader& header, const RecorderOptions& options);

  SubjectIds ids;
  GpuProbe probe;
};

// The job to record, and the processes of runvitals' own that may be found near it.
struct Target {
  int root = 0;
  bool is_wrapped = false;
  // Without the recorder and its children. They count as its cost, and never as the job.
  std::function<std::vector<int>()> helpers;
  bool is_own_watch = false;  // The root itself asked to be recorded.
  // Sockets for the library in the job, which the recorder takes over: one that listens, and one
  // that is already connected.
  int listener = -1;
  int requests = -1;
  std::shared_ptr<EarlyGpus> gpus;  // Null unless they were started early.
};

// Runs every probe, in order, for one sample.
class Sampler {
 public:
  enum class Depth {
    Usual,       // Readings that are costly or cannot have changed are skipped.
    Everything,  // For the two ends of a stretch of time that is to be summarised.
    Closing,     // The same, and the last.
    JobEnded,    // The last, of a job that has no size any more.
  };

  Sampler(const Target& target, const RunHeader& header, const RecorderOptions& options,
          RecordSink& sink);

  void sample(Nanos now, Depth depth);
  Nanos stacks_due() const { return stacks_ ? stacks_->next_due() : kForever; }
  void sample_stacks(Nanos now) { stacks_->sample(now, sink_); }
  void note_missed(std::int64_t samples) { missed_ += samples; }
  // Records the recorder's own cost, which also shows readers that it lives.
  void sample_own_cost(Nanos now);
  Nanos own_cost_sampled() const { return own_cost_sampled_; }

  ProcessTree& tree() { return job_.tree(); }
  GpuProbe& gpus() { return gpus_; }
  MarksProbe& marks() { return marks_; }
  bool near_memory_limit() const { return cgroups_.near_memory_limit(); }

 private:
  bool is_ours(int pid) const;

  Target target_;
  std::shared_ptr<EarlyGpus> early_;
  SubjectIds& ids_ = early_->ids;
  GpuProbe& gpus_ = early_->probe;
  MarksProbe marks_;
  RecordSink& sink_ = marks_;
  JobProbe job_;
  CgroupProbe cgroups_;
  HostProbe host_;
  std::optional<StackProbe> stacks_;

  std::int64_t samples_ = 0;
  std::int64_t missed_ = 0;
  Nanos own_cost_sampled_ = 0;
  Nanos own_cost_ = 0;
};

}  // namespace rv
