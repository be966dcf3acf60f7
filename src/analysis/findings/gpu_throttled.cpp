#include "analysis/findings/rules.hpp"

namespace rv::findings {
namespace {

struct Brake {
  Metric metric;
  const char* cause;
  const char* words;
  const char* advice;
};

constexpr auto kBrakes = std::to_array<Brake>({
    {Metric::GpuThermalThrottledPercent, "thermal", "by heat",
     "Check its cooling, or move to another node and tell the administrators."},
    {Metric::GpuHardwareThrottledPercent, "hardware", "by its hardware's emergency brake",
     "This points to the power supply or the cooling. Move to another node and tell the "
     "administrators."},
    {Metric::GpuPowerThrottledPercent, "power", "by its power cap",
     "`nvidia-smi -q -d POWER` shows whether the cap is set below its default."},
});

}  // namespace

void find_gpu_throttled(const Case& run, Findings& found) {
  constexpr double kNotableShare = 0.1;
  // Any GPU at full load touches its power cap, which matters only if its clock then falls far.
  constexpr double kSlowClockShare = 0.7;
  for (const GpuSummary& gpu : run.gpus) {
    const Stats* clock = gpu.figures.gauge(Metric::GpuSmClock);
    for (const Brake& brake : kBrakes) {
      const auto stretch = run.history.timeline().when_at_least(
          1, [&](const Timeline::Slice& slice) { return slice.mean(gpu.subject, brake.metric); });
      const auto time = static_cast<Nanos>(stretch.time * stretch.mean / 100);
      const double share = run.share_of_run(time);
      if (time < kSecond || share < kNotableShare) continue;
      const bool is_cap = brake.metric == Metric::GpuPowerThrottledPercent;
      if (is_cap && (clock == nullptr || share < 0.5 || clock->p50 > kSlowClockShare * clock->max))
        continue;

      Finding one = run.finding("gpu-throttled", Severity::Warning, stretch.begin, stretch.end);
      one.active = run.is_recent(stretch.end);
      one.message = format("{} was slowed {} for {} of the run.", label_of(gpu.info), brake.words,
                           show_share(share));
      if (clock != nullptr && clock->min < clock->max) {
        one.message +=
            format(" Its clock averaged {}, against {} at best.",
                   show_quantity(clock->mean, Unit::Hertz), show_quantity(clock->max, Unit::Hertz));
      }
      const auto heat = gpu.figures.stat(Metric::GpuTemperature, &Stats::max);
      if (heat && !is_cap)
        one.message += format(" It reached {}.", show_quantity(*heat, Unit::Celsius));
      one.advice = brake.advice;
      one.evidence.set("gpu", gpu.info.index);
      one.evidence.set("share", share);
      one.evidence.set("cause", std::string(brake.cause));
      one.evidence.set("temperature_celsius", heat);
      found.push_back(std::move(one));
      break;
    }
  }
}

}  // namespace rv::findings
