#include "probes/nvidia/job_gpus.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "probes/nvidia/reader_link.hpp"

namespace rv::gpu {

void JobGpus::absorb(Nanos now, const Inventory& inventory, RecordSink& sink) {
  if (std::string problem = explain_start(inventory); !problem.empty()) {
    sink.notice(now, std::move(problem));
    return;
  }
  loads_translated_ = pids_.translates_loads(inventory.driver_version);
  const std::span<const GpuDevice> devices = inventory.devices;
  const std::vector<Claim> claims = selection_.mode == GpuSelection::Mode::Automatic
                                        ? claims_by_environment(now, devices, sink)
                                        : claims_by_option(now, devices, sink);
  // A later inventory may lack a failed device, which would shift CUDA's numbers: claims stand.
  for (Entry& entry : entries_) entry.track.move_to(std::nullopt);
  for (std::size_t i = 0; i < devices.size(); ++i) {
    auto entry = std::ranges::find_if(
        entries_, [&](const Entry& each) { return each.track.device().uuid == devices[i].uuid; });
    if (entry == entries_.end()) entry = entries_.insert(entry, {{devices[i], ids_}, claims[i]});
    entry->track.move_to(slot_of(devices[i]));
  }
  for (const Failure& failure : inventory.failures) {
    if (Entry* entry = find(failure.slot)) {
      entry->track.note_failure(failure);
    } else if (std::string text = explain_failure(failure, ""); !text.empty()) {
      sink.notice(now, std::move(text));
    }
  }
}

std::vector<JobGpus::Claim> JobGpus::claims_by_option(Nanos now, std::span<const GpuDevice> devices,
                                                      RecordSink& sink) const {
  const bool all = selection_.mode == GpuSelection::Mode::All;
  std::vector<Claim> claims(devices.size(), all ? Claim::Given : Claim::None);
  if (all && devices.empty() && entries_.empty()) {
    sink.notice(now, "--gpus all was given, but no NVIDIA driver or GPU was found.");
  }
  for (const std::string& name : selection_.names) {
    const auto found = find_gpus(devices, name);
    for (const std::size_t position : found) claims[position] = Claim::Given;
    if (found.empty() && entries_.empty()) {
      sink.notice(now, format("--gpus names {}, which is not one of the GPUs here: {}.", name,
                              list_gpus(devices)));
    }
  }
  return claims;
}

std::vector<JobGpus::Claim> JobGpus::claims_by_environment(Nanos now,
                                                           std::span<const GpuDevice> devices,
                                                           RecordSink& sink) const {
  if (!environment_.contains("CUDA_VISIBLE_DEVICES")) {
    const auto scheduled = scheduled_gpus(devices, environment_);
    std::vector<Claim> claims(devices.size(), scheduled.empty() ? Claim::Visible : Claim::None);
    for (const std::size_t position : scheduled) claims[position] = Claim::Given;
    return claims;
  }
  const CudaNumbering numbering = cuda_numbering(devices, environment_);
  const bool certain = numbering.provable || numbering.devices.size() == devices.size();
  std::vector<Claim> claims(devices.size(), certain ? Claim::None : Claim::Visible);
  for (const std::size_t position : numbering.devices) {
    claims[position] = certain ? Claim::Given : Claim::Guessed;
  }
  if (!certain) {
    sink.notice(now,
                "CUDA may number these GPUs differently from nvidia-smi, so those that "
                "CUDA_VISIBLE_DEVICES names are a guess until the job uses them. Set "
                "CUDA_DEVICE_ORDER=PCI_BUS_ID, or name them by UUID.");
  }
  return claims;
}

JobGpus::Entry* JobGpus::find(Slot slot) {
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& each) { return each.track.slot() == slot; });
  return found != entries_.end() ? &*found : nullptr;
}

void JobGpus::absorb(Nanos now, Round round) {
  for (Report& report : round.reports) {
    Entry* entry = find(report.slot);
    if (entry == nullptr) continue;
    weigh_loads(report);
    entry->track.absorb(std::min(now, round.time), std::move(report), pids_);
    if (entry->claim == Claim::None) continue;
    const Company& company = entry->track.tenancy().company();
    saw_unmatched_ |= company.unmatched || company.unlisted_memory;
  }
  for (const Xid& xid : round.xids) {
    for (Entry& entry : entries_) entry.track.note_xid(xid);
  }
}

// Some drivers translate the pids in their lists for a container, but not those of the loads.
void JobGpus::weigh_loads(const Report& report) {
  if (!report.clients || !report.loads) return;
  saw_loads_ = true;
  for (const ClientLoad& load : *report.loads) {
    const bool listed = std::ranges::count(*report.clients, load.pid, &GpuClient::pid) != 0;
    (listed ? saw_matched_load_ : saw_unmatched_load_) = true;
  }
}

// Whether a process that the driver gives no load is idle, rather than under another pid.
bool JobGpus::loads_match() const {
  return saw_matched_load_ || (saw_loads_ && loads_translated_ && !saw_unmatched_load_);
}

bool JobGpus::belongs(const Entry& entry) const {
  if (selection_.mode != GpuSelection::Mode::Automatic) return entry.claim == Claim::Given;
  if (entry.track.tenancy().held()) return true;
  // Slurm may give every task all of the node's GPUs.
  if (entry.claim == Claim::None || entry.track.tenancy().held_by_other_task()) return false;
  if (entry.claim == Claim::Given) return true;
  const auto refutes_guess = [](const Entry& other) {
    return other.claim != Claim::Guessed && other.track.tenancy().held();
  };
  if (entry.claim == Claim::Guessed && std::ranges::none_of(entries_, refutes_guess)) return true;
  return entry.track.unlistable() || pids_fail();
}

void JobGpus::record(Nanos now, Nanos stale_before, bool last, RecordSink& sink) {
  // Zeros from before the first match would be all that is recorded, were matching then to fail.
  const bool never_held = last && !saw_unmatched_;
  const Moment moment{.now = now,
                      .stale_before = stale_before,
                      .pids = pids_,
                      .pids_fail = pids_fail(),
                      .share_known = pids_.proven() || never_held,
                      .loads_match = loads_match(),
                      .job_has_ended = job_has_ended_};
  for (Entry& entry : entries_) {
    if (belongs(entry)) {
      entry.track.record(moment, sink);
    } else {
      entry.track.disown(now, sink);
    }
  }
  if (last) explain_blind_spots(now, sink);
}

// Only at the end, because until then the job's first match could still come.
void JobGpus::explain_blind_spots(Nanos now, RecordSink& sink) const {
  if (pids_fail()) {
    sink.notice(now,
                "The NVIDIA driver's process ids could not be matched with the job's, as in some "
                "containers, so GPU figures are the whole device's and the job's share is unknown. "
                "With Docker, --pid=host helps.");
  } else if (saw_unmatched_load_ && !saw_matched_load_ && pids_.proven() && !loads_translated_) {
    sink.notice(now,
                "The job's own GPU utilization is unknown: the NVIDIA driver reports it under the "
                "host's process ids. Driver 570 or later, or Docker's --pid=host, helps.");
  }
}

std::vector<Slot> JobGpus::wanted_slots() const {
  std::vector<Slot> slots;
  for (const Entry& entry : entries_) {
    if (belongs(entry) && entry.track.slot()) slots.push_back(*entry.track.slot());
  }
  return slots;
}

}  // namespace rv::gpu
