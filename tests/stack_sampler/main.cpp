// Usage: stack_sampler PID RATE|default ROUNDS
//        stack_sampler PID once
// Runs the stack probe alone and prints everything that it reported, as tab-separated lines.

#include <cstdio>
#include <map>
#include <string>

#include "model/format.hpp"
#include "model/profile.hpp"
#include "os/clock.hpp"
#include "probes/python/stack_dump.hpp"
#include "probes/python/stack_probe.hpp"

namespace {

using namespace rv;

void print_stack(int tid, const std::string& name, const StackTable& table,
                 const ThreadState& state, Profile::Weight weight) {
  std::string line =
      format("stack\t{}\t{}\t{}\t{:d}\t{:d}\t{}\t{}", tid, name, static_cast<int>(state.run_state),
             state.holds_gil, state.shortened, to_seconds(weight.time), weight.samples);
  for (const Frame& frame : table.frames(state.stack)) {
    const Function& function = table.function(frame.function);
    line += format("\t{}|{}|{}", function.name, function.file, frame.line);
  }
  std::puts(line.c_str());
}

struct Collector : RecordSink {
  Profile profile;
  std::map<SubjectId, ThreadInfo> threads;
  std::size_t largest_table = 0;

  void describe(const Subject& subject) override {
    threads[subject.id] = *subject.as<ThreadInfo>();
    if (subject.ended) profile.end_thread(subject.id);
  }
  void stacks(const StackRound& round) override {
    profile.add(round);
    largest_table = std::max(largest_table, round.table->stack_count());
  }
  void event(const Event& event) override { std::printf("notice\t%s\n", event.text.c_str()); }
};

void print_once(int pid) {
  const StackDump dump = dump_stacks(pid);
  if (!dump.problem.empty()) std::printf("notice\t%s\n", dump.problem.c_str());
  for (const StackDump::Thread& thread : dump.threads) {
    print_stack(thread.tid, thread.name, dump.table, thread.state, {.time = 1'000, .samples = 1});
  }
}

void print_profile(int pid, StackOptions options, int rounds) {
  constexpr Nanos kTick = 100 * kMillisecond;
  SubjectIds ids;
  const SubjectId process = ids.next();
  StackProbe probe(options, ids);
  Collector collector;
  Nanos next_tick = monotonic_now();
  for (int idle_ticks = 0; collector.profile.rounds().samples < rounds && idle_ticks < 5;) {
    const timespec wake = to_timespec(std::min(next_tick, probe.next_due()));
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, nullptr);
    const Nanos now = monotonic_now();
    if (now >= next_tick) {
      const JobProcess job[] = {{process, pid, process_cpu_time(pid).value_or(0)}};
      probe.follow(now, job, collector);
      next_tick = now + kTick;
      idle_ticks = probe.next_due() == kForever ? idle_ticks + 1 : 0;
    }
    if (now >= probe.next_due()) probe.sample(now, collector);
  }

  const Profile& profile = collector.profile;
  std::printf("totals\t%ld\t%f\t%f\t%zu\n", profile.rounds().samples,
              to_seconds(profile.rounds().time), to_seconds(thread_cpu_time()),
              collector.largest_table);
  for (const auto& [state, weight] : profile.entries()) {
    const ThreadInfo& thread = collector.threads.at(state.thread);
    print_stack(thread.tid, thread.name, profile.table(), state, weight);
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count == 3) {
    print_once(std::stoi(arguments[1]));
  } else if (count == 4) {
    const std::string rate = arguments[2];
    StackOptions options;
    if (rate != "default") options.rate_hz = std::stod(rate);
    print_profile(std::stoi(arguments[1]), options, std::stoi(arguments[3]));
  }
  return count == 3 || count == 4 ? 0 : 2;
}
