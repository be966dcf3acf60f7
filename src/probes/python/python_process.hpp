#pragma once

#include <map>

#include "probes/python/python_thread.hpp"

namespace rv::python {

// The threads of one Python process, kept up to date.
class PythonProcess {
 public:
  explicit PythonProcess(const Runtime& runtime);
  PythonProcess(const PythonProcess&) = delete;
  PythonProcess& operator=(const PythonProcess&) = delete;

  // Returns false if the clock reached the deadline first. The next call then goes on from there.
  bool sample(const Moment& moment, Nanos deadline);
  // As the kernel counts them, which includes those that do not run Python.
  void note_thread_count(std::size_t count) { kernel_threads_ = count; }
  void move_stacks(const StackTable& from, StackCopier& copier, StackTable& to);

  // The interpreter has not started yet, has ended, or has been replaced by another program.
  bool is_gone() const { return is_gone_; }
  const Layout& layout() const { return runtime_.layout; }
  // By the kernel's id.
  const std::map<int, PythonThread>& threads() const { return threads_; }
  ThreadState state_of(const PythonThread& thread) const;

 private:
  bool sample_threads(const Moment& moment, Nanos deadline, bool only_new);
  bool is_dormant(Nanos now);
  void scan(Nanos now);

  Runtime runtime_;
  CodeCache codes_;
  ThreadList list_;
  std::map<int, PythonThread> threads_;
  std::size_t kernel_threads_ = 0;
  int resume_at_ = 0;
  bool is_gone_ = false;
  Nanos found_ = 0;
  Nanos scan_due_ = 0;
  Nanos last_active_ = 0;
  std::optional<Nanos> cpu_time_when_idle_;
};

}  // namespace rv::python
