#include "probes/nvidia/gpu_probe.hpp"

#include <algorithm>

#include "os/clock.hpp"

namespace rv {
namespace {

constexpr Nanos kPatienceForLastRound = 300 * kMillisecond;
constexpr Nanos kSlowStart = kSecond;

gpu::Plan first_plan(const GpuOptions& options) {
  // Named devices are known only from the inventory; the others never need a look.
  const bool automatic = options.selection.mode == GpuSelection::Mode::Automatic;
  return {.interval = std::max(options.interval, kMillisecond),
          .by_default = automatic ? gpu::Attention::Glance : gpu::Attention::None};
}

}  // namespace

GpuProbe::GpuProbe(GpuOptions options, SubjectIds& ids)
    : shelf_life_(std::max(options.hang_limit / 2, options.interval * 3 / 2)),
      link_(std::move(options.reader_command), first_plan(options), options.hang_limit),
      gpus_(options.selection, std::move(options.environment), std::move(options.proc), ids) {
  if (options.selection.mode == GpuSelection::Mode::None) link_.close();
}

void GpuProbe::sample(Nanos now, std::span<const JobProcess> processes, RecordSink& sink) {
  if (link_.closed() && gpus_.empty()) return;
  if (!began_) began_ = now;
  gpus_.follow(now, processes);
  take_news(now, now, sink);
  record(now, false, sink);
}

void GpuProbe::finish(Nanos now, std::span<const JobProcess> processes, RecordSink& sink) {
  gpus_.follow(now, processes);
  if (link_.process().running()) take_news(now, now, sink);
  if (link_.answering()) {
    await_last_round(now, sink);
  } else if (!link_.closed() && gpus_.empty() && now - began_.value_or(now) > kSlowStart) {
    sink.notice(now,
                "GPUs were not recorded: the NVIDIA driver had not answered when the run ended.");
  }
  link_.close();
  record(now, true, sink);
}

void GpuProbe::await_last_round(Nanos now, RecordSink& sink) {
  link_.ask_for_last_round(gpus_.wanted_slots());
  const Nanos began = monotonic_now();
  for (Nanos waited = 0; waited < kPatienceForLastRound && link_.introduced();) {
    link_.process().wait_for_input(kPatienceForLastRound - waited);
    waited = monotonic_now() - began;
    if (take_news(now, now + waited, sink)) return;
  }
}

bool GpuProbe::take_news(Nanos now, Nanos clock, RecordSink& sink) {
  gpu::News news = link_.poll(clock);
  if (news.inventory) gpus_.absorb(now, *news.inventory, sink);
  const bool last = !news.rounds.empty() && news.rounds.back().last;
  for (gpu::Round& round : news.rounds) gpus_.absorb(now, std::move(round));
  for (std::string& text : news.notices) sink.notice(now, std::move(text));
  return last;
}

void GpuProbe::record(Nanos now, bool last, RecordSink& sink) {
  gpus_.record(now, now - shelf_life_, last, sink);
  link_.watch(gpus_.wanted_slots());
}

}  // namespace rv
