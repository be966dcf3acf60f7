#include "analysis/findings/memory_alert.hpp"

#include "analysis/findings/death.hpp"

namespace rv::findings {
namespace {

struct Fullness {
  double held = 0;
  double limit = 0;
};

std::optional<Fullness> fullest_cgroup(const Rollup& rollup) {
  std::optional<Fullness> fullest;
  for (const auto& [id, one] : rollup.subjects) {
    if (one.subject.ended || one.subject.scope() != Scope::Cgroup) continue;
    const auto held = one.last(Metric::CgroupMemoryHeldBytes);
    const auto limit = one.last(Metric::CgroupMemoryLimitBytes);
    if (held && limit > 0 && (!fullest || *held / *limit > fullest->held / fullest->limit))
      fullest = {*held, *limit};
  }
  return fullest;
}

}  // namespace

std::optional<double> share_of_memory_limit(const Rollup& rollup) {
  const auto fullest = fullest_cgroup(rollup);
  return fullest ? std::optional(fullest->held / fullest->limit) : std::nullopt;
}

std::string memory_alert(const FoldedRecording& part) {
  const Fullness fullest = fullest_cgroup(part.fold.total()).value();
  std::string text = format("Memory is at {} of the {} limit, with {} held.",
                            show_share(fullest.held / fullest.limit), show_bytes(fullest.limit),
                            show_bytes(fullest.held));
  const Figures no_figures;
  const std::vector<GpuSummary> no_gpus;
  const Case run(part, no_figures, no_gpus);
  if (const Process* largest = largest_living(run)) {
    Evidence unused;
    text += format(" The largest process is {}, with {}.", show(*largest),
                   show_bytes(size_of(*largest)));
    text += last_seen(run, *largest, unused);
  }
  return text;
}

}  // namespace rv::findings
