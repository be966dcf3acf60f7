#include <cmath>

#include "analysis/findings/wording/wording.hpp"

namespace rv::findings {
namespace {

void say_threads(const CpuShortage& found, Wording& out) {
  if (found.threads > 1)
    out.say("The job had up to {:.0f} threads{}{}.", found.threads,
            found.processes > 1 ? format(" in {:.0f} processes", found.processes) : "",
            found.code ? ", busiest in " + show(*found.code) : "");
  const double whole = std::max(std::floor(found.cores), 1.0);
  out.advice = format(
      "Use about {:.0f} thread{} over all workers, or ask for more CPUs. Libraries size their "
      "thread "
      "pools by the host's CPUs unless told: try OMP_NUM_THREADS={:.0f}.",
      whole, plural(whole), std::max(std::floor(found.cores / found.processes), 1.0));
  if (found.threads <= whole) out.advice = "Ask for more CPUs.";
  add_line(out.evidence, found.code);
  out.evidence.set("share", found.share);
  out.evidence.set("threads", found.threads);
  out.evidence.set("limit_cores", found.cores);
}

}  // namespace

void word(const IoBound& found, Wording& out) {
  out.say("The job waited for storage for {} of the run{}.", show_share(*found.share),
          found.code ? ", mostly in " + show(*found.code) : "");
  if (found.read_bytes && found.written_bytes)
    out.say("It read {} and wrote {}.", show_bytes(*found.read_bytes),
            show_bytes(*found.written_bytes));
  out.advice = found.written_bytes > found.read_bytes
                   ? "Write less often, in larger pieces or in the background, or to a local disk."
                   : "Read ahead in the background, in larger pieces, or from a local disk.";
  add_process(out.evidence, found.process);
  add_line(out.evidence, found.code);
  out.evidence.set("share", found.share);
  out.evidence.set("read_bytes", found.read_bytes);
  out.evidence.set("written_bytes", found.written_bytes);
}

void word(const CpuThrottled& found, Wording& out) {
  out.say(
      "For {} of the run, the job kept using up its CPU quota of {:g} core{}, and the kernel "
      "paused all its threads each time.",
      show_share(*found.share), found.cores, plural(found.cores));
  say_threads(found, out);
  out.evidence.set("throttled_percent", found.level);
}

void word(const CpuOversubscribed& found, Wording& out) {
  out.say("For {} of the run, {:.0f} threads were ready to run on {:g} core{}.",
          show_share(*found.share), found.level, found.cores, plural(found.cores));
  say_threads(found, out);
  out.evidence.set("runnable_threads", found.level);
}

void word(const CpuStarved& found, Wording& out) {
  out.say(
      "The job waited for a CPU for {} of the time that it wanted one. It may use {:g} core{}, but "
      "other programs on its host kept {:.1f} busy.",
      show_share(found.wait_share), found.cores, plural(found.cores), found.others_cores);
  out.advice = format(
      "With CPUs of its own, it would compute {:.1f} times as fast. Reserve them, as with "
      "Slurm's --cpus-per-task or a Kubernetes request, or stop what else runs there.",
      1 / (1 - found.wait_share));
  out.evidence.set("share", found.share);
  out.evidence.set("cpu_wait_share", found.wait_share);
  out.evidence.set("limit_cores", found.cores);
  out.evidence.set("other_programs_cores", found.others_cores);
}

void word(const GpuThrottled& found, Wording& out) {
  const bool is_heat = found.cause == Metric::GpuThermalThrottledPercent;
  const bool is_cap = found.cause == Metric::GpuPowerThrottledPercent;
  out.say("{}{} was slowed by {} for {} of the run.", label_of(*found.gpu),
          found.process ? format(", which rank {} uses,", *found.process->rank) : "",
          is_heat  ? "heat"
          : is_cap ? "its power cap"
                   : "its hardware's emergency brake",
          show_share(*found.share));
  if (const Stats* clock = found.figures.gauge(Metric::GpuSmClock);
      clock != nullptr && clock->min < clock->max) {
    out.say("Its clock averaged {}, down from {}.", show_quantity(clock->mean, Unit::Hertz),
            show_quantity(clock->max, Unit::Hertz));
  }
  if (is_cap) {
    const auto watts = [&](Metric metric) {
      return show_or_dash(found.figures.stat(metric, &Stats::p50), Unit::Watts);
    };
    out.say("The cap is {}, and its default {}.", watts(Metric::GpuPowerLimit),
            watts(Metric::GpuDefaultPowerLimit));
  }
  const auto heat = found.figures.stat(Metric::GpuTemperature, &Stats::max);
  if (heat && !is_cap) out.say("It reached {}.", show_quantity(*heat, Unit::Celsius));
  out.advice = is_heat  ? "Check its cooling, or move to another node and tell the administrators."
               : is_cap ? "Ask the administrators to raise it, with `nvidia-smi --power-limit`."
                        : "This points to the power supply or the cooling. Move to another node "
                          "and tell the administrators.";
  add_process(out.evidence, found.process);
  out.evidence.set("gpu", found.gpu->index);
  out.evidence.set("share", found.share);
  out.evidence.set("cause", std::string(is_heat ? "thermal" : is_cap ? "power" : "hardware"));
  out.evidence.set("temperature_celsius", heat);
}

}  // namespace rv::findings
