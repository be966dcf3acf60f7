#include "probes/nvidia/gpu_probe.hpp"

#include <algorithm>
#include <utility>

#include "model/observations/observation.hpp"
#include "os/clock.hpp"

namespace rv {
namespace {

// Leaves time to reap the reader within the 300 ms that finish() may take.
constexpr Nanos kLastRoundTimeout = 250 * kMillisecond;

Nanos max_reading_age(Nanos hang_limit, Nanos interval) {
  return std::max(hang_limit / 2, interval * 3 / 2);
}

}  // namespace

// Until the inventory shows which devices are the job's, the reader reads them all.
GpuProbe::GpuProbe(GpuOptions options, SubjectIds& ids)
    : hang_limit_(options.hang_limit),
      max_reading_age_(max_reading_age(hang_limit_, options.interval)),
      on_others_(options.selection.mode == GpuSelection::Mode::Automatic ? gpu::PollLevel::UsersOnly
                                                                         : gpu::PollLevel::None),
      link_(std::move(options.reader_command),
            {.interval = std::max(options.interval, kMillisecond)}, options.hang_limit),
      gpus_(options.selection, std::move(options.environment), std::move(options.proc), ids,
            std::move(options.shared_variables)) {
  if (options.selection.mode == GpuSelection::Mode::None) link_.close();
}

void GpuProbe::sample(Nanos now, std::span<const JobProcess> processes, RecordSink& sink) {
  if (has_nothing_to_record_) return;
  gpus_.follow(now, processes);
  process_output(now, now, sink);
  // A reader that was ended but is not yet reaped still needs polling.
  has_nothing_to_record_ = gpus_.empty() && link_.closed() && link_.process().reap_killed() == 0;
  if (gpus_.empty()) return;
  gpus_.record(now, now - max_reading_age_, false, sink);
  link_.watch(gpus_.wanted_slots(), on_others_);
}

void GpuProbe::finish(Nanos now, std::span<const JobProcess> processes, bool job_has_ended,
                      RecordSink& sink) {
  gpus_.follow(now, processes);
  if (job_has_ended) gpus_.note_job_ended();
  if (!link_.process().running() && link_.closed()) process_output(now, now, sink);
  if (link_.process().running() && !await_last_round(now, sink)) {
    if (std::string text = link_.explain_pending_call(); !text.empty())
      sink.notice(now, std::move(text));
  }
  link_.close();
  gpus_.record(now, now - max_reading_age_, true, sink);
}

bool GpuProbe::await_last_round(Nanos now, RecordSink& sink) {
  process_output(now, now, sink);
  if (link_.stalled()) return false;
  awaits_fresh_round_ = false;
  link_.ask_for_last_round();
  const Nanos began = monotonic_now();
  for (Nanos waited = 0; waited < kLastRoundTimeout && link_.process().running();) {
    link_.process().wait_for_input(kLastRoundTimeout - waited);
    waited = monotonic_now() - began;
    if (process_output(now, now + waited, sink)) return true;
  }
  return false;
}

void GpuProbe::set_interval(Nanos interval, Nanos next_sample) {
  max_reading_age_ = max_reading_age(hang_limit_, interval);
  link_.set_schedule(interval, next_sample - 2 * interval);
}

void GpuProbe::ask_for_fresh_round() {
  if (link_.closed() || std::exchange(awaits_fresh_round_, true)) return;
  link_.ask_for_last_round();
}

bool GpuProbe::has_fresh_round(Nanos now) {
  collect_output(now);
  return !awaits_fresh_round_ || link_.closed() || link_.stalled();
}

// The reader's output is kept until the next sample, which has the list of processes to match it
// with.
void GpuProbe::collect_output(Nanos clock) {
  gpu::ReaderOutput output = link_.poll(clock);
  if (output.inventory) {
    devices_ = output.inventory->devices;
    unread_.inventory = std::move(output.inventory);
  }
  for (gpu::Round& round : output.rounds) {
    if (round.last && std::exchange(awaits_fresh_round_, false)) link_.resume_rounds();
    unread_.rounds.push_back(std::move(round));
  }
  std::ranges::move(output.notices, std::back_inserter(unread_.notices));
}

bool GpuProbe::process_output(Nanos now, Nanos clock, RecordSink& sink) {
  collect_output(clock);
  gpu::ReaderOutput output = std::exchange(unread_, {});
  if (output.inventory) gpus_.ingest(now, *output.inventory, sink);
  if (output.inventory && !output.inventory->driver_version.empty()) {
    sink.event(observed(now, kJobSubject,
                        Labels{.setup = {{setup_key::kDriver, output.inventory->driver_version}}}));
  }
  const bool last = !output.rounds.empty() && output.rounds.back().last;
  for (gpu::Round& round : output.rounds) gpus_.ingest(now, std::move(round));
  for (std::string& text : output.notices) sink.notice(now, std::move(text));
  return last;
}

}  // namespace rv
