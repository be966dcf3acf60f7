#include "analysis/findings/rules.hpp"
#include "analysis/findings/stack_patterns.hpp"

namespace rv::findings {
namespace {

constexpr Nanos kShortestDiskWait = 2 * kSecond;
constexpr double kWarningDiskShare = 0.3;

}  // namespace

void find_io_bound(const Case& run, Findings& found) {
  const auto read = run.figures.total(Metric::ReadBytes);
  const auto written = run.figures.total(Metric::WrittenBytes);
  const std::vector<const Process*> leaders = run.leaders();
  if (leaders.empty()) return;
  StackTimes stacks;
  for (const Process* leader : leaders) add_to(stacks, leader->main_thread);

  // Imports from a cold disk pass, and a data loader's waits are input-bound's to explain.
  const auto places = run.places(stacks, [&](StackId stack, const StackTime& spent) {
    const bool is_told =
        has(found, "input-bound") && data_wait_in(run.table(), stack) != DataWait::None;
    return is_told || is_importing(run.table(), stack) ? 0 : spent.disk_wait;
  });
  const auto stretch = run.history.timeline().when_at_least(0.25, [](const Timeline::Slice& slice) {
    return slice.mean(kJobSubject, Metric::DiskWaitProcesses);
  });
  Nanos waited = 0;
  for (const Place& place : places) waited += place.time / std::ssize(leaders);
  // With no stacks, the kernel's state for each process is all there is, and it has other causes
  // too.
  const bool is_mostly_idle = run.figures.stat(Metric::CpuCores, &Stats::mean).value_or(1) < 0.7;
  if (stacks.empty() && is_mostly_idle && (read > 0 || written > 0)) {
    waited = static_cast<Nanos>(std::min(stretch.mean, 1.0) * stretch.time);
  }
  const double share = run.share_of_run(waited);
  if (waited < kShortestDiskWait || share < kWarningDiskShare) return;

  Finding one =
      run.finding("io-bound", Severity::Warning, stretch.time > 0 ? stretch.begin : run.begin,
                  stretch.time > 0 ? stretch.end : run.end);
  one.active = stretch.time == 0 || run.is_recent(stretch.end);
  one.message = format("The job waited for storage for {} of the run", show_share(share));
  one.message += places.empty() ? "." : format(", mostly in {}.", run.show(places.front().stack));
  if (read && written)
    one.message += format(" It read {} and wrote {}.", show_bytes(*read), show_bytes(*written));
  one.advice = written > read
                   ? "Write less often, in larger pieces or in the background, or to a local disk."
                   : "Read ahead in the background, in larger pieces, or from a local disk.";
  if (leaders.size() == 1) identify(one.evidence, *leaders.front());
  if (!places.empty()) run.locate(one.evidence, places.front().stack);
  one.evidence.set("share", share);
  one.evidence.set("read_bytes", read);
  one.evidence.set("written_bytes", written);
  found.push_back(std::move(one));
}

}  // namespace rv::findings
