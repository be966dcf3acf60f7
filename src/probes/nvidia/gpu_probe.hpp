#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/job_process.hpp"
#include "model/records.hpp"
#include "probes/nvidia/gpu_reader.hpp"
#include "probes/nvidia/gpu_selection.hpp"
#include "probes/nvidia/gpu_survey.hpp"
#include "probes/nvidia/job_gpus.hpp"
#include "probes/nvidia/reader_link.hpp"

namespace rv {

struct GpuOptions {
  GpuSelection selection;
  Nanos interval = 100 * kMillisecond;
  std::vector<std::string> reader_command;  // A program that calls run_gpu_reader().
  // The job's CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER, SLURM_STEP_GPUS, SLURM_JOB_GPUS and
  // NVIDIA_VISIBLE_DEVICES, where set. Other variables are ignored.
  Environment environment;
  Variables marks;  // By which the processes of the job's other tasks are known.
  Nanos hang_limit = 2 * kSecond;
  std::string proc = "/proc";
};

// Records the job's NVIDIA GPUs, through a child process that makes the driver calls. Use it from
// one thread, which must live as long as it does: the child dies with that thread.
class GpuProbe {
 public:
  GpuProbe(GpuOptions options, SubjectIds& ids);

  // Never waits. The first call starts the reader.
  void sample(Nanos now, std::span<const JobProcess> processes, RecordSink& sink);
  // Takes a last reading and ends the reader, within 300 ms.
  void finish(Nanos now, std::span<const JobProcess> processes, bool job_has_ended,
              RecordSink& sink);

  // Makes the reader keep pace with samples that now come at this interval.
  void set_interval(Nanos interval, Nanos next_sample);

  // For a sample that must show the present: ask, then check until the answer is true or patience
  // runs out. Neither waits.
  void ask_for_fresh_round();
  bool has_fresh_round(Nanos now);

  // Every GPU that the driver shows, as of the last sample.
  std::span<const GpuDevice> devices() const { return devices_; }

  // Whether a child is ours rather than the job's. reap() waits for one that has exited; the
  // probe may also have done so itself.
  bool owns(int pid) const { return link_.process().owns(pid); }
  void reap(int pid) { link_.process().reap(pid); }
  Nanos helper_cpu_time() const { return link_.process().cpu_time(); }

 private:
  // Both return whether the last round has come.
  bool take_news(Nanos now, Nanos clock, RecordSink& sink);
  bool await_last_round(Nanos now, RecordSink& sink);

  void collect_news(Nanos clock);

  Nanos hang_limit_;
  Nanos shelf_life_;
  gpu::Attention on_others_;  // For devices that are not the job's.
  gpu::ReaderLink link_;
  gpu::JobGpus gpus_;
  gpu::News unread_;
  std::vector<GpuDevice> devices_;
  bool awaits_fresh_round_ = false;
};

}  // namespace rv
