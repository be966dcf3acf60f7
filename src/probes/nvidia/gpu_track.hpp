#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/records.hpp"
#include "probes/nvidia/protocol.hpp"
#include "probes/nvidia/tenancy.hpp"

namespace rv::gpu {

// Counts from zero by the growth of one of the driver's counters, which restart with the driver.
class SteadyCounter {
 public:
  // Returns the growth. Growth faster than `most_per_second` is a glitch, and is left out.
  double advance(Nanos time, double value, double most_per_second);
  double total() const { return total_; }

 private:
  std::optional<double> last_;
  Nanos last_change_ = 0;
  double total_ = 0;
};

// What is known of the job as a whole when one of its GPUs is sampled.
struct Moment {
  Nanos now = 0;
  Nanos stale_before = 0;
  const PidMatcher& pids;
  bool pids_fail = false;    // The driver's lists cannot be matched with the job.
  bool share_known = false;  // The job's processes are those that the lists say they are.
  bool loads_match = false;  // The same holds for the driver's per-process load.
  bool job_has_ended = false;
};

// Turns the reports on one device into records, while it is the job's.
class GpuTrack {
 public:
  GpuTrack(GpuDevice device, SubjectIds& ids) : device_(std::move(device)), ids_(&ids) {}

  const GpuDevice& device() const { return device_; }
  // After a restart of the reader, the same device can be in another place.
  std::optional<Slot> slot() const { return slot_; }
  void move_to(std::optional<Slot> slot) { slot_ = slot; }

  const Tenancy& tenancy() const { return tenancy_; }
  // It works, but has never said who holds it.
  bool unlistable() const { return reported_at_ && !tenancy_.ever_listed() && !lost(); }
  bool recorded() const { return subject_.id != kNoSubject; }

  void absorb(Nanos read_at, Report report, PidMatcher& pids);
  void note_failure(const Failure& failure) { failures_.push_back(failure); }
  void note_xid(const Xid& xid);

  void record(const Moment& moment, RecordSink& sink);
  // For a device that is not the job's, though it may have seemed so.
  void disown(Nanos now, RecordSink& sink);

 private:
  struct Holder {
    Subject subject;
    int pid = 0;
    Nanos sampled = 0;
  };

  bool lost() const;
  Ownership ownership(const Moment& moment) const;
  void describe(const Moment& moment, RecordSink& sink);
  void record_events(Nanos now, RecordSink& sink);
  void steady_counters(Nanos now, Readings& readings, RecordSink& sink);
  std::optional<double> load_of(const GpuClient& client, const Moment& moment) const;
  void add_shares(const Moment& moment, Readings& readings, RecordSink& sink);
  void record_holders(const Moment& moment, bool fresh, RecordSink& sink);

  GpuDevice device_;
  SubjectIds* ids_;
  std::optional<Slot> slot_;
  Tenancy tenancy_;
  Report report_;
  std::optional<Nanos> reported_at_;
  std::vector<Failure> failures_;  // Not yet noticed.
  std::vector<std::int64_t> xids_;

  // While it is recorded.
  Subject subject_;
  Nanos sampled_ = 0;
  Readings last_readings_;
  Company company_;
  std::map<Metric, SteadyCounter> counters_;
  std::map<SubjectId, Holder> holders_;  // By process.
  std::vector<std::pair<Call, nvml::Code>> noticed_;
  bool said_lost_ = false;
  // As of when the job last had a process here.
  bool hides_job_memory_ = false;
  bool hides_job_load_ = false;
};

}  // namespace rv::gpu
