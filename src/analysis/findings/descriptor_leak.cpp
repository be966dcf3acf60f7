#include <algorithm>

#include "analysis/findings/rules.hpp"
#include "analysis/findings/steady_growth.hpp"

namespace rv::findings {
namespace {

constexpr double kFewest = 40;
// A low limit is reached sooner than that, and being near it is evidence too.
constexpr double kNearLimit = 0.6;
constexpr Nanos kShortestNearLimit = 3 * kSecond;

// Descriptors are counted about once a second, which is too coarse a curve to judge over seconds.
std::optional<SteadyGrowth> rush_to_limit(const Process& process, double limit) {
  const Statistics& count = *process.figures.find(Metric::Descriptors);
  const Nanos time = count.last_time - count.first_time;
  if (count.last < kNearLimit * limit || count.last < count.max || time <= 0 || time > 60 * kSecond)
    return std::nullopt;
  const double still_to_go = (limit - count.last) / count.growth() * time;
  if (*process.ended() - count.last_time > 2 * kSecond || still_to_go > 2 * kSecond)
    return std::nullopt;
  return SteadyGrowth{count.first_time, count.last_time, static_cast<double>(count.first),
                      static_cast<double>(count.last), count.growth() / to_seconds(time)};
}

}  // namespace

void find_descriptor_leak(const Case& run, Findings& found) {
  std::optional<Finding> worst;
  double least_left = 0;
  for (const auto& [id, process] : run.processes()) {
    const auto limit = process.figures.last(Metric::DescriptorLimit);
    if (!limit || !(process.figures.max(Metric::Descriptors) >= kFewest)) continue;
    const bool is_near = process.figures.max(Metric::Descriptors) >= kNearLimit * *limit;
    auto growth =
        steady_growth(run, id, Metric::Descriptors, is_near ? kShortestNearLimit : kShortestLeak);
    if (!growth && process.ended() && process.info.exit.code > 0)
      growth = rush_to_limit(process, *limit);
    if (!growth || growth->to - growth->from < kFewest) continue;
    const double left = growth->seconds_until(*limit);
    if (worst && left >= least_left) continue;
    least_left = left;

    const bool has_succeeded = process.info.exit.code == 0;
    Finding& one = worst.emplace(
        run.finding("descriptor-leak",
                    has_succeeded ? std::min(urgency(left), Severity::Warning) : urgency(left),
                    growth->begin, growth->end));
    one.active = run.is_recent(growth->end);
    one.message = format(
        "{} went from {:.0f} to {:.0f} open descriptors in {}, {:.0f} more a minute. At that rate "
        "it reaches its limit of {:.0f} in {} more.",
        capitalized(show(process)), growth->from, growth->to,
        show_seconds(to_seconds(growth->end - growth->begin)), 60 * growth->per_second, *limit,
        show_seconds(left));
    if (const auto place = run.busiest_place(process.all_threads)) {
      one.message += format(" It ran mostly in {}.", run.show(place->stack));
      run.locate(one.evidence, place->stack);
    }
    one.advice =
        "Close files and sockets after use. A tensor from a loader worker holds a descriptor "
        "for as long as it is kept, so keep a `.clone()` of it instead.";
    identify(one.evidence, process);
    one.evidence.set("descriptors", growth->to);
    one.evidence.set("growth_per_second", growth->per_second);
    one.evidence.set("limit", *limit);
    one.evidence.set("seconds_left", left);
  }
  if (worst) found.push_back(std::move(*worst));
}

}  // namespace rv::findings
