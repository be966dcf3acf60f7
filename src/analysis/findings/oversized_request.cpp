#include <algorithm>
#include <cmath>

#include "analysis/findings/rules.hpp"
#include "model/text.hpp"

namespace rv::findings {
namespace {

using enum Metric;

constexpr double kMebibyte = 1 << 20;
constexpr double kUsedEnough = 0.7;
constexpr double kMargin = 1.2;

std::optional<double> number_in(const JobCase& job, const char* variable) {
  const auto number = parse_integer<std::int64_t>(job.variable(variable).value_or(""));
  return number > 0 ? std::optional<double>(*number) : std::nullopt;
}

// Slurm does not always enforce what was asked for.
std::optional<double> memory_asked(const JobCase& job, const Figures& figures) {
  if (const auto limit = figures.stat(MemoryLimitBytes, &Stats::final)) return limit;
  const auto mebibytes = number_in(job, "SLURM_MEM_PER_NODE");
  return mebibytes ? std::optional(*mebibytes * kMebibyte) : std::nullopt;
}

// A spike between samples shows only in the high-water mark, and mapped files that do not fit would
// be read again and again.
double memory_needed(const Figures& figures) {
  const auto peak = [&](Metric metric) { return figures.stat(metric, &Stats::max).value_or(0); };
  const double held = figures.gauge(MemoryLimitBytes) != nullptr ? peak(CgroupMemoryHeldBytes) : 0;
  return std::max(std::max(peak(MemoryBytes), held) + peak(MappedFileBytes), peak(PeakRssBytes));
}

std::optional<double> cores_asked(const JobCase& job, const Figures& figures) {
  const bool shares_host = job.tasks().size() > job.summary().hosts.size();
  if (const auto quota = figures.stat(CgroupCpuLimitCores, &Stats::final); quota && !shares_host)
    return quota;
  // What one task needs is known only if each had a recorder.
  return number_in(job, "SLURM_NTASKS").value_or(1) == job.tasks().size()
             ? number_in(job, "SLURM_CPUS_PER_TASK")
             : std::nullopt;
}

struct Request {
  std::vector<std::string> said;
  std::vector<std::string> slurm;
  std::vector<std::string> kubernetes;
};

void trim_memory(const JobCase& job, const Figures& figures, Request& request, Evidence& evidence) {
  const auto asked = memory_asked(job, figures);
  if (!asked || figures.gauge(MemoryBytes) == nullptr) return;
  const double needed = memory_needed(figures);
  const double step = (kMargin * needed > 4096 * kMebibyte ? 1024 : 64) * kMebibyte;
  const double suggested = std::ceil(kMargin * needed / step) * step;
  if (needed >= kUsedEnough * *asked || suggested >= *asked) return;
  request.said.push_back(
      format("{} needed {} of memory at most, mapped files included, of the {} that it had.",
             job.summary().hosts.size() > 1 ? "The fullest node" : "The job", show_bytes(needed),
             show_bytes(*asked)));
  if (const auto cache = figures.stat(FileCacheBytes, &Stats::max);
      figures.gauge(MemoryLimitBytes) != nullptr && cache > needed / 2) {
    request.said.push_back(
        format("Slurm's MaxRSS and dashboards may show more, since they count {} of file cache "
               "that the job can do without.",
               show_bytes(*cache)));
  }
  const bool is_whole = std::fmod(suggested, 1024 * kMebibyte) == 0;
  const std::string size =
      format("{:.0f}{}", suggested / kMebibyte / (is_whole ? 1024 : 1), is_whole ? 'G' : 'M');
  request.slurm.push_back("--mem=" + size);
  request.kubernetes.push_back(format("memory: {}i", size));
  evidence.set("limit_bytes", asked);
  evidence.set("needed_bytes", needed);
  evidence.set("suggested_memory_bytes", suggested);
}

void trim_cores(const JobCase& job, const Figures& figures, Request& request, Evidence& evidence) {
  const auto asked = cores_asked(job, figures);
  const auto used = figures.stat(CpuCores, &Stats::p95);
  if (!asked || !used) return;
  const double wanted = *used + figures.stat(CpuWaitCores, &Stats::mean).value_or(0);
  const double suggested = std::max(std::ceil(kMargin * wanted), 1.0);
  if (wanted >= kUsedEnough * *asked || suggested >= *asked) return;
  request.said.push_back(format("For 95% of the time {} used at most {:.1f} of its {:g} cores.",
                                job.tasks().size() > 1 ? "the busiest task" : "it", *used, *asked));
  request.slurm.push_back(format("--cpus-per-task={:.0f}", suggested));
  request.kubernetes.push_back(format("cpu: {:.0f}", suggested));
  evidence.set("limit_cores", asked);
  evidence.set("suggested_cpu_cores", suggested);
}

}  // namespace

void find_oversized_request(const JobCase& job, Findings& found) {
  // What a job with one of these faults used is not what it needs.
  const bool is_true_need =
      !has(found, "oom-kill") && !has(found, "memory-leak") && !has(found, "killed");
  const Summary& run = job.summary();
  if (!job.is_whole_success() || !is_true_need || run.duration_seconds < 1) return;

  // One request serves every node and every task, so the neediest sets it.
  const HostSummary& host = *std::ranges::max_element(
      run.hosts, {}, [](const HostSummary& one) { return memory_needed(one.figures); });
  const TaskSummary& task = *std::ranges::max_element(run.tasks, {}, [](const TaskSummary& one) {
    return one.figures.stat(CpuCores, &Stats::p95);
  });
  Finding one = job.finding("oversized-request", Severity::Info, host.name);
  Request request;
  trim_memory(job, host.figures, request, one.evidence);
  if (!has(found, "input-bound")) trim_cores(job, task.figures, request, one.evidence);
  if (request.said.empty()) return;
  one.message = join(request.said, " ");
  const std::string slurm = format("`{}`", join(request.slurm, " "));
  one.advice = job.variable("SLURM_JOB_ID")
                   ? format("For the same work, ask for {} on each node.", slurm)
                   : format("For the same work, ask for `{}` on Kubernetes, or {} on Slurm.",
                            join(request.kubernetes, ", "), slurm);
  one.advice += " That leaves a fifth to spare.";
  found.push_back(std::move(one));
}

}  // namespace rv::findings
