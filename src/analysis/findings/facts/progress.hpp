#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "analysis/findings/facts/call_times.hpp"
#include "analysis/findings/facts/job_snapshot.hpp"
#include "model/rollup.hpp"

namespace rv::findings {

// Tracks what each process is doing, and when the job last made progress.
class ProgressTracker : public RecordSink {
 public:
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;
  void event(const Event& event) override;
  // One of these takes the place of a chunk's records, if they are not replayed.
  void skip_busy_chunk(const Rollup& chunk);
  void skip_idle_chunk(const Rollup& chunk);
  void forget(SubjectId process) {
    last_stacks_.erase(process);
    left_program_.erase(process);
  }
  // Rebuilds the table. `in_use` are the ids that others hold, which are renumbered too.
  void drop_old_stacks(std::vector<StackId*> in_use);

  // Progress is a step, I/O, new memory, a thread that moves on, or CPU use by a program with no
  // stacks. While a rank stays in one collective, the moves of other threads do not count. Nor does
  // anything that the last looks at the job's waits showed to be only a heartbeat.
  Nanos last_progress() const;
  // Returns the processes whose main threads have moved on since `time`.
  std::set<SubjectId> busy_since(Nanos time) const;
  bool has_worked() const;
  // Returns whether the job is a notebook, a server or a prompt with nothing to do.
  bool awaits_input() const;
  bool is_suspended() const { return is_suspended_; }

  // The stacks below are in this table.
  const StackTable& table() const { return table_; }
  JobSnapshot snapshot() const;
  // Returns the ranks whose main threads have stayed in place since before `time`, and since when.
  std::vector<std::pair<SubjectId, Nanos>> ranks_still_since(Nanos time) const;
  // Returns each main thread's last stack from before its interpreter began to shut down.
  const std::map<SubjectId, StackId>& last_stacks() const { return last_stacks_; }
  // Returns when each process's interpreter began to shut down, if that was seen.
  const std::map<SubjectId, Nanos>& left_program() const { return left_program_; }

 private:
  struct Process {
    int pid = 0;
    Nanos began = 0;
    SubjectId parent = kNoSubject;
    SubjectId main_thread = kNoSubject;
    double cpu_seconds = 0;
    bool awaits_input = false;
    bool awaits_events = false;
    bool has_lost_worker = false;
    bool is_root = false;
    bool is_loader_worker = false;
    std::optional<RankSource> rank_source;
    bool is_launcher = false;  // A launcher's heartbeats are not progress.
    Nanos last_move = 0;
    Event waits;
    Event activity;
  };

  struct Thread {
    SubjectId process = kNoSubject;
    bool is_main = false;
    bool may_go_unread = false;  // Not every round reads helper threads and loader workers.
    Nanos changed = 0;           // When a round last listed it.
    int tid = 0;
    std::string name;
    Nanos began = 0;
    Nanos last_move = 0;
    ThreadState state;
    CallTimes calls;  // Only of a main thread.
    // The stack that it has been staying in. A thread that polls leaves it only for moments.
    StackId resting_stack = kEmptyStack;
    bool rests_asleep = false;
    double recent_wake_ups = 0;
    std::int64_t last_wake_up = 0;  // The number of that round of samples.
  };

  void sample_job(const Sample& sample);
  bool moves_on(Thread& thread) const;
  void note_move(Thread& thread, Nanos time);
  void finish_look(Nanos time, Nanos span);
  const WaitReport* waits_of(const Process& process) const;
  Nanos last_activity() const;
  bool is_in_program(StackId stack);
  void note_wait(const ThreadState& main, Nanos time);
  JobSnapshot snapshot_of(const std::vector<SubjectId>& ids) const;
  const Thread* main_thread_of(const Process& process) const;
  std::map<SubjectId, Process>::const_iterator busiest() const;

  std::map<SubjectId, Process> processes_;
  std::map<SubjectId, Thread> threads_;
  std::vector<SubjectId> awake_;  // The threads that left their resting stacks in the last round.
  std::map<SubjectId, StackId> last_stacks_;
  std::map<SubjectId, Nanos> left_program_;
  StackTable table_;
  StackCopier copier_;
  std::int64_t rounds_ = 0;
  Readings job_;
  Nanos began_ = 0;
  Nanos now_ = 0;
  Nanos last_progress_ = 0;  // Of the kinds that no heartbeat makes.
  Nanos last_io_ = 0;
  Nanos last_look_ = 0;
  Nanos look_expires_ = 0;
  std::optional<Nanos> only_heartbeats_since_;
  Nanos last_move_ = 0;
  int last_mover_ = 0;
  Nanos last_move_of_others_ = 0;
  std::map<SubjectId, Nanos> waiting_since_;  // Of ranks' main threads that are in a collective.
  std::unordered_map<StackId, bool> awaits_ranks_;
  std::vector<bool> in_program_{false};  // By stack.
  bool is_suspended_ = false;
};

}  // namespace rv::findings
