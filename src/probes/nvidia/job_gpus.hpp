#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/job_process.hpp"
#include "model/records.hpp"
#include "probes/nvidia/gpu_selection.hpp"
#include "probes/nvidia/gpu_track.hpp"

namespace rv::gpu {

// Decides from the reader's messages which devices are the job's, and records those.
class JobGpus {
 public:
  JobGpus(GpuSelection selection, Environment environment, std::string proc, SubjectIds& ids,
          Variables marks = {})
      : selection_(std::move(selection)),
        environment_(std::move(environment)),
        pids_(std::move(proc), std::move(marks)),
        ids_(ids) {}

  bool empty() const { return entries_.empty(); }

  // On each tick: the processes first, then whatever has arrived, then record().
  void follow(Nanos now, std::span<const JobProcess> processes) { pids_.update(now, processes); }
  void absorb(Nanos now, const Inventory& inventory, RecordSink& sink);
  void absorb(Nanos now, Round round);
  void note_job_ended() { job_has_ended_ = true; }
  void record(Nanos now, Nanos stale_before, bool last, RecordSink& sink);

  // The devices that are the job's on what is known now.
  std::vector<Slot> wanted_slots() const;

 private:
  enum class Claim {
    None,
    Visible,  // The job could take it.
    Guessed,  // CUDA_VISIBLE_DEVICES seems to name it.
    Given,
  };
  struct Entry {
    GpuTrack track;
    Claim claim = Claim::None;
  };

  Entry* find(Slot slot);
  std::vector<Claim> claims_by_option(Nanos now, std::span<const GpuDevice> devices,
                                      RecordSink& sink) const;
  std::vector<Claim> claims_by_environment(Nanos now, std::span<const GpuDevice> devices,
                                           RecordSink& sink) const;
  bool pids_fail() const { return saw_unmatched_ && !pids_.proven(); }
  void weigh_loads(const Report& report);
  bool loads_match() const;
  bool belongs(const Entry& entry) const;
  void explain_blind_spots(Nanos now, RecordSink& sink) const;

  GpuSelection selection_;
  Environment environment_;
  PidMatcher pids_;
  SubjectIds& ids_;
  std::vector<Entry> entries_;
  bool saw_unmatched_ = false;  // Something that the job might have held, under no pid of its own.
  bool loads_translated_ = false;  // Going by the driver's version.
  bool job_has_ended_ = false;
  bool saw_loads_ = false;
  bool saw_matched_load_ = false;
  bool saw_unmatched_load_ = false;
};

}  // namespace rv::gpu
