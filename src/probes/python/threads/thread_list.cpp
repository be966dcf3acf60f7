#include "probes/python/threads/thread_list.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "model/text.hpp"
#include "os/file.hpp"

namespace rv::python {
namespace {

constexpr std::size_t kMostInterpreters = 64;
constexpr int kScansForThreadToStart = 8;

// The offsets of the kernel's thread id in the structure behind a pthread_t, for glibc and musl on
// x86-64 and Arm.
constexpr int kTidOffsets[] = {720, 208, 48, 32};

// Returns a thread's id in each pid namespace, from the recorder's down to its own.
std::vector<int> namespace_ids(int pid, int tid) {
  const std::string status = read_file(format("/proc/{}/task/{}/status", pid, tid)).value_or("");
  constexpr std::string_view kKey = "\nNSpid:";
  const std::size_t start = status.find(kKey);
  if (start == std::string::npos) return {tid};
  std::string_view rest = std::string_view(status).substr(start + kKey.size());
  std::string_view line = take_until(rest, '\n');
  std::vector<int> ids;
  while (const auto id = parse_integer<int>(take_word(line))) ids.push_back(*id);
  return ids.empty() ? std::vector{tid} : ids;
}

}  // namespace

bool ThreadHandle::matches(const Layout& layout, std::string_view bytes) const {
  return field(bytes, layout.thread_interpreter) == interpreter &&
         field(bytes, layout.thread_pthread) == pthread;
}

std::size_t thread_state_size(const Layout& layout) {
  return kWord + std::max({layout.thread_frame, layout.thread_pthread, layout.thread_tid,
                           layout.thread_chunk + layout.thread_chunk_to_top});
}

int find_kernel_thread(int pid, int own_tid) {
  const bool in_other_namespace = namespace_ids(pid, pid).size() > 1;
  for (const std::string& name :
       list_directory(format("/proc/{}/task", pid)).value_or(std::vector<std::string>())) {
    const int tid = parse_integer<int>(name).value_or(0);
    if ((in_other_namespace ? namespace_ids(pid, tid).back() : tid) == own_tid) return tid;
  }
  return 0;
}

std::vector<ThreadList::Entry> ThreadList::scan() {
  const Layout& layout = runtime_.layout;
  const RemoteMemory& memory = runtime_.memory;
  interpreters_.clear();
  for (Address next = memory.pointer(runtime_.address + layout.runtime_interpreters);
       next != 0 && interpreters_.size() < kMostInterpreters;
       next = memory.pointer(next + layout.interpreter_next)) {
    const Address gil = layout.minor <= 11 ? runtime_.address + layout.runtime_gil
                                           : memory.pointer(next + layout.interpreter_gil);
    interpreters_.push_back({next, gil, memory.pointer(next + layout.interpreter_threads)});
  }
  memory_copy_.clear();
  for (const Interpreter& interpreter : interpreters_) {
    memory_copy_.add(interpreter.address + layout.interpreter_threads, kWord);
    for (const int offset : {layout.gc_allocations, layout.gc_collecting})
      memory_copy_.add(interpreter.address + layout.interpreter_gc + offset, sizeof(int));
    memory_copy_.add(interpreter.gil, gil_bytes_read());
  }
  memory.fill({&memory_copy_});
  list_tasks();

  // A thread that has entered a second interpreter has a state in each. Until 3.11, a thread that
  // is starting has its parent's ids. In both cases, the first state with a frame is the one in
  // use.
  struct Found {
    Entry entry;
    bool has_frame;
  };
  std::vector<Found> found;
  bool has_unstarted_threads = false;
  int steps = 0;
  for (const Interpreter& interpreter : interpreters_) {
    for (Address next = interpreter.newest_thread; next != 0 && ++steps <= kMostThreads;) {
      const std::string state = memory.bytes(next, thread_state_size(layout));
      if (field(state, layout.thread_interpreter) != interpreter.address) break;
      const ThreadHandle handle{next, interpreter.address, field(state, layout.thread_pthread)};
      if (const int tid = find_tid(state); tid != 0) {
        found.push_back({{handle, tid}, has_frame(state)});
      }
      has_unstarted_threads |= handle.pthread == 0;
      next = field(state, layout.thread_next);
    }
  }
  is_cut_ = steps > kMostThreads && tasks_.size() > kMostThreads;
  std::ranges::stable_sort(
      found, {}, [](const Found& one) { return std::pair(one.entry.tid, !one.has_frame); });

  std::vector<Entry> entries;
  for (const Found& one : found) {
    if (entries.empty() || entries.back().tid != one.entry.tid) {
      entries.push_back(one.entry);
    } else if (entries.back().handle.interpreter == one.entry.handle.interpreter) {
      has_unstarted_threads = true;
    }
  }
  scans_with_unstarted_threads_ = has_unstarted_threads ? scans_with_unstarted_threads_ + 1 : 0;
  has_tied_all_ = std::cmp_equal(steps, entries.size());
  return entries;
}

bool ThreadList::is_plain() const {
  return has_tied_all_ && interpreters_.size() == 1 &&
         runtime_.memory.pointer(runtime_.address + runtime_.layout.runtime_interpreters) ==
             interpreters_.front().address;
}

void ThreadList::fill_memory_copy() {
  runtime_.memory.fill({take_memory_copy()});
}

bool ThreadList::looks_complete() const {
  if (scans_with_unstarted_threads_ > 0 &&
      scans_with_unstarted_threads_ <= kScansForThreadToStart) {
    return false;
  }
  return std::ranges::all_of(interpreters_, [&](const Interpreter& interpreter) {
    const Address head = interpreter.address + runtime_.layout.interpreter_threads;
    return field(memory_copy_.find(head, kWord), 0) == interpreter.newest_thread;
  });
}

Address ThreadList::gil_holder(const ThreadHandle& thread) const {
  const Layout& layout = runtime_.layout;
  const std::string_view gil = memory_copy_.find(gil_of(thread), gil_bytes_read());
  return field<int>(gil, layout.gil_locked) > 0 ? field(gil, layout.gil_holder) : 0;
}

bool ThreadList::collects_garbage(const ThreadHandle& thread) const {
  constexpr int kAttached = 1;
  const Layout& layout = runtime_.layout;
  const auto gc_field = [&](int offset) {
    return field<int>(
        memory_copy_.find(thread.interpreter + layout.interpreter_gc + offset, sizeof(int)), 0);
  };
  // The flag stays set while a finalizer or a callback runs, which lets other threads run too. Such
  // code makes objects, and the collector itself does not.
  if (gc_field(layout.gc_collecting) != 1 || gc_field(layout.gc_allocations) > 0) return false;
  // A free-threaded build detaches all other threads while it collects.
  return layout.free_threaded
             ? runtime_.memory.value<int>(thread.state + layout.thread_attachment) == kAttached
             : holds_gil(thread);
}

bool ThreadList::is_in_gil(const ThreadHandle& thread, Address address) const {
  return address - gil_of(thread) < static_cast<Address>(runtime_.layout.gil_size);
}

Address ThreadList::gil_of(const ThreadHandle& thread) const {
  const auto found = std::ranges::find(interpreters_, thread.interpreter, &Interpreter::address);
  return found == interpreters_.end() ? 0 : found->gil;
}

std::size_t ThreadList::gil_bytes_read() const {
  return std::max(runtime_.layout.gil_holder, runtime_.layout.gil_locked) + kWord;
}

void ThreadList::list_tasks() {
  const int pid = runtime_.pid;
  if (!in_other_namespace_) in_other_namespace_ = namespace_ids(pid, pid).size() > 1;
  std::vector<KernelThread> tasks;
  for (const std::string& name :
       list_directory(format("/proc/{}/task", pid)).value_or(std::vector<std::string>())) {
    const auto tid = parse_integer<int>(name);
    if (!tid) continue;
    if (!*in_other_namespace_) {
      tasks.push_back({*tid, *tid});
    } else if (const auto known = std::ranges::find(tasks_, *tid, &KernelThread::tid);
               known != tasks_.end()) {
      tasks.push_back(*known);
    } else {
      tasks.push_back({namespace_ids(pid, *tid).back(), *tid});
    }
  }
  std::ranges::sort(tasks, {}, &KernelThread::own_tid);
  tasks_ = std::move(tasks);
}

int ThreadList::find_tid(std::string_view state) const {
  const auto lookup = [&](int own_tid) {
    const auto task = std::ranges::lower_bound(tasks_, own_tid, {}, &KernelThread::own_tid);
    return task != tasks_.end() && task->own_tid == own_tid ? task->tid : 0;
  };
  const Layout& layout = runtime_.layout;
  if (layout.minor >= 11) {
    if (const int tid = lookup(field<int>(state, layout.thread_tid))) return tid;
  }
  // Older versions keep no kernel id, and early releases of 3.11 keep the parent's after a fork.
  const Address pthread = field(state, layout.thread_pthread);
  for (const int offset : kTidOffsets) {
    if (const int tid = lookup(runtime_.memory.value<int>(pthread + offset).value_or(0))) {
      return tid;
    }
  }
  return 0;
}

bool ThreadList::has_frame(std::string_view state) const {
  const Layout& layout = runtime_.layout;
  // From 3.15, a thread that runs nothing is at its base frame.
  if (layout.thread_base_frame != 0) {
    return field(state, layout.thread_frame) != field(state, layout.thread_base_frame);
  }
  if (layout.thread_cframe == 0) return field(state, layout.thread_frame) != 0;
  return runtime_.memory.pointer(field(state, layout.thread_cframe) + layout.cframe_frame) != 0;
}

}  // namespace rv::python
