#include <csignal>

#include "analysis/findings/wording/wording.hpp"

namespace rv::findings {
namespace {

std::string process_or_job(const Diagnosis& found) {
  return found.process ? show(*found.process) : "the job";
}

const char* advice_on(const Killed& found) {
  switch (found.signal) {
    case SIGKILL:
      return "Look in the scheduler's log for a time limit, a cancellation or an eviction, and in "
             "the system log for systemd-oomd or earlyoom.";
    case SIGXCPU: return "Raise the limit on CPU time (`ulimit -t`).";
    case SIGXFSZ: return "Raise the limit on file size (`ulimit -f`).";
    case SIGILL:
      return "A library was probably built for a newer processor than this host's; install one "
             "that fits.";
    default:
      if (!found.is_crash) return "Find what sends this signal, or have the job handle it.";
      if (found.error && found.error->code)
        return "Native code crashed in that call. Check the shapes, indices and buffers that it is "
               "given, and that the library's build fits the others.";
      return found.code
                 ? "Native code crashed. `runvitals record --hooks` gives the exact Python line."
                 : "Native code crashed. Read the end of the job's standard error.";
  }
}

// Returns the advice for the first of them.
std::string say_limits(const std::vector<ReachedLimit>& limits, Wording& out) {
  using enum ReachedLimit::Kind;
  std::vector<std::string> advice;
  for (const auto& [kind, used, limit, name, lacks_inodes] : limits) {
    switch (kind) {
      case Descriptors:
        out.say("It was running out of descriptors, with {:.0f} of {:.0f} at the last count.", used,
                limit);
        advice.emplace_back("Close files and sockets after use, or raise `ulimit -n`.");
        break;
      case Threads:
        out.say(
            "It was running out of threads and processes, with {:.0f} of {:.0f} at the last count.",
            used, limit);
        advice.emplace_back("Start fewer threads, or raise `ulimit -u` or the cgroup's pids.max.");
        break;
      case Mappings:
        out.say(
            "It was running out of memory mappings, with {:.0f} at the last count, and "
            "vm.max_map_count at {:.0f}.",
            used, limit);
        advice.emplace_back(
            "More memory will not help. Keep fewer mapped files and shared tensors, or have "
            "vm.max_map_count raised.");
        break;
      case AddressSpace:
        out.say("It had used {} of an address space that is limited to {}.", show_bytes(used),
                show_bytes(limit));
        advice.emplace_back("Raise or remove the limit on address space (`ulimit -v`).");
        break;
      case Volume:
        out.say("The volume `{}` was {}.", name,
                lacks_inodes
                    ? "out of inodes"
                    : format("full, with {} of {} used", show_bytes(used), show_bytes(limit)));
        advice.emplace_back(
            "Free space on that volume, keep fewer checkpoints, or write elsewhere.");
        break;
    }
  }
  return advice.empty() ? "" : advice.front();
}

const char* advice_on(const JobError& error) {
  switch (error.kind) {
    case ErrorKind::GpuMemory:
      return "Use smaller batches, mixed precision or activation checkpointing.";
    case ErrorKind::SharedMemory: return "Enlarge /dev/shm, or use fewer loader workers.";
    case ErrorKind::DiskFull: return "Free space or quota where it writes, or write elsewhere.";
    case ErrorKind::Descriptors: return "Close files and sockets after use, or raise `ulimit -n`.";
    case ErrorKind::Threads: return "Start fewer threads, or raise `ulimit -u`.";
    case ErrorKind::HostMemory:
      return "Check the size that it asks for there, and any `ulimit -v`.";
    case ErrorKind::CollectiveTimeout:
      return "It only waited. Look for the rank that did not come, with `runvitals stacks`.";
    case ErrorKind::Consequence:
      return "This often follows from a failure elsewhere, in a peer or a child.";
    case ErrorKind::Other: break;
  }
  return "Fix the error at that line.";
}

}  // namespace

void word(const GpuFault& found, Wording& out) {
  const Event& first = found.faults.front();
  out.message = format("After {}, {}", show_seconds(found.start_seconds), first.text);
  if (found.faults.size() > 1)
    out.say("It was the first of {} faults; the last: {}", found.faults.size(),
            found.faults.back().text);
  out.advice = format(
      "Resume from a checkpoint on another node, and give the administrators this host and {}.",
      found.gpu->uuid);
  if (found.is_program_fault)
    out.advice =
        "This is usually a kernel's own fault, such as a bad memory access. Run with "
        "CUDA_LAUNCH_BLOCKING=1 to find "
        "the call.";
  out.evidence.set("gpu", found.gpu->index);
  out.evidence.set("uuid", found.gpu->uuid);
  out.evidence.set("faults", found.faults.size());
  if (first.kind == EventKind::GpuXid) out.evidence.set("xid", first.value);
}

void word(const Killed& found, Wording& out) {
  out.say(
      "{} was ended by {} after {}{}.", process_or_job(found), signal_name(found.signal),
      show_seconds(found.seconds),
      found.severity == Severity::Critical && !found.is_root ? ", and the job ended after it" : "");
  if (found.error && !found.error->type.empty()) {
    out.say("It had raised {}.", show(*found.error));
  } else if (found.error && found.error->code) {
    out.say("That was in {}.", show(*found.error->code));
  }
  if (found.error && found.error->code) {
    add_process(out.evidence, found.process);
    add_stack(out.evidence, found.code);
    out.evidence.set("last_step", found.last_step);
  } else {
    out.say_last_seen(found);
  }
  add_error(out.evidence, found.error);
  if (found.signal == SIGKILL) {
    out.add_sentence(found.are_oom_kills_counted
                         ? "The sender is unknown; it was not the kernel's OOM killer."
                         : "The sender is unknown, and OOM kills cannot be seen on this host.");
    out.evidence.set("cause", std::string("unknown"));
  }
  out.advice = say_limits(found.limits, out);
  if (out.advice.empty()) out.advice = advice_on(found);
  out.evidence.set("signal", found.signal);
}

void word(const LostRecording& found, Wording& out) {
  out.names_host = true;
  out.say("The recording of {}{} stops after {} with no ending, while the others went on.",
          found.ranks.empty() ? "" : show_ranks(found.ranks) + " on ", found.host,
          show_seconds(found.end_seconds));
  out.add_sentence(
      found.is_whole_host
          ? "The node probably failed or lost its disk, or all of the job on it was killed."
          : "It was probably killed, and its recorder with it.");
  out.advice =
      format("Look up {} in the scheduler's log, and in that node's kernel log.", found.host);
  out.evidence.set("cause", std::string("unknown"));
  out.evidence.set("probable", true);
  add_process(out.evidence, found.process);
  add_stack(out.evidence, found.code);
  if (found.code) out.evidence.set("sampled", true);
}

void word(const Failed& found, Wording& out) {
  if (found.error) {
    out.say_error(found);
    out.say("That was {} into the run{}{}.", show_seconds(found.seconds),
            found.last_step ? format(", after step {}", *found.last_step) : "",
            found.severity == Severity::Critical ? ""
            : found.has_cut_short ? ", and the job ended soon after, as if it had succeeded"
                                  : ", and the job went on");
    if (found.ranks_alike > 0)
      out.say("{} other rank{} raised the same there.", found.ranks_alike,
              plural(found.ranks_alike));
    out.advice = advice_on(*found.error);
  } else {
    out.say("{} {}exited with code {} after {}.", process_or_job(found),
            found.is_root ? "" : "was the first to fail: it ", *found.exit_code,
            show_seconds(found.seconds));
    out.say_last_seen(found);
    out.advice = found.code ? "No exception was seen, so read the end of its output. If it raised "
                              "one, `runvitals record --hooks` will catch it."
                            : "Read the job's own error message.";
  }
  if (const std::string advice = say_limits(found.limits, out); !advice.empty())
    out.advice = advice;
  if (found.gpu) {
    out.say("{} had {} of {} to spare{}.", label_of(*found.gpu), show_bytes(found.gpu_free_bytes),
            show_bytes(found.gpu_size_bytes),
            found.others_gpu_bytes
                ? format(", and other jobs held {}", show_bytes(*found.others_gpu_bytes))
                : "");
    if (!found.error) out.advice += " If that says \"CUDA out of memory\", use smaller batches.";
    out.evidence.set("gpu", found.gpu->index);
    out.evidence.set("gpu_headroom_bytes", found.gpu_free_bytes);
  }
  out.evidence.set("exit_code", found.exit_code);
  if (const RankFacts* leaver = found.early_leaver) {
    out.postscript = format("{} exited with code 0 after {}.",
                            out.show_rank(leaver->name(), found.early_leaver_host),
                            show_seconds(*leaver->end_seconds));
    out.advice +=
        " If the error says that a connection closed, give every rank the same number of batches, "
        "as "
        "`DistributedSampler` does.";
    out.evidence.set("early_rank", leaver->rank);
  }
}

void word(const Terminated& found, Wording& out) {
  const int signal = found.signal;
  if (found.seconds_to_success) {
    out.say(
        "The job got SIGUSR1 after {}, which schedulers send before a time limit. It exited with "
        "code 0 {} later, so it may have stopped early.",
        show_seconds(found.seconds), show_seconds(*found.seconds_to_success));
  } else {
    out.say("The job was stopped by {} after {}. That usually comes from {}.", signal_name(signal),
            show_seconds(found.seconds),
            signal == SIGINT || signal == SIGQUIT ? "the keyboard, such as Ctrl-C"
            : signal == SIGHUP                    ? "a closed terminal"
            : signal == SIGPIPE                   ? "a closed pipe"
                                                  : "a time limit, preemption or `kill`");
  }
  out.say_last_seen(found);
  out.advice = signal == SIGHUP ? "To outlive a terminal, run it under `nohup` or tmux."
                                : "If this was not meant, have the job save a checkpoint on that "
                                  "signal and resume from it.";
  if (found.was_handled)
    out.advice =
        "The job handled the signal. If it had not finished, resume it from what it saved.";
  out.evidence.set("signal", signal);
}

}  // namespace rv::findings
