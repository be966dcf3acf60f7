#include "probes/python/stack_probe.hpp"

#include <algorithm>
#include <map>

#include "model/format.hpp"
#include "model/secrets.hpp"
#include "os/clock.hpp"
#include "probes/python/prompt_wake.hpp"
#include "probes/python/round_schedule.hpp"
#include "probes/python/threads/python_process.hpp"

namespace rv {
namespace {

using python::PythonProcess;
using python::PythonThread;
using python::RoundKind;

// The recorder has other work, so what does not fit in this time waits for the next call.
constexpr Nanos kLongestCall = 20 * kMillisecond;

// A program may load libpython at any time, so the search is repeated, less and less often.
constexpr Nanos kLongestSearchInterval = 30 * kSecond;

// The first tick comes before Python has started, and the second may be much later. So during
// start-up, searches also run between ticks.
constexpr Nanos kStartUp = 2 * kSecond;
constexpr Nanos kStartUpSearchInterval = 150 * kMillisecond;

constexpr std::size_t kMostStacks = 50'000;
constexpr std::size_t kMostFunctions = 10'000;

// What the sink has been told of a thread.
struct ReportedThread {
  std::string name;
  Subject subject;
  std::optional<ThreadState> state;
};

// Where a thread stays. One that polls is seen elsewhere in only a few rounds.
struct RestingPlace {
  StackId stack = kEmptyStack;
  double rounds_away = 0;
  std::optional<Nanos> since;

  void update(StackId seen, Nanos now) {
    rounds_away = 0.95 * rounds_away + (seen == stack ? 0 : 1);
    if (rounds_away > 2.5 || !since) *this = {seen, 0, now};
  }
};

struct FollowedProcess {
  int pid = 0;
  unsigned execs = 0;
  std::uint64_t seen_in_tick = 0;
  Nanos cpu_time = 0;
  Nanos searching_since = 0;
  Nanos search_due = 0;
  std::optional<Nanos> cpu_time_at_search;
  std::unique_ptr<PythonProcess> python;
  std::map<int, ReportedThread> reported;
  RestingPlace main_thread;
};

void end_thread(ReportedThread& thread, Nanos now, RecordSink& sink) {
  thread.subject.ended = now;
  sink.describe(thread.subject);
}

void drop_interpreter(FollowedProcess& process, Nanos now, RecordSink& sink) {
  // Search again at once only if the interpreter had threads. Otherwise the searches keep slowing
  // down.
  if (!process.reported.empty()) {
    process.searching_since = now;
    process.search_due = now;
  }
  for (auto& [tid, thread] : process.reported) end_thread(thread, now, sink);
  process.reported.clear();
  process.python.reset();
  process.main_thread = {};
  process.cpu_time_at_search.reset();
}

}  // namespace

class StackProbe::Sampler {
 public:
  Sampler(StackOptions options, SubjectIds& ids)
      : ids_(ids), options_(std::move(options)), schedule_(options_.rate_hz, monotonic_now()) {}

  Nanos next_due() const { return std::min(due_, start_up_search_due_); }

  std::optional<Nanos> last_move(SubjectId process) const {
    const auto found = followed_.find(process);
    return found == followed_.end() ? std::nullopt : found->second.main_thread.since;
  }

