#include <algorithm>

#include "analysis/findings/rules.hpp"

namespace rv::findings {
namespace {

// The driver cleaning up after a process, and page retirement that succeeded.
constexpr std::array<std::int64_t, 2> kHarmlessXids{45, 63};
// Those that a program's own bad kernel causes.
constexpr std::array<std::int64_t, 3> kProgramXids{13, 31, 43};

bool is_one_of(const Event& event, const auto& xids) {
  return event.kind == EventKind::GpuXid && std::ranges::count(xids, event.value) != 0;
}

}  // namespace

void find_gpu_fault(const Case& run, Findings& found) {
  for (const GpuSummary& gpu : run.gpus) {
    std::vector<const Event*> faults;
    for (const Event& event : run.events) {
      if (event.subject == gpu.subject && !is_one_of(event, kHarmlessXids))
        faults.push_back(&event);
    }
    if (faults.empty()) continue;
    const Event& first = *faults.front();
    const bool is_lost = std::ranges::count(faults, EventKind::GpuLost, &Event::kind) != 0;
    const bool is_programs =
        std::ranges::all_of(faults, [](const Event* one) { return is_one_of(*one, kProgramXids); });
    const bool felled_job = run.has_job_failed() && run.end - faults.back()->time < 60 * kSecond;
    // On a shared GPU, a program's fault may be the neighbour's.
    if (is_programs && !felled_job && gpu.info.ownership == Ownership::Shared) continue;

    Finding one =
        run.finding("gpu-fault", is_lost || felled_job ? Severity::Critical : Severity::Warning,
                    first.time, faults.back()->time);
    one.active = is_lost || felled_job || run.is_recent(faults.back()->time);
    one.message = first.text;
    if (faults.size() > 1)
      one.message += format(" It was the first of {} faults; the last: {}", faults.size(),
                            faults.back()->text);
    one.advice = is_programs ? "This is usually a bad memory access in a kernel. Run with "
                               "CUDA_LAUNCH_BLOCKING=1 to find the call."
                             : format(
                                   "Resume from a checkpoint on another node, and give the "
                                   "administrators this host and {}.",
                                   gpu.info.uuid);
    one.evidence.set("gpu", gpu.info.index);
    one.evidence.set("uuid", gpu.info.uuid);
    one.evidence.set("faults", faults.size());
    if (first.kind == EventKind::GpuXid) one.evidence.set("xid", first.value);
    found.push_back(std::move(one));
  }
}

}  // namespace rv::findings
