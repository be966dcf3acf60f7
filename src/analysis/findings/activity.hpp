#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "model/rollup.hpp"

namespace rv::findings {

// What each process is doing, and when the job last got anywhere.
class Activity : public RecordSink {
 public:
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;
  // For a chunk whose records are not replayed, in which the job made progress.
  void skip(const Rollup& chunk);
  // The same, for one in which it stayed as it was.
  void skip_still(const Rollup& chunk);
  void forget(SubjectId process) { last_stacks_.erase(process); }
  // Makes the table anew. `in_use` are the ids that others hold, which are renumbered too.
  void drop_old_stacks(std::vector<StackId*> in_use);

  // A step, I/O, new memory, a thread that moved on, or CPU use by a program with no stacks.
  // While a rank stays in one collective, the moves of other threads do not count.
  Nanos last_progress() const;
  // The processes whose main threads have moved on since `time`.
  std::set<SubjectId> busy_since(Nanos time) const;
  bool has_worked() const;
  // Whether the job is a notebook, a server or a prompt with nothing to do.
  bool awaits_input() const;
  bool is_suspended() const { return is_suspended_; }

  // The ids are those of table().
  const StackTable& table() const { return table_; }
  // The main thread of each living process.
  std::map<SubjectId, ThreadState> main_threads() const;
  // Of each process's main thread, before the interpreter began to shut down.
  const std::map<SubjectId, StackId>& last_stacks() const { return last_stacks_; }

 private:
  struct Process {
    int pid = 0;
    SubjectId parent = kNoSubject;
    SubjectId main_thread = kNoSubject;
    double cpu_seconds = 0;
    bool awaits_input = false;
    bool awaits_events = false;
    bool is_root = false;
    std::optional<RankSource> rank_source;
    bool is_launcher = false;  // Its heartbeats are no progress.
    Nanos last_move = 0;
  };

  struct Thread {
    SubjectId process = kNoSubject;
    bool is_main = false;
    ThreadState state;
    // Where it has been staying. A thread that polls leaves that place for moments only.
    StackId home = kEmptyStack;
    bool sleeps_at_home = false;
    double recent_outings = 0;
    std::int64_t last_outing = 0;
  };

  void sample_job(const Sample& sample);
  bool moves_on(Thread& thread) const;
  void note_move(const Thread& thread, Nanos time);
  bool is_in_program(StackId stack);
  void note_wait(const ThreadState& main, Nanos time);
  bool serves(const Thread& main) const;
  const Thread* main_thread_of(const Process& process) const;
  std::map<SubjectId, Process>::const_iterator busiest() const;

  std::map<SubjectId, Process> processes_;
  std::map<SubjectId, Thread> threads_;
  std::vector<SubjectId> away_from_home_;
  std::map<SubjectId, StackId> last_stacks_;
  StackTable table_;
  StackCopier copier_;
  std::int64_t rounds_ = 0;
  Readings job_;
  Nanos last_progress_ = 0;
  Nanos last_move_ = 0;
  std::map<SubjectId, Nanos> waiting_since_;  // Of ranks' main threads that are in a collective.
  std::unordered_map<StackId, bool> awaits_ranks_;
  std::vector<bool> in_program_{false};  // By stack.
  bool is_suspended_ = false;
};

// Whether the chunk shows progress without a look at its records.
bool shows_progress(const Rollup& chunk);
// Equal for chunks without progress in which the same processes and threads rest in the same way.
std::uint64_t posture_in(const Rollup& chunk);

}  // namespace rv::findings