  void follow(Nanos now, std::span<const JobProcess> processes, RecordSink& sink) {
    if (++tick_ == 1) first_tick_ = now;
    const Nanos deadline = monotonic_now() + kLongestCall;
    Nanos cpu_time_used = 0;
    for (const JobProcess& living : processes) {
      FollowedProcess& process = followed_[living.subject];
      if (process.seen_in_tick == 0 || process.execs != living.execs) {
        drop_interpreter(process, now, sink);
        process = {.pid = living.pid, .execs = living.execs, .searching_since = now};
      }
      process.seen_in_tick = tick_;
      cpu_time_used += living.cpu_time - std::exchange(process.cpu_time, living.cpu_time);
      if (!process.python && now >= process.search_due &&
          process.cpu_time_at_search != living.cpu_time && monotonic_now() < deadline) {
        process.cpu_time_at_search = living.cpu_time;
        search(process, now, sink);
      }
      if (process.python) process.python->note_thread_count(living.threads);
    }
    for (auto& [subject, process] : followed_) {
      if (process.seen_in_tick != tick_) drop_interpreter(process, now, sink);
    }
    std::erase_if(followed_, [&](const auto& entry) { return entry.second.seen_in_tick != tick_; });
    schedule_.note_process_count(followed_.size());
    schedule(now);
    const Nanos previous_tick = std::exchange(last_tick_, now);
    if (due_ != kForever && cpu_time_used > kCoresOfSleepingJob * (now - previous_tick)) {
      note_work(now, previous_tick, sink);
    }
  }

  void sample(Nanos now, RecordSink& sink) {
    if (now >= start_up_search_due_) {
      for (auto& [subject, process] : followed_) {
        if (!process.python && now >= process.search_due) search(process, now, sink);
      }
      schedule(now);
    }
    if (now < due_) return;
    const bool is_timed = schedule_.wants_cost(kind_);
    const Nanos cpu_before = is_timed ? thread_cpu_time() : 0;
    changed_.clear();
    if (kind_ == RoundKind::AllThreads) {
      sample_all_threads(now, sink);
    } else {
      sample_leads(now, sink);
    }
    send_round(now, sink);

    if (is_timed) {
      schedule_.add_cost(kind_, thread_cpu_time() - cpu_before);
      if (schedule_.is_held_back(age_at(now))) tell_of_budget(now, sink);
    }
    plan_round(now, due_);
  }

 private:
  Nanos age_at(Nanos now) const { return now - *first_found_; }

  void sample_all_threads(Nanos now, RecordSink& sink) {
    if (table_.stack_count() > stack_limit_ || table_.function_count() > function_limit_) {
      replace_table();
    }
    const python::RoundContext context{now, now - std::exchange(last_full_round_, now), table_};
    visit_in_time(resume_all_at_, [&](SubjectId subject, FollowedProcess& process, Nanos deadline) {
      return sample_process(subject, process, context, deadline, sink);
    });
    schedule_.note_whether_all_lead(std::ranges::all_of(followed_, [](const auto& entry) {
      const PythonProcess* python = entry.second.python.get();
      return python == nullptr || python->leads().size() == python->threads().size();
    }));
  }

  void sample_leads(Nanos now, RecordSink& sink) {
    const python::RoundContext context{now, now - last_full_round_, table_};
    const auto visit = [&](SubjectId subject, FollowedProcess& process, Nanos deadline) {
      PythonProcess& python = *process.python;
      if (python.threads().empty() || !python.sample_leads(context)) {
        return sample_process(subject, process, context, deadline, sink);
      }
      for (const PythonThread* lead : python.leads()) report(subject, process, *lead, now, sink);
      return true;
    };
    visit_in_time(resume_leads_at_, visit);
  }

  // Returns false if the deadline came first.
  bool sample_process(SubjectId subject, FollowedProcess& process,
                      const python::RoundContext& context, Nanos deadline, RecordSink& sink) {
    const bool is_finished = process.python->sample(context, deadline);
    if (process.python->is_gone()) {
      drop_interpreter(process, context.now, sink);
      return true;
    }
    if (!schedule_.has_fixed_rate()) {
      // A worker that lives only briefly would otherwise lose much of its time.
      constexpr Nanos kYoungWorker = kSecond;
      const bool is_worker =
          options_.is_worker(subject) && context.now - process.searching_since > kYoungWorker;
      process.python->choose_leads([&](const PythonThread& thread) {
        return (!is_worker && (thread.tid() == process.pid || thread.works_often())) ||
               options_.marks_phases(thread.tid());
      });
    }
    report(subject, process, context.now, sink);
    return is_finished;
  }

