#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/records.hpp"
#include "probes/python/frames/stack_reader.hpp"
#include "probes/python/threads/sched_state_poller.hpp"

namespace rv::python {

// What every thread needs in one round of sampling: the time, and the table for its stack.
struct RoundContext {
  Nanos now;
  Nanos span;  // Since the last round that read every thread.
  StackTable& table;
  bool thorough = false;  // Read every thread, and trust nothing that is cached.
};

// One of the kernel's threads that runs Python, or once did.
class PythonThread {
 public:
  enum class Outcome { Unchanged, Read, LeftPython, Ended };

  PythonThread(const Runtime& runtime, CodeCache& codes, int tid, Nanos now);

  // An empty handle means that the thread no longer has a Python thread state.
  void bind(ThreadHandle handle);
  Outcome sample(const RoundContext& context, ThreadList& list);
  void move_stack(const StackTable& from, StackCopier& copier, StackTable& to);

  int tid() const { return tid_; }
  const ThreadHandle& handle() const { return handle_; }
  const std::string& name() const { return name_; }
  // Unknown until it has been sampled.
  RunState run_state() const { return poller_.state(); }
  bool works_often() const { return poller_.works_often(); }
  StackId stack() const { return stack_; }
  // The stack without its innermost frame's call.
  StackId place() const { return place_; }
  bool shortened() const { return shortened_; }

 private:
  struct InternedFrame {
    FunctionId function;
    int line;
    StackId stack;
  };

  Outcome read(const RoundContext& context, ThreadList& list, bool confirming);
  void intern(const RawStack& raw, StackTable& table);
  void add_call(const ThreadList& list, StackTable& table);
  bool awaits_gil(const ThreadList& list);
  bool may_be_waiting(const ThreadList& list) const;
  void update_name(const RawStack& raw, const RoundContext& context);
  std::optional<std::string> read_python_name(const RawStack& raw) const;

  const Runtime& runtime_;
  CodeCache& codes_;
  int tid_;
  Nanos found_;
  Nanos last_sampled_ = 0;
  SchedStatePoller poller_;
  ProcFile system_call_;
  ThreadHandle handle_;
  std::unique_ptr<StackReader> reader_;

  std::vector<InternedFrame> interned_;
  StackId stack_ = kEmptyStack;
  StackId place_ = kEmptyStack;
  std::string call_in_code_;  // What the innermost frame's instruction calls.
  std::string last_call_;
  CallId last_call_id_ = kNoCall;
  bool awaits_gil_ = false;
  bool shortened_ = false;
  bool needs_read_ = true;
  Nanos confirm_at_ = kForever;
  std::string name_;
  bool has_python_name_ = false;
  Nanos name_due_ = 0;
};

}  // namespace rv::python
