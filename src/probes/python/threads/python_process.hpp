#pragma once

#include <map>
#include <vector>

#include "probes/python/threads/python_thread.hpp"

namespace rv::python {

// The threads of one Python process, kept up to date.
class PythonProcess {
 public:
  explicit PythonProcess(const Runtime& runtime);
  PythonProcess(const PythonProcess&) = delete;
  PythonProcess& operator=(const PythonProcess&) = delete;

  // Returns false if the deadline came before every thread was sampled. The next call continues
  // with the rest.
  bool sample(const RoundContext& context, Nanos deadline);
  // Call after each sample(), which forgets the leads.
  template <class IsLead>
  void choose_leads(IsLead is_lead) {
    for (auto& [tid, thread] : threads_) {
      if (is_lead(thread)) leads_.push_back(&thread);
    }
  }
  // Samples only the leads. Returns false if one has ended, which sample() must then deal with.
  bool sample_leads(const RoundContext& context);
  // `count` is the kernel's, which includes threads that do not run Python.
  void note_thread_count(std::size_t count) { kernel_threads_ = count; }
  void move_stacks(const StackTable& from, StackCopier& copier, StackTable& to);

  // The interpreter has not started yet, has ended, or has been replaced by another program.
  bool is_gone() const { return is_gone_; }
  bool has_too_many_threads() const { return list_.is_cut(); }
  const Layout& layout() const { return runtime_.layout; }
  // The threads, by the kernel's thread id.
  const std::map<int, PythonThread>& threads() const { return threads_; }
  const std::vector<PythonThread*>& leads() const { return leads_; }
  ThreadState state_of(const PythonThread& thread) const;

 private:
  bool sample_threads(const RoundContext& context, Nanos deadline, bool only_new);
  bool is_idle(Nanos now);
  bool needs_scan(Nanos now);
  void scan(Nanos now);

  Runtime runtime_;
  CodeCache codes_;
  ThreadList list_;
  std::map<int, PythonThread> threads_;
  std::vector<PythonThread*> leads_;
  std::size_t kernel_threads_ = 0;
  int resume_at_ = 0;
  bool is_gone_ = false;
  Nanos found_ = 0;
  Nanos scan_due_ = 0;
  Nanos check_due_ = 0;
  Nanos last_active_ = 0;
  std::optional<Nanos> cpu_time_when_idle_;
};

}  // namespace rv::python
