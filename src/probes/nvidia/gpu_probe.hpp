#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/job_process.hpp"
#include "model/records.hpp"
#include "probes/nvidia/gpu_survey.hpp"
#include "probes/nvidia/ownership/gpu_selection.hpp"
#include "probes/nvidia/ownership/job_gpus.hpp"
#include "probes/nvidia/reader/gpu_reader.hpp"
#include "probes/nvidia/reader_link.hpp"

namespace rv {

struct GpuOptions {
  GpuSelection selection;
  Nanos interval = 100 * kMillisecond;
  std::vector<std::string> reader_command;  // A program that calls run_gpu_reader().
  // The job's CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER, SLURM_STEP_GPUS, SLURM_JOB_GPUS and
  // NVIDIA_VISIBLE_DEVICES, where set. Other variables are ignored.
  Variables environment;
  Variables shared_variables;  // These identify the processes of the job's other tasks.
  Nanos hang_limit = 2 * kSecond;
  std::string proc = "/proc";
};

// Records the job's NVIDIA GPUs. The driver calls are made in a child process, the reader. Use the
// probe from one thread that outlives it, because the reader dies with that thread.
class GpuProbe {
 public:
  GpuProbe(GpuOptions options, SubjectIds& ids);

  // Never waits. The first call starts the reader.
  void sample(Nanos now, std::span<const JobProcess> processes, RecordSink& sink);
  // Takes a last reading and ends the reader, within 300 ms.
  void finish(Nanos now, std::span<const JobProcess> processes, bool job_has_ended,
              RecordSink& sink);

  // Tells the reader that samples now come at this interval.
  void set_interval(Nanos interval, Nanos next_sample);

  // To get an up-to-date sample, ask for a round, and then poll has_fresh_round() until it is true
  // or time runs out. Neither call blocks.
  void ask_for_fresh_round();
  bool has_fresh_round(Nanos now);

  // Every GPU that the driver shows, as of the last sample.
  std::span<const GpuDevice> devices() const { return devices_; }

  // owns() says whether a child is a reader and not part of the job. reap() collects one that has
  // exited, unless the probe has already done so.
  bool owns(int pid) const { return link_.process().owns(pid); }
  void reap(int pid) { link_.process().reap(pid); }
  Nanos helper_cpu_time() const { return link_.process().cpu_time(); }

 private:
  // Both return whether the reader's last round has arrived.
  bool process_output(Nanos now, Nanos clock, RecordSink& sink);
  bool await_last_round(Nanos now, RecordSink& sink);

  void collect_output(Nanos clock);

  bool has_nothing_to_record_ = false;
  Nanos hang_limit_;
  Nanos max_reading_age_;
  gpu::PollLevel on_others_;  // The poll level for devices that are not the job's.
  gpu::ReaderLink link_;
  gpu::JobGpus gpus_;
  gpu::ReaderOutput unread_;
  std::vector<GpuDevice> devices_;
  bool awaits_fresh_round_ = false;
};

}  // namespace rv
