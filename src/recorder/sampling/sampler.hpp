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
#include "recorder/observer.hpp"
#include "recorder/steps/step_probe.hpp"

namespace rv {

// The GPU probe and the subject ids that it uses. They are kept together so that the probe can be
// started before the recording.
struct GpuProbeWithIds {
  GpuProbeWithIds(const RunHeader& header, const RecorderOptions& options);

  SubjectIds ids;
  GpuProbe probe;
};

// The job to record, and what the recorder needs to know about how it was started.
struct Target {
  int root = 0;
  bool is_wrapped = false;
  // Returns runvitals' other processes, apart from the recorder and its children. They count as the
  // recorder's cost, never as part of the job.
  std::function<std::vector<int>()> helpers;
  bool is_own_watch = false;  // The root process started this recording itself.
  // Sockets for the library in the job, which the recorder takes over: one that listens, and one
  // that is already connected.
  int listener = -1;
  int requests = -1;
  std::shared_ptr<GpuProbeWithIds> gpus;  // Null unless the probe was started early.
};

// Runs every probe, in order, for one sample.
class Sampler {
 public:
  enum class Depth {
    Usual,       // Readings that are costly or cannot have changed are skipped.
    Everything,  // Nothing is skipped. Used at both ends of a period that will be summarised.
    Closing,     // Like Everything, for the last sample.
    JobEnded,    // The last sample of a job that has ended. It has no gauges such as memory.
  };

  Sampler(const Target& target, const RunHeader& header, const RecorderOptions& options,
          RecordSink& sink);

  void sample(Nanos now, Depth depth);
  // For a child that has exited, which may be ours or an orphan of the job.
  void note_exit(const ExitReport& report, Nanos now);
  Nanos stacks_due() const { return stacks_ ? stacks_->next_due() : kForever; }
  void sample_stacks(Nanos now) { stacks_->sample(now, sink_); }
  void note_missed(std::int64_t samples) { missed_ += samples; }
  // Records the recorder's own cost. The sample also shows readers that the recorder is alive.
  void sample_own_cost(Nanos now);
  Nanos own_cost_sampled() const { return own_cost_sampled_; }

  ProcessTree& tree() { return job_.tree(); }
  GpuProbe& gpus() { return gpus_; }
  MarksProbe& marks() { return marks_; }
  // Measuring memory has a budget of its own.
  Nanos cpu_time_on_memory() { return job_.memory().cpu_time(); }
  bool near_memory_limit() const { return cgroups_.near_memory_limit(); }

 private:
  bool is_ours(int pid) const;
  void sample_surroundings(Nanos now, bool everything);

  Target target_;
  std::shared_ptr<GpuProbeWithIds> gpus_with_ids_;
  SubjectIds& ids_ = gpus_with_ids_->ids;
  GpuProbe& gpus_ = gpus_with_ids_->probe;
  MarksProbe marks_;
  RecordSink& sink_ = marks_;
  StepProbe steps_{marks_.steps(), sink_};
  JobProbe job_;
  CgroupProbe cgroups_;
  HostProbe host_;
  std::optional<StackProbe> stacks_;
  RunHeader header_;
  RecorderOptions options_;
  std::vector<std::unique_ptr<Observer>> observers_;

  Nanos observed_ = 0;
  Nanos surroundings_sampled_ = 0;
  std::int64_t samples_ = 0;
  std::int64_t missed_ = 0;
  Nanos own_cost_sampled_ = 0;
  Nanos own_cost_ = 0;
};

}  // namespace rv
