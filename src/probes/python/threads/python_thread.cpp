#include "probes/python/threads/python_thread.hpp"

#include <sys/syscall.h>

#include <algorithm>

#include "model/format.hpp"
#include "os/blocking_call.hpp"
#include "probes/python/interpreter/objects.hpp"

namespace rv::python {
namespace {

constexpr Nanos kSettlingTime = kSecond;
constexpr Nanos kLongestNameAge = 10 * kSecond;

// Plain Python does these all the time, but on a tensor they wait for the GPU.
bool matters_only_as_wait(std::string_view call) {
  return call == kTruthTest || call == "float" || call == "int" || call == "bool";
}

}  // namespace

PythonThread::PythonThread(const Runtime& runtime, CodeCache& codes, int tid, Nanos now)
    : runtime_(runtime),
      codes_(codes),
      tid_(tid),
      found_(now),
      poller_(format("/proc/{}/task/{}", runtime.pid, tid)),
      system_call_(format("/proc/{}/task/{}/syscall", runtime.pid, tid)) {}

void PythonThread::bind(ThreadHandle handle) {
  if (handle == handle_) return;
  handle_ = handle;
  needs_read_ = true;
  const auto make = runtime_.layout.minor <= 10 ? make_heap_frame_reader : make_chunk_frame_reader;
  reader_ = handle.state == 0 ? nullptr : make(runtime_, codes_, handle);
}

PythonThread::Outcome PythonThread::sample(const RoundContext& context, ThreadList& list) {
  using enum SchedStatePoller::Change;
  const Nanos span =
      std::min(context.span, context.now - std::exchange(last_sampled_, context.now));
  if (poller_.is_busy() && !context.thorough) {
    // Read the stack first. That shows whether the thread holds the GIL, which may save asking the
    // kernel. The thread can run between the two steps, so the next round must read it again.
    const Outcome outcome = read(context, list, false);
    needs_read_ = true;
    const bool holds_gil = list.holds_gil(handle_);
    if (poller_.poll(context.now, span, holds_gil) == Ended) return Outcome::Ended;
    add_call(list, context.table);
    return outcome;
  }

  const SchedStatePoller::Change change = poller_.poll(context.now, span, false);
  if (change == Ended) return Outcome::Ended;
  // A sleeping thread may keep its stack for days, so the stack is read once more to confirm it.
  const bool confirming = context.thorough || (change == None && context.now >= confirm_at_);
  if (change == None && !confirming && !needs_read_) return Outcome::Unchanged;
  const Outcome outcome = read(context, list, confirming);
  add_call(list, context.table);
  return outcome;
}

PythonThread::Outcome PythonThread::read(const RoundContext& context, ThreadList& list,
                                         bool confirming) {
  confirm_at_ = confirming ? kForever : context.now + kSettlingTime;
  needs_read_ = false;

  thread_local RawStack raw;
  codes_.begin_stack(context.now, confirming);
  const bool had_reader = reader_ != nullptr;
  if (!had_reader || !reader_->read(raw, list.take_memory_copy())) {
    bind({});
    raw = {};
  }
  intern(raw, context.table);
  shortened_ = raw.shortened;
  call_in_code_ = shortened_ || raw.calls.empty()
                      ? std::string_view()
                      : codes_.call_at(*raw.calls.back().code, raw.calls.back().unit);
  if (confirming || context.now >= name_due_) update_name(raw, context);
  return had_reader && !reader_ ? Outcome::LeftPython : Outcome::Read;
}

void PythonThread::move_stack(const StackTable& from, StackCopier& copier, StackTable& to) {
  stack_ = copier.copy(from, stack_, to);
  place_ = copier.copy(from, place_, to);
  interned_.clear();
  last_call_.clear();
}

// The outer frames are usually the same as last time, and need no look-up in the table.
void PythonThread::intern(const RawStack& raw, StackTable& table) {
  stack_ = kEmptyStack;
  for (std::size_t depth = 0; depth < raw.calls.size(); ++depth) {
    const CodeObject& code = *raw.calls[depth].code;
    const FunctionId function = code.id_in(table);
    const int line = raw.calls[depth].line;
    if (depth >= interned_.size() || interned_[depth].function != function ||
        interned_[depth].line != line) {
      interned_.resize(depth);
      interned_.push_back({function, line, code.called_from(stack_, line, table)});
    }
    stack_ = interned_[depth].stack;
  }
  place_ = stack_;
}

// It needs the thread's run state, so it comes after both the read and the poll.
void PythonThread::add_call(const ThreadList& list, StackTable& table) {
  if (shortened_ || stack_ == kEmptyStack) return;
  awaits_gil_ = awaits_gil(list);
  std::string_view call = call_in_code_;
  if (awaits_gil_) {
    call = kAwaitingGil;
  } else if (list.collects_garbage(handle_)) {
    call = kCollectingGarbage;
  } else if (call.empty() || (matters_only_as_wait(call) && !may_be_waiting(list))) {
    return;
  }
  if (call != last_call_) {
    last_call_ = call;
    last_call_id_ = table.intern_call(call);
  }
  const Frame frame = table.frame(stack_);
  stack_ = table.push(frame.caller, frame.function, frame.line, last_call_id_);
}

bool PythonThread::awaits_gil(const ThreadList& list) {
  if (run_state() != RunState::Sleeping) return false;
  // The GIL is free for a moment as it passes between two other threads.
  const Address holder = list.gil_holder(handle_);
  if (holder == handle_.state || (holder == 0 && !awaits_gil_)) return false;
  const auto call = BlockingCall::parse(system_call_.read().value_or(""));
  return call && call->number == SYS_futex && list.is_in_gil(handle_, call->arguments[0]);
}

// A wait for a CPU does not count, because any code can be preempted.
bool PythonThread::may_be_waiting(const ThreadList& list) const {
  return run_state() == RunState::Sleeping ||
         (!runtime_.layout.free_threaded && !list.holds_gil(handle_));
}

void PythonThread::update_name(const RawStack& raw, const RoundContext& context) {
  name_due_ = context.now + std::min(context.now - found_, kLongestNameAge);
  if (auto name = read_python_name(raw)) {
    name_ = std::move(*name);
    has_python_name_ = true;
  } else if (!has_python_name_) {
    name_ = tid_ == runtime_.pid ? "MainThread" : poller_.kernel_name();
  }
}

// A thread that `threading` started has its Thread object as `self` in its outermost frame.
std::optional<std::string> PythonThread::read_python_name(const RawStack& raw) const {
  if (raw.calls.empty()) return std::nullopt;
  const Call& root = raw.calls.front();
  const Function& function = root.code->function;
  if (!function.name.ends_with("_bootstrap") ||
      function.file.find("threading") == std::string::npos) {
    return std::nullopt;
  }
  const Address self = untagged(runtime_.memory.pointer(root.frame + runtime_.layout.frame_locals));
  const auto name = read_attribute(runtime_, self, "_name");
  return name ? read_string(runtime_, *name) : std::nullopt;
}

}  // namespace rv::python
