#include "probes/nvidia/gpu_probe.hpp"

#include <algorithm>
#include <utility>

#include "os/clock.hpp"

namespace rv {
namespace {

// Leaves time to reap the reader within the 300 ms that finish() may take.
constexpr Nanos kPatienceForLastRound = 250 * kMillisecond;

Nanos shelf_life_of_readings(Nanos hang_limit, Nanos interval) {
  return std::max(hang_limit / 2, interval * 3 / 2);
}

}  // namespace

// Until the inventory shows which devices are the job's, the reader reads them all.
GpuProbe::GpuProbe(GpuOptions options, SubjectIds& ids)
    : hang_limit_(options.hang_limit),
      shelf_life_(shelf_life_of_readings(hang_limit_, options.interval)),
      on_others_(options.selection.mode == GpuSelection::Mode::Automatic ? gpu::Attention::Glance
                                                                         : gpu::Attention::None),
      link_(std::move(options.reader_command),
            {.interval = std::max(options.interval, kMillisecond)}, options.hang_limit),
      gpus_(options.selection, std::move(options.environment), std::move(options.proc), ids,
            std::move(options.marks)) {
  if (options.selection.mode == GpuSelection::Mode::None) link_.close();
}

void GpuProbe::sample(Nanos now, std::span<const JobProcess> processes, RecordSink& sink) {
  if (!link_.closed() || !gpus_.empty()) gpus_.follow(now, processes);
  take_news(now, now, sink);
  if (gpus_.empty()) return;
  gpus_.record(now, now - shelf_life_, false, sink);
  link_.watch(gpus_.wanted_slots(), on_others_);
}

void GpuProbe::finish(Nanos now, std::span<const JobProcess> processes, bool job_has_ended,
                      RecordSink& sink) {
  gpus_.follow(now, processes);
  if (job_has_ended) gpus_.note_job_ended();
  if (!link_.process().running() && link_.closed()) take_news(now, now, sink);
  if (link_.process().running() && !await_last_round(now, sink)) {
    if (std::string text = link_.explain_silence(); !text.empty())
      sink.notice(now, std::move(text));
  }
  link_.close();
  gpus_.record(now, now - shelf_life_, true, sink);
}

bool GpuProbe::await_last_round(Nanos now, RecordSink& sink) {
  take_news(now, now, sink);
  if (link_.stalled()) return false;
  awaits_fresh_round_ = false;
  link_.ask_for_last_round();
  const Nanos began = monotonic_now();
  for (Nanos waited = 0; waited < kPatienceForLastRound && link_.process().running();) {
    link_.process().wait_for_input(kPatienceForLastRound - waited);
    waited = monotonic_now() - began;
    if (take_news(now, now + waited, sink)) return true;
  }
  return false;
}

void GpuProbe::set_interval(Nanos interval, Nanos next_sample) {
  shelf_life_ = shelf_life_of_readings(hang_limit_, interval);
  link_.set_pace(interval, next_sample - 2 * interval);
}

void GpuProbe::ask_for_fresh_round() {
  if (link_.closed() || std::exchange(awaits_fresh_round_, true)) return;
  link_.ask_for_last_round();
}

bool GpuProbe::has_fresh_round(Nanos now) {
  collect_news(now);
  return !awaits_fresh_round_ || link_.closed() || link_.stalled();
}

// News waits here for a sample, which knows the processes that it names.
void GpuProbe::collect_news(Nanos clock) {
  gpu::News news = link_.poll(clock);
  if (news.inventory) {
    devices_ = news.inventory->devices;
    unread_.inventory = std::move(news.inventory);
  }
  for (gpu::Round& round : news.rounds) {
    if (round.last && std::exchange(awaits_fresh_round_, false)) link_.resume_rounds();
    unread_.rounds.push_back(std::move(round));
  }
  std::ranges::move(news.notices, std::back_inserter(unread_.notices));
}

bool GpuProbe::take_news(Nanos now, Nanos clock, RecordSink& sink) {
  collect_news(clock);
  gpu::News news = std::exchange(unread_, {});
  if (news.inventory) gpus_.absorb(now, *news.inventory, sink);
  const bool last = !news.rounds.empty() && news.rounds.back().last;
  for (gpu::Round& round : news.rounds) gpus_.absorb(now, std::move(round));
  for (std::string& text : news.notices) sink.notice(now, std::move(text));
  return last;
}

}  // namespace rv
