#include "analysis/findings/wording/leaks.hpp"

namespace rv::findings {
namespace {

std::string show_end_of_memory(const MemoryLeak& found) {
  const std::string size = show_bytes(*found.limit_bytes);
  return format("{} in another {}",
                found.is_job_limit ? format("the {} limit", size)
                                   : format("all of the {}'s {}", found.gpu ? "GPU" : "host", size),
                show_seconds(*found.seconds_left));
}

void say_holders(const MemoryLeak& found, Wording& out) {
  if (found.holders.empty()) return;
  std::vector<std::string> parts;
  std::vector<Evidence> holders;
  for (const Maker& holder : found.holders) {
    parts.push_back(format("{} {}in {}", show_bytes(holder.amount),
                           parts.empty() ? "was allocated " : "", show(holder.code)));
    add_line(holders.emplace_back(), holder.code);
    holders.back().set("growth_bytes", holder.amount);
  }
  out.say("Of the memory that it gained and still holds, {}.", join(parts, ", "));
  out.evidence.set("holders", holders);
}

std::string advice_on_memory(const MemoryLeak& found) {
  if (found.new_processes > 0)
    return "Join or close each pool and worker before starting the next.";
  std::string advice;
  if (found.code) {
    advice =
        "See what keeps the results of that line: a list or a cache that is only added to, or "
        "a loss kept without `.item()` or `.detach()`.";
  } else if (found.process && found.process->role == Role::LoaderWorker) {
    advice =
        "Workers copy each page of Python objects that they touch. Keep a dataset's index in "
        "a NumPy array or a tensor rather than a list, and look for a cache in the dataset.";
  } else {
    advice =
        "Look for a list or a cache that is only added to, or losses kept without `.item()` or "
        "`.detach()`.";
  }
  if (found.needs_allocations)
    advice += " To see the lines that hold the memory, record again with `--allocations`.";
  return advice;
}

// `things` is for the message, and `key` for the evidence.
void say_count(const CountLeak& found, const char* things, const char* key, Wording& out) {
  const Growth& growth = found.growth;
  out.say("{} went from {:.0f} to {:.0f} {} in {}, {:.0f} more a minute.", show(*found.process),
          growth.from, growth.to, things, show_seconds(growth.seconds()), 60 * growth.per_second);
  add_process(out.evidence, found.process);
  out.evidence.set(key, growth.to);
  out.evidence.set("growth_per_second", growth.per_second);
  out.evidence.set("limit", found.limit);
  out.evidence.set("seconds_left", found.seconds_left);
  if (!found.pattern.empty()) out.evidence.set("pattern", found.pattern);
}

void say_outlook(const CountLeak& found, const char* setting, Wording& out) {
  if (found.has_run_out) {
    out.say("It failed at its limit of {:.0f}{}.", *found.limit, setting);
  } else if (found.limit) {
    out.say("At that rate it reaches its limit of {:.0f}{} in another {}.", *found.limit, setting,
            show_seconds(*found.seconds_left));
  }
  if (!found.memory) return;
  const MemoryLeak& memory = *found.memory;
  const bool is_sooner = memory.seconds_left && memory.seconds_left < found.seconds_left;
  out.say("The job's memory grew with them, by {} a minute{}.",
          show_bytes(60 * memory.growth.per_second),
          is_sooner ? ", and reaches " + show_end_of_memory(memory) : "");
  out.evidence.set("growth_bytes_per_second", memory.growth.per_second);
  say_holders(memory, out);
}

bool is_tensor_file(const std::string& pattern) {
  return pattern.starts_with("/dev/shm/torch_");
}

// Returns a phrase such as "sockets" for the targets of descriptors or mappings.
std::string show_targets(const std::string& pattern) {
  if (pattern.starts_with("socket:")) return "sockets";
  if (pattern.starts_with("pipe:")) return "pipes";
  if (is_tensor_file(pattern)) return "the shared memory of tensors";
  if (pattern.starts_with("/dev/zero (deleted)")) return "anonymous shared memory";
  const bool varies = pattern.find_first_of("N*") != std::string::npos;
  return format("{}`{}`", varies ? "files such as " : "", pattern);
}

void say_origin(const CountLeak& found, const char* verb, Wording& out) {
  const std::string maker = found.code ? format("{} in {}", verb, show(*found.code)) : "";
  if (!found.pattern.empty()) {
    out.say("The new ones are {}{}{}.", show_targets(found.pattern), found.code ? ", " : "", maker);
  } else if (found.code) {
    out.say("The new ones are {}.", maker);
  }
  add_stack(out.evidence, found.code);
}

constexpr const char* kAdviceOnTensors =
    "A tensor from a loader worker keeps its shared memory for as long as it is kept, so keep a "
    "`.clone()` of it instead.";

}  // namespace

void word(const MemoryLeak& found, Wording& out) {
  const Growth& growth = found.growth;
  out.say("The job's memory{} grew steadily by {} a minute, from {} to {} in {}.",
          found.gpu ? " on " + label_of(*found.gpu) : "", show_bytes(60 * growth.per_second),
          show_bytes(growth.from), show_bytes(growth.to), show_seconds(growth.seconds()));
  if (found.limit_bytes) out.say("At that rate it reaches {}.", show_end_of_memory(found));
  if (found.new_processes > 0) {
    out.say("The growth is in {} new processes that never ended{}.", found.new_processes,
            found.process ? ", started by " + show(*found.process) : "");
    out.evidence.set("new_processes", found.new_processes);
  } else if (found.process) {
    out.say("The process that grew most is {}.", show(*found.process));
  }
  out.advice = advice_on_memory(found);
  add_process(out.evidence, found.process);
  add_stack(out.evidence, found.code);
  say_holders(found, out);
  out.evidence.set("growth_bytes_per_second", growth.per_second);
  out.evidence.set("limit_bytes", found.limit_bytes);
  out.evidence.set("seconds_left", found.seconds_left);
  if (found.gpu) out.evidence.set("gpu", found.gpu->index);
}

void word(const DescriptorLeak& found, Wording& out) {
  say_count(found, "open descriptors", "descriptors", out);
  say_origin(found, is_tensor_file(found.pattern) ? "received" : "opened", out);
  say_outlook(found, "", out);
  const std::string on_files = "Close files and sockets after use, as `with` does.";
  if (is_tensor_file(found.pattern)) {
    out.advice = kAdviceOnTensors;
  } else {
    out.advice = found.pattern.empty() ? on_files + ' ' + kAdviceOnTensors : on_files;
  }
}

void word(const ThreadLeak& found, Wording& out) {
  say_count(found, "threads", "threads", out);
  std::vector<std::string> facts;
  if (!found.pattern.empty()) facts.push_back(format("are named `{}`", found.pattern));
  if (found.code) facts.push_back("are started in " + show(*found.code));
  if (found.thread_code) facts.push_back("stay in " + show(*found.thread_code));
  if (!facts.empty()) out.say("The new ones {}.", join(facts, " and "));
  say_outlook(found, "", out);
  out.advice =
      "Make a client, a pool or a writer once and reuse it, or close each one so that its threads "
      "end.";
  // A library's loop, such as that of an idle pool, is not to blame.
  const bool runs_user_code = found.thread_code && found.thread_code->is_user_code;
  add_stack(out.evidence, !found.code && runs_user_code ? found.thread_code : found.code);
  if (found.thread_code) out.evidence.set("thread_function", found.thread_code->function);
}

void word(const MappingLeak& found, Wording& out) {
  say_count(found, "memory mappings", "mappings", out);
  say_origin(found, "mapped", out);
  say_outlook(found, " (`vm.max_map_count`)", out);
  out.advice =
      is_tensor_file(found.pattern)
          ? kAdviceOnTensors
          : "Close each mapped file or shared buffer after use, or keep a copy of its data "
            "instead. At the limit, allocations fail however much memory is free.";
}

}  // namespace rv::findings
