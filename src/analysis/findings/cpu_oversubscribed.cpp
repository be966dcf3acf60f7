#include <algorithm>

#include "analysis/findings/cpu_shortage.hpp"
#include "analysis/findings/rules.hpp"

namespace rv::findings {

void find_cpu_oversubscribed(const Case& run, Findings& found) {
  const auto cores = run.figures.stat(Metric::CpuLimitCores, &Stats::p50);
  if (!cores) return;
  // A full set of compute threads beside as many loader workers is usual. The job's own runnable
  // threads are counted, so a busy neighbour makes no difference.
  const double too_many = std::max(2.25 * *cores, *cores + 2.5);
  const auto stretch =
      run.history.timeline().when_at_least(too_many, [](const Timeline::Slice& slice) {
        const auto running = slice.mean(kJobSubject, Metric::CpuCores);
        const auto waiting = slice.mean(kJobSubject, Metric::CpuWaitCores);
        return running && waiting ? std::optional(*running + *waiting) : std::nullopt;
      });
  auto one = cpu_shortage(run, "cpu-oversubscribed", stretch, *cores);
  if (!one) return;
  one->message.insert(0,
                      format("For {} of the run, {:.0f} threads were ready to run on {:g} core{}.",
                             show_share(run.share_of_run(stretch.time)), stretch.mean, *cores,
                             *cores == 1 ? "" : "s"));
  one->evidence.set("runnable_threads", stretch.mean);
  found.push_back(std::move(*one));
}

}  // namespace rv::findings
