#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "probes/python/interpreter/runtime.hpp"

namespace rv::python {

// Identifies one PyThreadState.
struct ThreadHandle {
  Address state = 0;
  Address interpreter = 0;
  Address pthread = 0;

  // Whether these bytes, read at `state`, still describe this thread.
  bool matches(const Layout& layout, std::string_view bytes) const;
  bool operator==(const ThreadHandle&) const = default;
};

// Returns how many bytes of a PyThreadState the probe reads.
std::size_t thread_state_size(const Layout& layout);

// Turns a thread's id in its own pid namespace into its id in the recorder's. 0 unless the process
// has such a thread.
int find_kernel_thread(int pid, int own_tid);

// The Python threads of a process, in all its interpreters.
class ThreadList {
 public:
  struct Entry {
    ThreadHandle handle;
    int tid;  // The thread id in the recorder's pid namespace.
  };

  static constexpr int kMostThreads = 4096;

  explicit ThreadList(const Runtime& runtime) : runtime_(runtime) {}

  // Lists the threads, each kernel thread at most once. Empty if the interpreter is gone.
  std::vector<Entry> scan();

  // The GILs, the collectors' states and the heads of the thread lists are copied once a round. To
  // save a system call, the first stack reader takes the copy and fills it with its own read. Later
  // calls return null.
  void begin_round() { is_filled_ = false; }
  MemoryCopy* take_memory_copy() {
    return std::exchange(is_filled_, true) ? nullptr : &memory_copy_;
  }
  void fill_memory_copy();

  // The number of kernel threads at the last scan.
  std::size_t task_count() const { return tasks_.size(); }

  // Whether the last scan left out the oldest threads.
  bool is_cut() const { return is_cut_; }

  // Whether the last scan tied every thread state to a thread, in one interpreter that is still the
  // only one. If so, looks_complete() or the end of a known thread will show any change.
  bool is_plain() const;

  // These answer from this round's copy.
  bool looks_complete() const;
  bool holds_gil(const ThreadHandle& thread) const {
    return thread.state != 0 && gil_holder(thread) == thread.state;
  }
  // The state of the thread that holds this thread's GIL, or 0.
  Address gil_holder(const ThreadHandle& thread) const;
  bool collects_garbage(const ThreadHandle& thread) const;

  // Whether an address lies within the thread's GIL.
  bool is_in_gil(const ThreadHandle& thread, Address address) const;

 private:
  struct Interpreter {
    Address address;
    Address gil;
    Address newest_thread;
  };
  struct KernelThread {
    int own_tid;  // In the process's own pid namespace.
    int tid;
  };

  Address gil_of(const ThreadHandle& thread) const;
  std::size_t gil_bytes_read() const;
  void list_tasks();
  int find_tid(std::string_view state) const;
  bool has_frame(std::string_view state) const;

  const Runtime& runtime_;
  std::vector<Interpreter> interpreters_;
  std::vector<KernelThread> tasks_;
  std::optional<bool> in_other_namespace_;
  int scans_with_unstarted_threads_ = 0;  // Counts consecutive scans.
  MemoryCopy memory_copy_;
  bool is_filled_ = false;
  bool is_cut_ = false;
  bool has_tied_all_ = false;
};

}  // namespace rv::python
