#include "analysis/findings/rules/rules.hpp"

namespace rv::findings {
namespace {

// Descriptors are counted about once a second, which is too coarse to judge a short curve by.
std::optional<Growth> rush_to_limit(const ProcessFacts& process, double limit) {
  const Statistics& count = *process.figures.find(Metric::Descriptors);
  const Nanos time = count.last_time - count.first_time;
  if (count.last < kNearDescriptorLimit * limit || count.last < count.max || time <= 0 ||
      time > kLongestRushToLimit)
    return std::nullopt;
  const double time_left = (limit - count.last) / count.growth() * time;
  if (*process.ended() - count.last_time > kRushToLimitLag || time_left > kRushToLimitLag)
    return std::nullopt;
  return Growth{count.first_time, count.last_time, static_cast<double>(count.first),
                static_cast<double>(count.last), count.growth() / to_seconds(time)};
}

}  // namespace

// Reports only the process that will reach its limit first.
std::vector<DescriptorLeak> find_descriptor_leak(const RecordingFacts& run) {
  std::vector<DescriptorLeak> worst;
  for (const auto& [id, process] : run.processes()) {
    const auto limit = process.figures.last(Metric::DescriptorLimit);
    const auto most = process.figures.max(Metric::Descriptors);
    if (!limit || !(most >= kFewestLeakedDescriptors)) continue;
    const bool is_near = most >= kNearDescriptorLimit * *limit;
    auto growth = steady_growth(run.series(id, Metric::Descriptors),
                                is_near ? kShortestLeakNearLimit : kShortestLeak);
    if (!growth && process.ended() && process.info.exit.code > 0)
      growth = rush_to_limit(process, *limit);
    if (!growth || growth->to - growth->from < kFewestLeakedDescriptors) continue;
    const double left = growth->seconds_until(*limit);
    if (!worst.empty() && left >= worst.front().seconds_left) continue;

    const Severity severity = leak_severity(left, process.info.exit.code == 0);
    worst = {{run.diagnosis(severity, growth->begin, growth->end), *growth, *limit, left}};
    worst.front().process = process.name();
    worst.front().code = run.busiest_code(process.all_threads);
  }
  return worst;
}

}  // namespace rv::findings
