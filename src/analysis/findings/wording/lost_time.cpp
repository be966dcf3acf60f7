#include <array>

#include "analysis/findings/wording/wording.hpp"

namespace rv::findings {
namespace {

std::string show_work(TimeUse use, bool is_network = false) {
  switch (use) {
    case TimeUse::Compile: return "compiling again and again";
    case TimeUse::Data: return "getting data";
    case TimeUse::Forward: return "launching kernels too small to fill it";
    case TimeUse::RankWait: return "waiting for other ranks";
    case TimeUse::Evaluation: return "evaluating";
    case TimeUse::Checkpoint: return "saving checkpoints";
    case TimeUse::Logging: return is_network ? "logging or calling the network" : "logging";
    case TimeUse::GarbageCollection: return "in garbage collection";
    default: return "";
  }
}

std::string advice_for(TimeUse use, const CodeLocation& code, bool is_network = false) {
  switch (use) {
    case TimeUse::Compile:
      return "Each new shape or static argument compiles anew: pad the batches to a few fixed "
             "shapes. "
             "TORCH_LOGS=recompiles or JAX_LOG_COMPILES=1 prints what changed.";
    case TimeUse::Data:
      return "Load the data ahead in workers (`num_workers` in PyTorch), or make it cheaper.";
    case TimeUse::Forward:
      return "Python cannot launch work as fast as the GPU does it. Use a larger batch size, or "
             "launch less with `torch.compile` or CUDA graphs.";
    case TimeUse::RankWait:
      return "Use a backend that runs on the GPU, such as NCCL, or reduce less often.";
    case TimeUse::Evaluation: return "Evaluate less often, on fewer samples, or in larger batches.";
    case TimeUse::Checkpoint:
      return "Save checkpoints less often, or in the background as "
             "`torch.distributed.checkpoint.async_save` does.";
    case TimeUse::Logging:
      return is_network ? "Make those calls less often, in batches, or from a background thread."
                        : "Log less often, or from a background thread.";
    case TimeUse::GarbageCollection:
      return "Call `gc.freeze()` once long-lived objects are loaded, or collect less often with "
             "`gc.set_threshold`. Take any `gc.collect()` out of the step.";
    default:
      return format("Do the work in {} less often, in the background, or on the GPU.", show(code));
  }
}

// Says what the job would gain, if it spent none of `share` of its time.
std::string show_gain(double share) {
  return format("Fixing this could shorten the run by up to {}.", show_share(share));
}

void add_loss(const LostTime& found, Wording& out) {
  if (found.gpu_idle_share)
    out.say("That left a GPU idle for {} of the run.", show_share(*found.gpu_idle_share));
  out.evidence.set("share", found.share);
  out.evidence.set("gpu_idle_share", found.gpu_idle_share);
  if (found.code && !found.is<GilContention>())
    out.evidence.set("activity", std::string(name_of(found.use)));
}

// Returns "30% saving checkpoints in `save` (train.py:9); 5% in ...", and adds them as evidence.
std::string list_costs(const std::vector<Cost>& costs, const char* link, Wording& out) {
  std::vector<std::string> parts;
  std::vector<Evidence> all;
  for (const Cost& cost : costs) {
    const std::string work =
        cost.awaits_workers ? "waiting for data" : show_work(cost.use, cost.is_network);
    parts.push_back(format("{} {} {}{}in {}", show_share(cost.share), link, work,
                           work.empty() ? "" : ", ", show(cost.code)));
    // One line that starts a framework does everything, so it alone says little.
    if (cost.use >= TimeUse::Evaluation && cost.use <= TimeUse::Logging && !cost.call.empty())
      parts.back() += format(", through `{}`", cost.call);
    Evidence& evidence = all.emplace_back();
    evidence.set("share", cost.share);
    evidence.set("activity", std::string(name_of(cost.use)));
    add_line(evidence, cost.code);
    if (!cost.workers) continue;
    parts.back() += ", while the workers ran " + show(*cost.workers);
    Evidence line;
    add_line(line, cost.workers);
    evidence.set("workers", std::vector{line});
  }
  add_line(out.evidence, costs.front().code);
  out.evidence.set("causes", all);
  return join(parts, "; ");
}

std::string advice_on(const Straggler& found) {
  switch (found.cause) {
    case Straggler::Cause::MayHaveHung:
      return "It was still there when the job ended, so it may have hung. If that work only takes "
             "long, do it in the background or raise the process group's `timeout`.";
    case Straggler::Cause::SlowInput:
      return "Its input is slower than the others': look at its share of the data, its loader "
             "workers and its host's storage.";
    case Straggler::Cause::WorkOfItsOwn:
      return "Only this rank does that work. Do it less often, in the background, or on every "
             "rank.";
    case Straggler::Cause::SlowGpu:
      return "That GPU is slower, or is given more work. Balance the batches; if they are even, "
             "move to another node and tell the administrators.";
    case Straggler::Cause::Turns:
      return found.use == TimeUse::GarbageCollection
                 ? "Call `gc.disable()`, and `gc.collect()` on all ranks in the same step."
                 : "Do that work ahead of time in the background, or on all ranks in the same "
                   "step.";
    default:
      return "The others do the same work faster. Balance the batches, and look at what else runs "
             "on its host and which CPUs it was given.";
  }
}

std::string advice_on(const InputBound& found, const std::string& code) {
  switch (found.cause) {
    case InputBound::Cause::SlowStorage:
      return "Copy the data to a local disk or pack it into fewer, larger files. More workers "
             "would "
             "overlap the waits.";
    case InputBound::Cause::SlowWorkers:
      return format(
          "Every CPU is in use, so more workers will not help. Make {} cheaper, do it once "
          "beforehand, or ask for more CPUs.",
          code);
    case InputBound::Cause::WorkersRestarted:
      return "Keep the workers from one epoch to the next: pass `persistent_workers=True`, and "
             "make the DataLoader once.";
    case InputBound::Cause::WorkersPinned:
      return "Give the workers a wider CPU affinity. Look for `os.sched_setaffinity` in "
             "`worker_init_fn`, and for OMP_PROC_BIND or KMP_AFFINITY.";
    default: break;
  }
  if (found.cpu_wait_share) {
    return format(
        "Loading waited for a CPU {} of the time. Get more CPUs, and try {} workers, or make {} "
        "cheaper.",
        show_share(*found.cpu_wait_share), *found.suggested_workers, code);
  }
  if (found.workers == 0 && !found.uses_loader)
    return format(
        "Load the data ahead in background workers, as a DataLoader with `num_workers` does. Or "
        "make {} cheaper.",
        code);
  return format("Load more batches at once, with more workers: try {}{}. Or make {} cheaper.",
                *found.suggested_workers, found.uses_loader ? " (`num_workers` in PyTorch)" : "",
                code);
}

void say_lateness(const Straggler& found, Wording& out) {
  if (found.cause == Straggler::Cause::Turns) {
    out.say("The ranks take turns being late, which costs {} of the run. No one rank is to blame.",
            show_share(*found.share));
    out.say("Each rank spends {} of its time {}in {}, at other moments than the rest.",
            show_share(found.own_share),
            found.use == TimeUse::Other ? "" : show_work(found.use) + ", ", show(*found.code));
    return;
  }
  out.say("The other {} for {} for {} of the run.", found.ranks == 2 ? "rank waits" : "ranks wait",
          out.show_rank(*found.process, found.host), show_share(*found.share));
  if (found.cause != Straggler::Cause::SlowGpu) {
    const std::string work = is_training(found.use) ? "" : show_work(found.use);
    out.say("It spends {} of its time {}{}in {}, where the others spend {}.",
            show_share(found.own_share), work, work.empty() ? "" : ", ", show(*found.code),
            show_share(found.usual_share));
  } else if (found.is_by_clock) {
    out.say("Its {} is slow: it runs at {}, and the others at {}.", label_of(*found.gpu),
            show_quantity(found.own_share, Unit::Hertz),
            show_quantity(found.usual_share, Unit::Hertz));
  } else {
    out.say("Its {} is slow: its SMs are active {} of the time, and the others' only {}.",
            label_of(*found.gpu), show_share(found.own_share), show_share(found.usual_share));
  }
}

}  // namespace

void word(const Straggler& found, Wording& out) {
  constexpr std::array kCauses{"may-have-hung",     "slow-input", "work-of-its-own",
                               "slow-at-same-work", "slow-gpu",   "turns"};
  out.names_host = true;
  say_lateness(found, out);
  if (const auto& period = found.period) {
    out.say("It pauses there every {}{}.",
            period->steps ? format("{} steps, or ", *period->steps) : "",
            show_seconds(period->seconds));
    out.evidence.set("period_seconds", period->seconds);
    out.evidence.set("period_steps", period->steps);
  }
  if (found.wait) out.say("The others wait in {}.", show(*found.wait));
  if (!found.also_late.empty()) {
    out.say("{} {} late too.", show_ranks(found.also_late),
            found.also_late.size() == 1 ? "is" : "are");
    out.evidence.set("other_late_ranks", show_numbers(found.also_late));
  }
  out.advice = advice_on(found);
  add_process(out.evidence, found.process);
  add_loss(found, out);
  if (found.gpu) out.evidence.set("gpu", found.gpu->index);
  out.evidence.set("cause", std::string(kCauses.at(static_cast<std::size_t>(found.cause))));
  out.evidence.set("lost_seconds", found.lost_seconds);
  add_stack(out.evidence, found.code);
}

void word(const InputBound& found, Wording& out) {
  constexpr std::array kCauses{"too-few-workers", "slow-storage", "slow-workers",
                               "workers-restarted", "workers-pinned"};
  out.say("The job spent {} of the run {}.", show_share(*found.share),
          found.wait ? "waiting for data, in " + show(*found.wait) : "loading data");
  if (found.cause == InputBound::Cause::WorkersRestarted) {
    out.say(
        "Its workers were started anew in each epoch, and waiting for their first batches took {} "
        "of the run.",
        show_share(found.restart_share));
  }
  if (found.code_share) {
    const char* kind = found.uses_threads ? "thread" : "worker";
    out.say("{} spent {} of the loading time in {}.",
            found.workers == 0   ? "It has no workers, and"
            : found.workers == 1 ? format("Its one {}", kind)
                                 : format("Its {} {}s", found.workers, kind),
            show_share(*found.code_share), show(*found.code));
  }
  if (found.cause == InputBound::Cause::SlowStorage)
    out.say("Loading waited for storage or the network {} of the time.",
            show_share(found.storage_share));
  if (found.cause == InputBound::Cause::WorkersPinned)
    out.say("They are pinned to {:g} of the job's {:g} CPUs.", found.worker_cpus, found.job_cpus);
  out.advice = advice_on(found, found.code_share ? show(*found.code) : "the loading") + " " +
               show_gain(*found.share);
  add_process(out.evidence, found.process);
  add_loss(found, out);
  add_line(out.evidence, found.code);
  out.evidence.set("share_of_training", found.share_of_work);
  out.evidence.set("suggested_workers", found.suggested_workers);
  out.evidence.set("cause", std::string(kCauses.at(static_cast<std::size_t>(found.cause))));
  out.evidence.set("workers", found.workers);
}

void word(const GpuIdle& found, Wording& out) {
  out.say("{} was idle for {} of the run{}.", label_of(*found.gpu), show_share(*found.share),
          found.causes.empty() ? "" : ": " + list_costs(found.causes, "while the job was", out));
  if (found.gpus > 1)
    out.say("{} more GPU{} idle for much of it.", found.gpus - 1,
            found.gpus == 2 ? " was" : "s were");
  if (found.may_be_other_job)
    out.say("The driver does not show whose work it ran, so some may be another job's.");
  out.evidence.set("gpu", found.gpu->index);
  add_loss(found, out);
  if (!found.causes.empty()) {
    const Cost& worst = found.causes.front();
    out.advice = advice_for(worst.use, worst.code, worst.is_network) + " " + show_gain(worst.share);
  } else if (found.has_stacks && !found.awaits_gpu) {
    out.advice = "No one function explains it. `runvitals report` shows what ran at those moments.";
  } else if (found.has_stacks) {
    out.advice =
        "The job was mostly waiting for the GPU, so look for what utilization does not count: "
        "copies to and from it "
        "(`pin_memory` and `non_blocking` help), or a wait after each small kernel.";
  } else {
    out.advice =
        "With no Python stacks from that time, the cause is not known. `runvitals report` shows "
        "CPU "
        "and I/O at those moments.";
  }
}

void word(const Overhead& found, Wording& out) {
  const Cost& worst = found.causes.front();
  out.say("The job spent {}.", list_costs(found.causes, "of the run", out));
  out.advice = advice_for(worst.use, worst.code, worst.is_network) + " " + show_gain(worst.share);
  add_process(out.evidence, found.process);
  add_loss(found, out);
}

void word(const GilContention& found, Wording& out) {
  if (found.wait) {
    out.say("The main thread spent {} of the run waiting for the GIL, mostly in {}.",
            show_share(*found.share), show(*found.wait));
    out.say("Another thread held it, in {}.", show(*found.code));
  } else {
    out.say(
        "The job's threads take turns at the GIL, so they share one core. On average {:.1f} "
        "threads were waiting for it.",
        found.waiting_threads);
    out.say("They held it in {}.", show(*found.code));
  }
  out.advice =
      format("Run {} in other processes, not in threads, or use a library that releases the GIL.{}",
             show(*found.code), found.wait ? " " + show_gain(*found.share) : "");
  add_process(out.evidence, found.process);
  add_loss(found, out);
  add_stack(out.evidence, found.code);
}

void word(const Slowdown& found, Wording& out) {
  if (const auto& seconds = found.step_seconds) {
    out.say("Steps got {:.1f} times slower: from {} at the start of training to {} by the end.",
            found.factor, show_seconds(seconds->first), show_seconds(seconds->second));
    out.evidence.set("first_step_seconds", seconds->first);
    out.evidence.set("last_step_seconds", seconds->second);
  } else {
    out.say("The job's loop probably got about {:.1f} times slower from its start to its end.",
            found.factor);
    out.evidence.set("probable", true);
  }
  const bool is_collection = found.use == TimeUse::GarbageCollection;
  out.say("{}{} grew from {} to {} of a step.", is_collection ? "Garbage collection in " : "",
          show(*found.code), show_share(found.share_before), show_share(found.share_after));
  out.advice =
      is_collection
          ? "More and more objects are kept alive. Keep fewer, or call `gc.freeze()` now and then."
          : "Look there for something that grows with each step, such as a list, a table or a "
            "graph that is copied or searched whole.";
  add_process(out.evidence, found.process);
  add_loss(found, out);
  out.evidence.set("factor", found.factor);
  add_stack(out.evidence, found.code);
}

}  // namespace rv::findings
