#include "probes/python/python_thread.hpp"

#include <algorithm>

#include "probes/python/objects.hpp"

namespace rv::python {
namespace {

constexpr Nanos kSettlingTime = kSecond;
constexpr Nanos kLongestNameAge = 10 * kSecond;

}  // namespace

PythonThread::PythonThread(const Runtime& runtime, CodeCache& codes, int tid, Nanos now)
    : runtime_(runtime), codes_(codes), tid_(tid), found_(now), task_(runtime.pid, tid) {}

void PythonThread::bind(ThreadHandle handle) {
  if (handle == handle_) return;
  handle_ = handle;
  needs_read_ = true;
  const auto make = runtime_.layout.minor <= 10 ? make_heap_frame_reader : make_chunk_frame_reader;
  reader_ = handle.state == 0 ? nullptr : make(runtime_, codes_, handle);
}

PythonThread::Outcome PythonThread::sample(const Moment& moment, ThreadList& list) {
  using enum TaskWatch::Change;
  if (task_.is_busy() && !moment.thorough) {
    // Reading first shows whether it holds the GIL, which may spare asking the kernel. It can run
    // between the two, so the next round must read it again.
    const Outcome outcome = read(moment, list, false);
    needs_read_ = true;
    const bool holds_gil = list.holds_gil(handle_);
    return task_.poll(moment.now, moment.span, holds_gil) == Ended ? Outcome::Ended : outcome;
  }

  const TaskWatch::Change change = task_.poll(moment.now, moment.span, false);
  if (change == Ended) return Outcome::Ended;
  // A thread that has gone to sleep may stay so for days, so its stack is confirmed once.
  const bool confirming = moment.thorough || (change == None && moment.now >= confirm_at_);
  if (change == None && !confirming && !needs_read_) return Outcome::Unchanged;
  return read(moment, list, confirming);
}

PythonThread::Outcome PythonThread::read(const Moment& moment, ThreadList& list, bool confirming) {
  confirm_at_ = confirming ? kForever : moment.now + kSettlingTime;
  needs_read_ = false;

  thread_local RawStack raw;
  codes_.begin_stack(moment.now, confirming);
  const bool had_reader = reader_ != nullptr;
  if (!had_reader || !reader_->read(raw, list.take_excerpt())) {
    bind({});
    raw = {};
  }
  intern(raw, moment.table);
  shortened_ = raw.shortened;
  if (confirming || moment.now >= name_due_) update_name(raw, moment);
  return had_reader && !reader_ ? Outcome::LeftPython : Outcome::Read;
}

void PythonThread::move_stack(const StackTable& from, StackCopier& copier, StackTable& to) {
  stack_ = copier.copy(from, stack_, to);
  levels_.clear();
}

// Most of a stack is as it was last time, and needs no look-up.
void PythonThread::intern(const RawStack& raw, StackTable& table) {
  stack_ = kEmptyStack;
  for (std::size_t depth = 0; depth < raw.calls.size(); ++depth) {
    const FunctionId function = raw.calls[depth].code->id_in(table);
    const int line = raw.calls[depth].line;
    if (depth >= levels_.size() || levels_[depth].function != function ||
        levels_[depth].line != line) {
      levels_.resize(depth);
      levels_.push_back({function, line, raw.calls[depth].code->called_from(stack_, line, table)});
    }
    stack_ = levels_[depth].stack;
  }
}

void PythonThread::update_name(const RawStack& raw, const Moment& moment) {
  name_due_ = moment.now + std::min(moment.now - found_, kLongestNameAge);
  if (auto name = read_python_name(raw)) {
    name_ = std::move(*name);
    has_python_name_ = true;
  } else if (!has_python_name_) {
    name_ = tid_ == runtime_.pid ? "MainThread" : task_.kernel_name();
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
