#include "probes/nvidia/gpu_track.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "probes/nvidia/reader_link.hpp"

namespace rv::gpu {
namespace {

using enum Metric;

constexpr double kMostErrorsPerSecond = 1e9;

// From NVIDIA's catalogue of Xid errors.
std::string_view xid_meaning(std::int64_t number) {
  switch (number) {
    case 13: return " (an exception in a kernel, usually the program's fault)";
    case 31: return " (a memory page fault, usually an illegal address in the program)";
    case 43: return " (a program was stopped after its own fault)";
    case 45: return " (clean-up after an earlier error or a killed process)";
    case 48: return " (a double-bit ECC error)";
    case 63: return " (faulty memory was marked for remapping)";
    case 64: return " (faulty memory could not be remapped)";
    case 74: return " (an NVLink error)";
    case 79: return " (it has fallen off the bus)";
    case 94: return " (a contained memory error)";
    case 95: return " (an uncontained memory error)";
    case 119:
    case 120: return " (its system processor failed)";
    default: return "";
  }
}

// A sum is unknown if any part of it is.
void add_to(std::optional<double>& sum, std::optional<double> part) {
  sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
}

// A job's final figures are those from while it ran, not those of the GPU that it has let go.
void drop_gauges_known_from(const Readings& earlier, Readings& readings) {
  for (const Reading& reading : earlier) {
    if (find_metric(reading.metric)->kind == MetricKind::Gauge) readings.erase(reading.metric);
  }
}

}  // namespace

double SteadyCounter::advance(Nanos time, double value, double most_per_second) {
  if (last_ == value) return 0;
  const double growth = value - std::exchange(last_, value).value_or(value);
  const double seconds = to_seconds(time - std::exchange(last_change_, time) + kSecond);
  if (growth < 0 || growth > most_per_second * seconds) return 0;
  total_ += growth;
  return growth;
}

void GpuTrack::absorb(Nanos read_at, Report report, PidMatcher& pids) {
  tenancy_.observe(read_at, report, pids);
  if (recorded()) company_.add(tenancy_.company());
  failures_.insert(failures_.end(), report.failures.begin(), report.failures.end());
  report_ = std::move(report);
  reported_at_ = read_at;
}

void GpuTrack::note_xid(const Xid& xid) {
  if (!slot_ || slot_->index != xid.board.index) return;
  if (!device_.slice || xid.gpu_instance == nvml::kNoInstance ||
      xid.gpu_instance == device_.slice->gpu_instance) {
    xids_.push_back(xid.number);
  }
}

bool GpuTrack::lost() const {
  return std::ranges::count(report_.failures, nvml::kGpuIsLost, &Failure::code) != 0;
}

void GpuTrack::record(const Moment& moment, RecordSink& sink) {
  const Nanos now = moment.now;
  describe(moment, sink);
  record_events(now, sink);

  const bool fresh = slot_ && reported_at_ && *reported_at_ >= moment.stale_before;
  Sample sample{.subject = subject_.id, .time = now, .span = now - std::exchange(sampled_, now)};
  if (fresh) {
    sample.readings = report_.readings;
    steady_counters(now, sample.readings, sink);
    if (report_.clients && moment.share_known) add_shares(moment, sample.readings, sink);
    if (moment.job_has_ended) drop_gauges_known_from(last_readings_, sample.readings);
    last_readings_ = sample.readings;
  }
  sink.sample(sample);
  record_holders(moment, fresh, sink);
}

void GpuTrack::disown(Nanos now, RecordSink& sink) {
  xids_.clear();
  // Xid events are subscribed to only once, so that failure would not be reported again.
  std::erase_if(failures_, [](const Failure& failure) { return failure.call != Call::Xid; });
  if (!recorded()) return;
  std::get<GpuInfo>(subject_.info).belongs_to_job = false;
  subject_.ended = now;
  sink.describe(subject_);
  subject_ = {};
  last_readings_.clear();
  company_ = {};
  counters_.clear();
}

Ownership GpuTrack::ownership(const Moment& moment) const {
  const bool proven = moment.pids.proven();
  if (moment.pids_fail || !tenancy_.ever_listed()) return Ownership::Unknown;
  if (company_.neighbour || (proven && company_.unmatched_neighbour)) return Ownership::Shared;
  if (company_.unlisted_work) return Ownership::Unknown;
  return Ownership::Exclusive;
}

void GpuTrack::describe(const Moment& moment, RecordSink& sink) {
  if (recorded()) {
    const Ownership verdict = ownership(moment);
    auto& info = std::get<GpuInfo>(subject_.info);
    if (std::exchange(info.ownership, verdict) != verdict) sink.describe(subject_);
    return;
  }
  company_ = tenancy_.company();
  GpuInfo info{.uuid = device_.uuid, .index = device_.index, .name = device_.name};
  info.ownership = ownership(moment);
  if (device_.slice) {
    info.mig_index = device_.slice->index;
    sink.notice(moment.now,
                "A MIG slice has no utilization, power or energy of its own. Its temperature, "
                "clocks and ECC errors are the whole GPU's.");
  }
  subject_ = {.id = ids_->next(), .began = moment.now, .info = info};
  sampled_ = moment.now;
  sink.describe(subject_);
}

void GpuTrack::record_events(Nanos now, RecordSink& sink) {
  for (const std::int64_t number : std::exchange(xids_, {})) {
    sink.event(
        {EventKind::GpuXid, now, subject_.id, number,
         format("{} reported Xid {}{}.", label_of(slot_of(device_)), number, xid_meaning(number))});
  }
  for (const Failure& failure : failures_) {
    if (failure.code == nvml::kGpuIsLost) {
      if (std::exchange(said_lost_, true)) continue;
      const std::string label = label_of(slot_of(device_));
      sink.event({EventKind::GpuLost, now, subject_.id, 0,
                  format("{} was lost: the driver can no longer reach it.", label)});
      sink.notice(now, format("The figures of {} end where the driver lost it.", label));
    } else if (const std::pair kind{failure.call, failure.code};
               std::ranges::count(noticed_, kind) == 0) {
      noticed_.push_back(kind);
      std::string text = explain_failure(failure, device_.name);
      if (!text.empty()) sink.notice(now, std::move(text));
    }
  }
  failures_.clear();
}

void GpuTrack::steady_counters(Nanos now, Readings& readings, RecordSink& sink) {
  for (const Metric metric : {GpuEnergy, GpuEccCorrectedErrors, GpuEccUncorrectedErrors}) {
    const auto value = readings.get(metric);
    if (!value) continue;
    SteadyCounter& counter = counters_[metric];
    const double growth =
        counter.advance(now, *value, metric == GpuEnergy ? kMostWatts : kMostErrorsPerSecond);
    readings.set(metric, counter.total());
    if (metric == GpuEccUncorrectedErrors && growth > 0) {
      const auto count = static_cast<std::int64_t>(growth);
      sink.event({EventKind::GpuEcc, now, subject_.id, count,
                  format("{} had {} uncorrected memory error{}.", label_of(slot_of(device_)), count,
                         count == 1 ? "" : "s")});
    }
  }
}

std::optional<double> GpuTrack::load_of(const GpuClient& client, const Moment& moment) const {
  // Under MPS the server is charged for its clients' kernels.
  if (!report_.loads || !moment.loads_match || client.through_mps) return std::nullopt;
  const auto load = std::ranges::find(*report_.loads, client.pid, &ClientLoad::pid);
  return load != report_.loads->end() ? load->percent : 0;
}

void GpuTrack::add_shares(const Moment& moment, Readings& readings, RecordSink& sink) {
  std::optional<double> job_memory = 0;
  std::optional<double> other_memory = 0;
  std::optional<double> job_load = 0;
  for (const GpuClient& client : *report_.clients) {
    if (moment.pids.subject_of(client.pid) != kNoSubject) {
      add_to(job_memory, client.memory_bytes);
      add_to(job_load, load_of(client, moment));
      hides_job_memory_ = !job_memory;
      hides_job_load_ = !job_load;
    } else if (!moment.pids.is_or_was_job(client.pid) && !moment.pids.is_other_task(client.pid)) {
      add_to(other_memory, client.memory_bytes);
    }
  }
  if (!job_memory) {
    sink.notice(moment.now, "The NVIDIA driver does not say how much memory each process holds.");
  }
  // Where a process's figure cannot be known, zeros from before and after it would mislead.
  const bool load_known = job_load && !hides_job_load_ && moment.loads_match && !device_.slice;
  if (!hides_job_memory_) readings.set(GpuJobMemoryBytes, job_memory);
  if (!tenancy_.company().unlisted_memory) readings.set(GpuOtherMemoryBytes, other_memory);
  if (load_known) readings.set(GpuJobUtilizationPercent, std::min(*job_load, 100.0));
}

void GpuTrack::record_holders(const Moment& moment, bool fresh, RecordSink& sink) {
  const Nanos now = moment.now;
  const bool listed = fresh && report_.clients;
  for (std::size_t i = 0; listed && i < report_.clients->size(); ++i) {
    const GpuClient& client = (*report_.clients)[i];
    const SubjectId process = moment.pids.subject_of(client.pid);
    if (process == kNoSubject) continue;
    const auto [place, is_new] = holders_.try_emplace(process);
    Holder& holder = place->second;
    if (is_new) {
      holder = {{ids_->next(), now, {}, GpuProcessInfo{subject_.id, process}}, client.pid, now};
      sink.describe(holder.subject);
    }
    Sample sample{holder.subject.id, now, now - std::exchange(holder.sampled, now)};
    sample.readings.set(GpuJobMemoryBytes, client.memory_bytes);
    sample.readings.set(GpuJobUtilizationPercent, load_of(client, moment));
    sink.sample(sample);
  }

  for (auto place = holders_.begin(); place != holders_.end();) {
    auto& [process, holder] = *place;
    const bool left =
        moment.pids.subject_of(holder.pid) != process ||
        (listed && std::ranges::count(*report_.clients, holder.pid, &GpuClient::pid) == 0);
    if (left) {
      holder.subject.ended = now;
      sink.describe(holder.subject);
    } else if (!listed) {
      sink.sample({holder.subject.id, now, now - std::exchange(holder.sampled, now)});
    }
    place = left ? holders_.erase(place) : std::next(place);
  }
}

}  // namespace rv::gpu
