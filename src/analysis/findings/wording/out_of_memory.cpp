#include "analysis/findings/wording/wording.hpp"

namespace rv::findings {
namespace {

std::string holders_of(const Figures& gpu, Evidence& evidence) {
  std::vector<std::string> parts;
  const auto add = [&](const char* key, const char* holder, std::optional<double> bytes) {
    evidence.set(key, bytes);
    if (bytes > 0) parts.push_back(format("{} by {}", show_bytes(*bytes), holder));
  };
  const auto job = gpu.stat(Metric::GpuJobMemoryBytes, &Stats::max);
  const auto tensors = gpu.stat(Metric::GpuAllocatedBytes, &Stats::max);
  const auto reserved = gpu.stat(Metric::GpuReservedBytes, &Stats::max);
  evidence.set("job_memory_bytes", job);
  if (tensors && reserved) {
    add("allocated_bytes", "tensors", tensors);
    add("cache_bytes", "the allocator's cache", std::max(*reserved - *tensors, 0.0));
    if (job) add("overhead_bytes", "CUDA contexts", std::max(*job - *reserved, 0.0));
  } else if (job) {
    parts.push_back(show_bytes(*job) + " by this job");
  }
  add("other_jobs_memory_bytes", "other jobs", gpu.stat(Metric::GpuOtherMemoryBytes, &Stats::max));
  return parts.empty() ? "" : ": " + join(parts, ", ");
}

}  // namespace

void word(const OomKill& found, Wording& out) {
  const std::string victim = found.process ? show(*found.process) : "a process in the job's cgroup";
  if (found.is_probable) {
    out.say(
        "The job probably ran out of memory, and the kernel killed the recorder with it. It held "
        "{} of its {} limit when the recording stopped.",
        show_bytes(found.held_bytes.value_or(0)), show_bytes(*found.limit_bytes));
    if (found.process)
      out.say("Its largest process was {}, with {}.", victim, show_bytes(found.victim_bytes));
  } else {
    out.say("The kernel killed {} for lack of memory, {}.", victim,
            found.limit_bytes
                ? "under a limit of " + show_bytes(*found.limit_bytes)
                : "on a host with " +
                      (found.host_bytes ? show_bytes(*found.host_bytes) : "too little"));
  }
  if (found.holders.empty()) {
    out.say_last_seen(found);
  } else {
    std::vector<std::string> parts;
    parts.reserve(found.holders.size());
    for (const auto& [code, bytes] : found.holders)
      parts.push_back(format("about {} from {}", show_bytes(bytes), show(code)));
    out.say("It held {}.", join(parts, ", and "));
    add_process(out.evidence, found.process);
    add_stack(out.evidence, found.holders.front().first);
    out.evidence.set("last_step", found.last_step);
  }
  if (const auto& growth = found.growth) {
    out.say("The job had grown from {} to {} in {}.", show_bytes(growth->from),
            show_bytes(growth->to), show_seconds(to_seconds(growth->time)));
    out.evidence.set(
        "growth_bytes_per_second",
        (growth->to - growth->from) / to_seconds(std::max(growth->time, kMillisecond)));
  }
  out.advice =
      "Ask for more memory, or use less: smaller batches, fewer loader workers or less "
      "prefetching.";
  if (found.code && !found.has_holders && !found.is_much_shared)
    out.advice += " `runvitals record --allocations` shows the lines that hold it.";
  if (found.is_much_shared) {
    out.say("{} of the cgroup's memory was in /dev/shm or other shared memory.",
            show_bytes(*found.shared_bytes));
    out.advice += " Files in /dev/shm count against the limit.";
  }
  out.evidence.set("probable", found.is_probable);
  out.evidence.set("limit_bytes", found.limit_bytes ? found.limit_bytes : found.host_bytes);
  out.evidence.set("held_bytes", found.held_bytes);
  out.evidence.set("shared_memory_bytes", found.shared_bytes);
  out.evidence.set("peak_memory_bytes", found.peak_bytes);
}

void word(const ShmFull& found, Wording& out) {
  if (found.error) out.say_error(found);
  out.say("/dev/shm {}filled up: {} of its {} were seen in use.",
          found.was_seen_full ? "" : "probably ", show_bytes(found.used_bytes),
          show_bytes(found.size_bytes));
  if (found.process && !found.error) {
    out.say("{} died of SIGBUS, as a process does when it writes there. This is not a lack of RAM.",
            show(*found.process));
    out.say_last_seen(found);
  }
  out.advice =
      "Enlarge it (`docker run --shm-size`, or on Kubernetes an emptyDir with `medium: Memory`), "
      "or use fewer loader workers or less prefetching.";
  out.evidence.set("probable", !found.was_seen_full);
  out.evidence.set("used_bytes", found.used_bytes);
  out.evidence.set("limit_bytes", found.size_bytes);
}

void word(const GpuMemoryFull& found, Wording& out) {
  const double size = found.usable_bytes;
  const double used = *found.figures.stat(Metric::GpuMemoryUsedBytes, &Stats::max);
  const bool is_fatal = found.severity == Severity::Critical;
  if (found.error) {
    out.say_error(found);
  } else if (found.grown_from_bytes) {
    out.say("The memory in use on {} grew from {} until it was {} full{}.", label_of(*found.gpu),
            show_bytes(*found.grown_from_bytes), show_share(used / size),
            is_fatal ? ", and then the job failed, probably for lack of it" : "");
  } else {
    out.say("{:.0f} allocation{} failed on {}{}.", found.failed_allocations,
            plural(found.failed_allocations), label_of(*found.gpu),
            is_fatal ? ", and then the job failed" : "");
  }
  out.say("At its fullest, {} had {} of {} in use{}.", found.error ? label_of(*found.gpu) : "it",
          show_bytes(used), show_bytes(size), holders_of(found.figures, out.evidence));
  out.evidence.set("probable", found.grown_from_bytes.has_value());
  out.evidence.set("failed_allocations", found.figures.total(Metric::GpuAllocatorOoms));
  out.advice =
      found.is_crowded
          ? "Use a GPU that no other job is on, or smaller batches."
          : "Use smaller batches, mixed precision or activation checkpointing. If much is in "
            "PyTorch's cache, try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
  if (!found.error) add_line(out.evidence, found.code);
  if (!found.error && found.code) out.evidence.set("sampled", true);
  out.evidence.set("gpu", found.gpu->index);
  out.evidence.set("used_bytes", used);
  out.evidence.set("limit_bytes", size);
}

}  // namespace rv::findings
