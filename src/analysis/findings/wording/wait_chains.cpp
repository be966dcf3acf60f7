#include <algorithm>

#include "analysis/findings/wording/wording.hpp"
#include "analysis/stacks/native_frames.hpp"

namespace rv::findings {
namespace {

using ChainLink = WaitChain::Link;

// A thread is named alone within its process, and with its process from outside.
std::string name_of(const ChainLink& link, const ChainLink& from) {
  const bool is_same_process = link.process.pid == from.process.pid;
  if (link.thread.empty()) return is_same_process ? "the main thread" : show(link.process);
  return format("thread `{}`{}", link.thread, is_same_process ? "" : " of " + show(link.process));
}

// Returns the innermost frame that is the program's or a library's own.
std::optional<NamedFrame> native_caller_of(const ThreadWait& wait) {
  for (const NamedFrame& frame : telling_frames(wait.native).called) {
    const bool is_wrapper =
        frame.function.starts_with("std::") || frame.function.starts_with("__gthread");
    if (!is_runtime_library(frame.file) && !is_wrapper && !frame.is_guess) return frame;
  }
  return std::nullopt;
}

std::string place_of_link(const ChainLink& link) {
  if (link.code) return " in " + show(*link.code);
  const auto caller = native_caller_of(link.wait);
  return caller && has_symbol(*caller) ? format(" in `{}`", caller->function) : "";
}

// `other` names the next link, and is empty if there is none. The result is empty if nothing is
// known.
std::string awaited_by(const ChainLink& link, const std::string& other) {
  using enum ThreadWait::Kind;
  const ThreadWait& wait = link.wait;
  const std::string object = format("`{}`", wait.object);
  if (wait.awaited_thread != 0 && !other.empty()) {
    if (wait.is_join) return other + " to end";
    return wait.awaited_thread == link.tid ? "a lock that it holds itself"
                                           : format("a lock that {} holds", other);
  }
  switch (wait.kind) {
    case SocketRead: return format("an answer from {}", object);
    case SocketWrite: return format("the peer at {} to read from the socket", object);
    case Connect: return "a connection to " + object;
    case File: return "the file " + object;
    case FileLock:
      if (other.empty() && wait.pids.empty()) return "a lock on " + object;
      return format("a lock on {} that {} holds", object,
                    other.empty() ? format("pid {}", wait.pids.front()) : other);
    case PipeWrite:
      return format("{} to read from a full pipe", other.empty() ? "somebody" : other);
    case Child: return (other.empty() ? "a child" : other) + " to end";
    default: break;
  }
  if (!other.empty()) return other;
  if (link.activity == Activity::AwaitingLoader) return "its data loader";
  if (link.activity == Activity::AwaitingResults) return "a result from a queue or a pool";
  if (link.activity == Activity::AwaitingChildren) return "its workers";
  if (link.activity == Activity::AwaitingQueue) return "a queue";
  if (link.activity == Activity::AwaitingThreads) return "an event or another thread";
  if (link.activity == Activity::Collective) return "other ranks";
  if (wait.kind == PipeRead) return "data from a pipe";
  if (wait.kind != Futex || link.activity) return "";
  const auto caller = native_caller_of(wait);
  return caller ? format("a lock or a condition in `{}`", base_name(caller->file))
                : "a lock or a condition";
}

void say_dead(const WaitChain::Dead& dead, Wording& out) {
  const bool is_thread = dead.error && dead.error->fate == ErrorReport::Fate::EndedThread;
  const std::string who = !is_thread                   ? show(dead.process)
                          : dead.error->thread.empty() ? "one of its threads"
                                                       : format("thread `{}`", dead.error->thread);
  if (dead.is_exiting)
    return out.say("{} had raised {}, and could not exit.", who, show(*dead.error));
  if (dead.error && !dead.error->type.empty())
    return out.say("{} had died of {}.", who, show(*dead.error));
  const Exit& exit = dead.exit;
  out.say("Its child {} had {}{}.", who,
          exit.signal ? "died of " + signal_name(*exit.signal)
          : exit.code ? format("exited with code {}", *exit.code)
                      : "exited",
          dead.error && dead.error->code ? " in " + show(*dead.error->code)
          : dead.last_seen               ? ", and was last sampled in " + show(*dead.last_seen)
                                         : "");
  out.evidence.set("dead_pid", dead.process.pid);
  out.evidence.set("signal", exit.signal);
}

void say_tasks(const std::vector<WaitChain::Tasks>& tasks, Wording& out) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> parts;
  for (const auto& [count, code] : tasks) {
    if (parts.size() == kMostNamed) break;
    const SourceLine& call = code.stack.back();
    const std::string verb = call.is_user_code ? "waited" : format("awaited `{}`", call.function);
    parts.push_back(format("{} task{} {} in {}", count, plural(count), verb, show(code)));
  }
  out.say("Its `asyncio` loop had nothing to run: {}.", join(parts, "; "));
}

std::string advice_on_end(const WaitChain& chain, Wording& out) {
  using enum ThreadWait::Kind;
  const ChainLink& last = chain.links.back();
  if (chain.dead) {
    say_dead(*chain.dead, out);
    if (chain.dead->is_exiting)
      return "Fix that error, and stop threads and children in a `finally` block.";
    const bool lacks_error = !chain.dead->error && chain.dead->exit.code > 0;
    return format(
        "Fix what ended it{}. Wait with a timeout, and check that the other side is alive.",
        lacks_error ? " (`runvitals record --hooks` shows its error)" : "");
  }
  if (chain.loops_to && std::ranges::any_of(chain.links, [](const ChainLink& one) {
        return one.wait.kind == PipeWrite;
      })) {
    out.say("That is a deadlock: nobody reads the pipe.");
    return "Read a child's output or queue before you wait for it to end, as `communicate()` does.";
  }
  if (chain.loops_to) {
    out.say("That is a deadlock.");
    return last.wait.awaited_thread == last.tid
               ? "Release the lock first, or use an `RLock`."
               : "Take locks in the same order everywhere, and hold none while you wait for "
                 "another thread or process.";
  }
  if (!chain.tasks.empty()) {
    say_tasks(chain.tasks, out);
    return "Start with the first of those tasks. Look for a lock that is taken twice or not "
           "released after an error, and for a wait with no timeout.";
  }
  if (chain.after_fork != WaitChain::AfterFork::Nothing) {
    out.add_sentence(
        chain.after_fork == WaitChain::AfterFork::OpenMp
            ? "It was forked after its parent had used OpenMP, whose threads do not survive a fork."
            : "It was forked and has no other thread, so a lock that was held at the fork is never "
              "released.");
    return "Start workers with `spawn` or `forkserver`, and not with `fork`.";
  }
  if (last.wait.kind == SocketRead || last.wait.kind == SocketWrite || last.wait.kind == Connect)
    return "Look at that peer, and give the call a timeout.";
  return "";
}

}  // namespace

