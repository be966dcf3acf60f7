#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/findings/finding.hpp"
#include "analysis/findings/stack_book.hpp"
#include "analysis/summary.hpp"
#include "model/format.hpp"
#include "model/quantities.hpp"

namespace rv::findings {

using StackTimes = std::map<StackId, StackTime>;

// One process of the job. Its stacks are in the case's table.
struct Process {
  const SubjectRollup& figures;
  const ProcessInfo& info;
  std::optional<Role> role;
  StackTimes main_thread;
  StackTimes all_threads;
  StackTimes while_gpu_idle;  // Of the main thread.
  StackId last_stack = kEmptyStack;
  std::optional<int> rank;

  SubjectId id() const { return figures.subject.id; }
  Nanos began() const { return figures.subject.began; }
  std::optional<Nanos> ended() const { return figures.subject.ended; }
};

// A line of the user's code, and the time spent in or below its function.
struct Place {
  StackId stack = kEmptyStack;  // The commonest whole stack there.
  Nanos time = 0;
};

// All that the rules know of one recording.
class Case : public StackBook {
 public:
  Case(const FoldedRecording& part, const Figures& figures, const std::vector<GpuSummary>& gpus);

  const Recording& recording;
  const Outline& outline;
  const Rollup& rollup;
  const History& history;
  const std::vector<Event>& events;
  const Figures& figures;  // Of the job, its binding cgroups and the host.
  const std::vector<GpuSummary>& gpus;
  // The stretch that was read.
  const Nanos begin;
  const Nanos end;

  double share_of_run(Nanos time) const;
  // The job's end lies within the stretch.
  bool has_job_ended() const;
  bool has_job_failed() const;
  bool is_recent(Nanos time) const;
  std::optional<std::int64_t> last_step() const;
  std::optional<std::string> variable(const std::string& name) const;

  const std::map<SubjectId, Process>& processes() const { return processes_; }
  const Process* process(SubjectId id) const;
  const Process* root() const;
  // The processes that drive the job: its trainers, or else the busiest outside any worker pool.
  std::vector<const Process*> leaders() const;
  std::vector<const Process*> children_of(const Process& parent) const;

  // One of Activity's stacks, in this case's table.
  StackId own_stack(StackId of_activity) const { return copied_.at(of_activity); }
  // By function, longest first.
  std::vector<Place> places(const StackTimes& stacks,
                            const std::function<Nanos(StackId, const StackTime&)>& weigh) const;
  std::optional<Place> busiest_place(const StackTimes& stacks) const;

  // Has the id, the times and the host.
  Finding finding(const char* id, Severity severity, Nanos from, Nanos to) const;

 private:
  void gather_stacks();

  std::map<SubjectId, Process> processes_;
  std::map<StackId, StackId> copied_;
};

// "rank 2 (pid 71)", "loader worker (pid 80)" or "`python` (pid 70)".
std::string show(const Process& process);
std::string show_share(double share);
std::string capitalized(std::string text);
void identify(Evidence& evidence, const Process& process);
StackTime total_of(const StackTimes& stacks);
void add_to(StackTimes& sum, const StackTimes& more);

}  // namespace rv::findings