  // Visits the Python processes until the time is up or `visit` returns false. The next call goes
  // on from there.
  template <class Visit>
  void visit_in_time(SubjectId& resume_at, Visit visit) {
    const Nanos deadline = monotonic_now() + kLongestCall;
    for (auto next = followed_.lower_bound(std::exchange(resume_at, kNoSubject));
         next != followed_.end() && resume_at == kNoSubject; ++next) {
      auto& [subject, process] = *next;
      if (!process.python) continue;
      if (monotonic_now() > deadline || !visit(subject, process, deadline)) resume_at = subject;
    }
  }

  void send_round(Nanos now, RecordSink& sink) {
    const Nanos span = now - std::exchange(last_round_, now);
    sink.stacks({.time = now, .span = span, .table = &table_, .changed = changed_});
  }

  void plan_round(Nanos now, Nanos last_due) {
    const auto [interval, kind] = schedule_.next_round(age_at(now));
    // Counting from the last deadline keeps the rate, but rounds that were missed are not made up.
    const Nanos from = now - last_due < interval ? std::min(last_due, now) : now;
    due_ = has_python() ? from + interval : kForever;
    kind_ = kind;
  }

  // Brings the rate back as soon as a sleeping job uses a CPU.
  void note_work(Nanos now, Nanos previous_tick, RecordSink& sink) {
    const bool was_resting = schedule_.is_resting(age_at(now));
    schedule_.note_activity(age_at(now));
    if (!was_resting || last_round_ >= previous_tick) return;
    // The time since the last round was mostly sleep, and must not go to the work that follows.
    changed_.clear();
    send_round(now, sink);
    plan_round(now, now);
  }

  bool has_python() const {
    return std::ranges::any_of(followed_,
                               [](const auto& entry) { return entry.second.python != nullptr; });
  }

  void tell_of_budget(Nanos now, RecordSink& sink) {
    if (std::exchange(has_told_of_budget_, true)) return;
    sink.notice(now,
                schedule_.has_fixed_rate()
                    ? "Python stacks were sampled at under half of the rate asked for, which would "
                      "take more than a quarter of a core."
                    : "To stay within its CPU budget, the recorder sampled Python stacks less than "
                      "twice a second for some or all of the run. Set --stack-rate for more.");
  }

  void schedule(Nanos now) {
    const bool is_starting_up = now - first_tick_ < kStartUp && !followed_.empty();
    start_up_search_due_ = is_starting_up ? now + kStartUpSearchInterval : kForever;
    if (!has_python()) {
      due_ = kForever;
    } else if (due_ == kForever) {
      if (!first_found_) python::ask_to_wake_promptly();
      first_found_ = first_found_.value_or(now);
      last_round_ = last_full_round_ = now;
      schedule_.note_move_of_lead(age_at(now));
      plan_round(now, now);
      kind_ = RoundKind::AllThreads;
    }
  }

  void search(FollowedProcess& process, Nanos now, RecordSink& sink) {
    process.search_due =
        now + std::min((now - process.searching_since) / 2, kLongestSearchInterval);
    const auto found = python::find_runtime(process.pid);
    if (const auto* runtime = std::get_if<python::Runtime>(&found)) {
      process.python = std::make_unique<PythonProcess>(*runtime);
    } else if (const auto* problem = std::get_if<python::StackProblem>(&found)) {
      if (std::ranges::count(causes_told_, problem->cause) != 0) return;
      causes_told_.push_back(problem->cause);
      sink.notice(now, format("The stacks of a Python process are not recorded: {}. {}",
                              problem->cause, problem->remedy));
    }
  }

