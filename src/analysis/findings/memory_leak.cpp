#include <algorithm>

#include "analysis/findings/rules.hpp"
#include "analysis/findings/steady_growth.hpp"

namespace rv::findings {
namespace {

using enum Metric;

bool is_notable(const std::optional<SteadyGrowth>& growth) {
  constexpr double kSmallest = 16 << 20;
  return growth && growth->to - growth->from >= std::max(kSmallest, 0.03 * growth->from);
}

// How much a subject's floor rose in the last five sixths of the growth.
double rise_of(const Case& run, SubjectId subject, Metric metric, const SteadyGrowth& growth) {
  const Timeline::Level* first = nullptr;
  const Timeline::Level* last = nullptr;
  for (const Timeline::Slice& slice : run.history.timeline().slices()) {
    const Timeline::Level* level = slice.find(subject, metric);
    if (level == nullptr || slice.begin < growth.begin + (growth.end - growth.begin) / 6 ||
        slice.end > growth.end)
      continue;
    if (first == nullptr) first = level;
    last = level;
  }
  return first == nullptr ? 0 : last->min - first->min;
}

// `gpu` is kNoSubject for the host's memory.
const Process* grew_most(const Case& run, SubjectId gpu, const SteadyGrowth& growth) {
  std::pair<double, const Process*> most{0, nullptr};
  for (const auto& [id, one] : run.rollup.subjects) {
    const auto* share = one.subject.as<GpuProcessInfo>();
    const Process* process = gpu == kNoSubject                       ? run.process(id)
                             : share != nullptr && share->gpu == gpu ? run.process(share->process)
                                                                     : nullptr;
    if (process == nullptr || process->ended().value_or(kForever) < growth.begin) continue;
    const double rise =
        rise_of(run, id, gpu == kNoSubject ? MemoryBytes : GpuJobMemoryBytes, growth);
    if (rise > most.first) most = {rise, process};
  }
  return most.second;
}

struct Room {
  std::optional<double> limit;
  double taken_by_others = 0;
  std::string name;
};

Finding describe(const Case& run, const std::string& what, const SteadyGrowth& growth,
                 const Room& room, const Process* process) {
  const auto left = room.limit
                        ? std::optional(growth.seconds_until(*room.limit - room.taken_by_others))
                        : std::nullopt;
  // A job that has finished cannot die of it, but a longer one would.
  const Severity severity = left ? urgency(*left) : Severity::Warning;
  const bool has_succeeded = run.has_job_ended() && !run.has_job_failed();
  Finding one =
      run.finding("memory-leak", has_succeeded ? std::min(severity, Severity::Warning) : severity,
                  growth.begin, growth.end);
  one.active = run.is_recent(growth.end);
  one.message = format("{} grew steadily by {} a minute, from {} to {} in {}.", what,
                       show_bytes(60 * growth.per_second), show_bytes(growth.from),
                       show_bytes(growth.to), show_seconds(to_seconds(growth.end - growth.begin)));
  if (left)
    one.message +=
        format(" At that rate it reaches {} in {} more.", room.name, show_seconds(*left));
  one.advice =
      "Look for a list or a cache that is only added to, or losses kept without `.item()` or "
      "`.detach()`.";
  if (process != nullptr) {
    identify(one.evidence, *process);
    one.message += format(" The process that grew most is {}", show(*process));
    const auto place = run.busiest_place(process->all_threads);
    if (place) run.locate(one.evidence, place->stack);
    one.message += place ? format(", which ran mostly in {}.", run.show(place->stack)) : ".";
    if (process->role == Role::LoaderWorker) {
      one.advice =
          "Workers copy each page of Python objects that they touch. Keep a dataset's index in "
          "a NumPy array or a tensor rather than a list, and look for a cache in the dataset.";
    }
  }
  one.evidence.set("growth_bytes_per_second", growth.per_second);
  one.evidence.set("limit_bytes", room.limit);
  one.evidence.set("seconds_left", left);
  return one;
}

Room room_on_host(const Case& run) {
  if (const auto limit = run.figures.stat(MemoryLimitBytes, &Stats::final)) {
    return {limit, 0, format("the {} limit", show_bytes(*limit))};
  }
  const auto ram = run.figures.stat(HostMemoryTotalBytes, &Stats::final);
  const auto peak = [&](Metric metric) {
    return run.figures.stat(metric, &Stats::max).value_or(0);
  };
  return {ram, std::max(peak(HostMemoryUsedBytes) - peak(MemoryBytes), 0.0),
          format("the end of the host's {}", show_bytes(ram.value_or(0)))};
}

}  // namespace

void find_memory_leak(const Case& run, Findings& found) {
  if (const auto growth = steady_growth(run, kJobSubject, MemoryBytes, kShortestLeak);
      is_notable(growth)) {
    found.push_back(describe(run, "The job's memory", *growth, room_on_host(run),
                             grew_most(run, kNoSubject, *growth)));
  }
  for (const GpuSummary& gpu : run.gpus) {
    // An allocator's cache grows in steps, so its count of live tensors is the better witness.
    const Metric metric =
        gpu.figures.gauge(GpuAllocatedBytes) != nullptr ? GpuAllocatedBytes : GpuJobMemoryBytes;
    const auto growth = steady_growth(run, gpu.subject, metric, kShortestLeak);
    if (!is_notable(growth)) continue;
    const auto size = gpu.figures.stat(GpuMemoryTotalBytes, &Stats::final);
    const Room room{size, gpu.figures.stat(GpuOtherMemoryBytes, &Stats::final).value_or(0),
                    format("the end of its {}", show_bytes(size.value_or(0)))};
    found.push_back(describe(run, "The job's memory on " + label_of(gpu.info), *growth, room,
                             grew_most(run, gpu.subject, *growth)));
    found.back().evidence.set("gpu", gpu.info.index);
  }
}

}  // namespace rv::findings