const char* show_condition(ThreadCondition condition) {
  constexpr std::array kWords{"asleep", "using a CPU", "waiting for storage",
                              "stopped by a signal"};
  return kWords.at(static_cast<std::size_t>(condition));
}

void add_native_stack(Evidence& evidence, const WaitChain& chain) {
  std::vector<Evidence> native;
  const ChainLink& link = chain.loops_to ? chain.blamed() : chain.links.back();
  CallStack frames = telling_frames(link.wait.native).called;
  std::ranges::reverse(frames);
  for (const NamedFrame& frame : frames) {
    Evidence& one = native.emplace_back();
    one.set("function", frame.function);
    one.set("file", frame.file);
    one.set("guess", frame.is_guess);
  }
  if (!native.empty()) evidence.set("native_stack", native);
}

std::string say_wait_chain(const WaitChain& chain, const std::string& first, Wording& out) {
  const std::vector<ChainLink>& links = chain.links;
  std::string name = first;
  for (std::size_t index = 0; index < links.size(); ++index) {
    const ChainLink& link = links[index];
    const auto next = index + 1 < links.size() ? std::optional(index + 1) : chain.loops_to;
    const std::string other = next ? name_of(links[*next], link) : "";
    const bool is_event_loop =
        !next && !chain.tasks.empty() &&
        (link.wait.object.empty() || link.wait.kind == ThreadWait::Kind::Input);
    const bool is_stopped = link.condition == ThreadCondition::Stopped;
    const std::string awaited = is_stopped ? ""
                                : is_event_loop
                                    ? "its tasks"
                                    : awaited_by(link, link.is_next_a_guess ? "" : other);
    const std::string place = place_of_link(link);
    if (!awaited.empty()) {
      out.say("{} was waiting{} for {}.", name, place, awaited);
    } else if (link.condition) {
      out.say("{} was {}{}.", name, show_condition(*link.condition), place);
    }
    if (&link == &chain.blamed() && !awaited.empty()) {
      std::string plain = awaited;
      std::erase(plain, '`');
      out.evidence.set("waits_for", plain);
    }
    name = link.is_next_a_guess ? "meanwhile " + other : other;
  }
  if (!chain.heartbeat.empty())
    out.say("Thread `{}` went on writing, but that looks like a heartbeat, not progress.",
            chain.heartbeat);
  // Beside the line of an error or a task, another thread's frames would mislead.
  if (!chain.dead && chain.tasks.empty()) add_native_stack(out.evidence, chain);
  return advice_on_end(chain, out);
}

}  // namespace rv::findings