  void report(SubjectId subject, FollowedProcess& process, Nanos now, RecordSink& sink) {
    if (process.python->has_too_many_threads()) {
      sink.notice(
          now, format("A process had more than {} Python threads, and the oldest have no stacks.",
                      python::ThreadList::kMostThreads));
    }
    const auto& threads = process.python->threads();
    for (auto next = process.reported.begin(); next != process.reported.end();) {
      const bool lives = threads.contains(next->first);
      if (!lives) end_thread(next->second, now, sink);
      next = lives ? std::next(next) : process.reported.erase(next);
    }
    for (const auto& [tid, thread] : threads) report(subject, process, thread, now, sink);
  }

  void report(SubjectId subject, FollowedProcess& process, const PythonThread& thread, Nanos now,
              RecordSink& sink) {
    if (thread.run_state() == RunState::Unknown) return;
    ReportedThread& reported = process.reported[thread.tid()];
    const bool is_new = reported.subject.id == kNoSubject;
    if (is_new) reported.subject = {.id = ids_.next(), .began = now};
    if (is_new || reported.name != thread.name()) {
      reported.name = thread.name();
      reported.subject.info = ThreadInfo{subject, thread.tid(), hide_secrets_in(reported.name)};
      sink.describe(reported.subject);
    }
    ThreadState state = process.python->state_of(thread);
    state.thread = reported.subject.id;
    if (thread.tid() == process.pid) process.main_thread.update(thread.place(), now);
    const std::optional<ThreadState> before = std::exchange(reported.state, state);
    // A thread may compute for long on one line.
    if (before && before->run_state == RunState::Running && state.run_state == RunState::Running) {
      schedule_.note_activity(age_at(now));
    }
    if (state == before) return;
    changed_.push_back(state);
    if (before && before->stack == state.stack) return;
    schedule_.note_activity(age_at(now));
    if (std::ranges::count(process.python->leads(), &thread) != 0) {
      schedule_.note_move_of_lead(age_at(now));
    }
  }

  // Keeps only the stacks that threads are in now, and reports every thread again.
  void replace_table() {
    StackTable fresh;
    StackCopier copier;
    for (auto& [subject, process] : followed_) {
      if (process.python) process.python->move_stacks(table_, copier, fresh);
      for (auto& [tid, thread] : process.reported) thread.state.reset();
    }
    table_ = std::move(fresh);
    stack_limit_ = table_.stack_count() + kMostStacks;
    function_limit_ = table_.function_count() + kMostFunctions;
  }

  SubjectIds& ids_;
  StackOptions options_;
  python::RoundSchedule schedule_;
  std::map<SubjectId, FollowedProcess> followed_;
  std::vector<std::string> causes_told_;
  bool has_told_of_budget_ = false;
  std::uint64_t tick_ = 0;
  Nanos first_tick_ = 0;
  Nanos last_tick_ = 0;
  Nanos start_up_search_due_ = kForever;

  StackTable table_;
  std::size_t stack_limit_ = kMostStacks;
  std::size_t function_limit_ = kMostFunctions;
  std::vector<ThreadState> changed_;
  SubjectId resume_all_at_ = kNoSubject;
  SubjectId resume_leads_at_ = kNoSubject;
  std::optional<Nanos> first_found_;
  Nanos last_round_ = 0;
  Nanos last_full_round_ = 0;
  Nanos due_ = kForever;
  RoundKind kind_ = RoundKind::AllThreads;
};

StackProbe::StackProbe(StackOptions options, SubjectIds& ids)
    : sampler_(std::make_unique<Sampler>(std::move(options), ids)) {}

StackProbe::~StackProbe() = default;

void StackProbe::follow(Nanos now, std::span<const JobProcess> processes, RecordSink& sink) {
  sampler_->follow(now, processes, sink);
}

Nanos StackProbe::next_due() const {
  return sampler_->next_due();
}

std::optional<Nanos> StackProbe::last_move(SubjectId process) const {
  return sampler_->last_move(process);
}

void StackProbe::sample(Nanos now, RecordSink& sink) {
  sampler_->sample(now, sink);
}

}  // namespace rv
