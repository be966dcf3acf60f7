
#include "analysis/findings/wording/wording.hpp"

namespace rv::findings {

void word(const GpuUnused& found, Wording& out) {
  out.names_host = true;
  std::vector<std::string> labels;
  labels.reserve(found.unused.size());
  for (const GpuSummary* gpu : found.unused)
    labels.push_back(label_of(gpu->info) + (out.has_several_hosts ? " of " + gpu->host : ""));
  out.say("{} ran nothing in {}{}.", show_some(labels, 8, ", and"), show_seconds(found.seconds),
          found.used > 0
              ? format("; the job used {} of its {} GPUs", found.used, found.used + labels.size())
              : "");
  out.advice = format(
      "Ask for {} GPU{}, or start one process for each, as `torchrun --nproc-per-node {}` does.",
      found.used, plural(found.used), found.gpus_per_host);
  if (found.used == 0)
    out.advice =
        "Check that the model is moved to the GPU and that `torch.cuda.is_available()` is true, or "
        "ask for no GPU.";
  out.evidence.set("gpu", found.gpu->index);
  out.evidence.set("unused_gpus", found.unused.size());
  out.evidence.set("used_gpus", found.used);
}

void word(const StrayContext& found, Wording& out) {
  std::vector<std::string> names;
  std::vector<Evidence> processes;
  double wasted = 0;
  for (const auto& [process, bytes] : found.holders) {
    names.push_back(process.rank ? format("rank {}", *process.rank) : show(process));
    add_process(processes.emplace_back(), process);
    processes.back().set("memory_bytes", bytes);
    wasted += bytes;
  }
  out.say("{} held {} on {}, while working on another GPU.", join(names, ", "), show_bytes(wasted),
          label_of(*found.gpu));
  out.advice =
      "Call `torch.cuda.set_device(local_rank)` before anything touches CUDA, and give "
      "`torch.load` a `map_location`.";
  out.evidence.set("gpu", found.gpu->index);
  out.evidence.set("memory_bytes", wasted);
  out.evidence.set("processes", processes);
}

void word(const Survivors& found, Wording& out) {
  constexpr std::size_t kMostPids = 16;
  std::vector<std::string> names;
  std::vector<std::string> pids;
  std::vector<Evidence> processes;
  for (const ProcessName& process : found.processes) {
    names.push_back(show(process));
    if (pids.size() < kMostPids) pids.push_back(std::to_string(process.pid));
    add_process(processes.emplace_back(), process);
  }
  out.say("{} outlived the job, holding {} of memory{}.", show_some(names, 3, ", and"),
          show_bytes(found.memory_bytes),
          found.gpu_memory_bytes > 0
              ? format(" and {} of GPU memory", show_bytes(*found.gpu_memory_bytes))
              : "");
  out.advice = format(
      "If that was not meant, check with `ps -fp {}` on {} and end what is left. Have the job wait "
      "for its children.",
      join(pids, ","), found.host);
  add_process(out.evidence, found.process);
  out.evidence.set("processes", processes);
  out.evidence.set("memory_bytes", found.memory_bytes);
  out.evidence.set("gpu_memory_bytes", found.gpu_memory_bytes);
}

void word(const OversizedRequest& found, Wording& out) {
  std::vector<std::string> slurm;
  std::vector<std::string> kubernetes;
  if (const auto& memory = found.memory) {
    out.say("The {} had {} of memory and needed {}, mapped files included.",
            out.has_several_hosts ? "fullest node" : "job", show_bytes(memory->asked),
            show_bytes(memory->used));
    if (found.file_cache_bytes) {
      out.say(
          "Slurm's MaxRSS and dashboards may show more, since they count {} of file cache that the "
          "job can do without.",
          show_bytes(*found.file_cache_bytes));
    }
    const auto mebibytes = static_cast<std::int64_t>(memory->suggested) >> 20;
    const std::string size =
        mebibytes % 1024 == 0 ? format("{}G", mebibytes / 1024) : format("{}M", mebibytes);
    slurm.push_back("--mem=" + size);
    kubernetes.push_back(format("memory: {}i", size));
    out.evidence.set("limit_bytes", memory->asked);
    out.evidence.set("needed_bytes", memory->used);
    out.evidence.set("suggested_memory_bytes", memory->suggested);
  }
  if (const auto& cores = found.cores) {
    out.say("For 95% of the time {} used at most {:.1f} of its {:g} cores.",
            found.has_several_tasks ? "the busiest task" : "it", cores->used, cores->asked);
    slurm.push_back(format("--cpus-per-task={:.0f}", cores->suggested));
    kubernetes.push_back(format("cpu: {:.0f}", cores->suggested));
    out.evidence.set("limit_cores", cores->asked);
    out.evidence.set("suggested_cpu_cores", cores->suggested);
  }
  const std::string request = found.is_on_slurm ? format("`{}` on each node", join(slurm, " "))
                                                : format("`{}` on Kubernetes, or `{}` on Slurm",
                                                         join(kubernetes, ", "), join(slurm, " "));
  out.advice =
      format("For the same work, ask for {}. That includes a margin of at least 20%.", request);
}

}  // namespace rv::findings
