#include "analysis/findings/cpu_shortage.hpp"

#include <algorithm>
#include <cmath>

namespace rv::findings {

std::optional<Finding> cpu_shortage(const Case& run, const char* id,
                                    const Timeline::Stretch& stretch, double cores) {
  constexpr Nanos kShortest = 2 * kSecond;
  constexpr double kNotableShare = 0.25;
  if (stretch.time < kShortest || run.share_of_run(stretch.time) < kNotableShare)
    return std::nullopt;

  Finding one = run.finding(id, Severity::Warning, stretch.begin, stretch.end);
  one.active = run.is_recent(stretch.end);
  const double threads = run.figures.stat(Metric::Threads, &Stats::max).value_or(1);
  const double processes = run.figures.stat(Metric::Processes, &Stats::p50).value_or(1);
  one.message = format(" The job had up to {:.0f} thread{}", threads, threads == 1 ? "" : "s");
  if (processes > 1) one.message += format(" in {:.0f} processes", processes);
  StackTimes stacks;
  for (const auto& [subject, process] : run.processes()) add_to(stacks, process.all_threads);
  const auto place = run.busiest_place(stacks);
  one.message += place ? format(", busiest in {}.", run.show(place->stack)) : ".";
  if (place) run.locate(one.evidence, place->stack);

  const double whole = std::max(std::floor(cores), 1.0);
  one.advice = threads <= whole
                   ? "Ask for more CPUs."
                   : format(
                         "Keep workers times threads near {:.0f}, or ask for more CPUs. Libraries "
                         "size their thread "
                         "pools by the host's CPUs unless told: try OMP_NUM_THREADS={:.0f}.",
                         whole, std::max(std::floor(cores / processes), 1.0));
  one.evidence.set("share", run.share_of_run(stretch.time));
  one.evidence.set("threads", threads);
  one.evidence.set("limit_cores", cores);
  return one;
}

}  // namespace rv::findings
