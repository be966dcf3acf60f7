#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "probes/python/runtime.hpp"

namespace rv::python {

// One PyThreadState.
struct ThreadHandle {
  Address state = 0;
  Address interpreter = 0;
  Address pthread = 0;

  // Whether these bytes, read at `state`, still describe this thread.
  bool matches(const Layout& layout, std::string_view bytes) const;
  bool operator==(const ThreadHandle&) const = default;
};

// How much of a PyThreadState the probe reads.
std::size_t thread_state_size(const Layout& layout);

// The Python threads of a process, in all its interpreters.
class ThreadList {
 public:
  struct Entry {
    ThreadHandle handle;
    int tid;  // As this process's /proc numbers it.
  };

  explicit ThreadList(const Runtime& runtime) : runtime_(runtime) {}

  // Has each of the kernel's threads at most once. Empty if the interpreter is gone.
  std::vector<Entry> scan();

  // The GILs and the heads of the lists are read once a round. To save a system call, whoever reads
  // a stack takes the excerpt along and fills it; the result is null if that has been done.
  void begin_round() { is_filled_ = false; }
  Excerpt* take_excerpt() { return std::exchange(is_filled_, true) ? nullptr : &excerpt_; }
  void fill_excerpt();

  // Of the kernel's, at the last scan.
  std::size_t task_count() const { return tasks_.size(); }

  // These two tell what the excerpt shows.
  bool looks_complete() const;
  bool holds_gil(const ThreadHandle& thread) const;

 private:
  struct Interpreter {
    Address address;
    Address gil;
    Address newest_thread;
  };
  struct Task {
    int own_tid;  // In the process's own pid namespace.
    int tid;
  };

  std::size_t gil_size() const;
  void list_tasks();
  int find_tid(std::string_view state) const;
  bool has_frame(std::string_view state) const;

  const Runtime& runtime_;
  std::vector<Interpreter> interpreters_;
  std::vector<Task> tasks_;
  std::optional<bool> in_other_namespace_;
  int scans_with_unstarted_threads_ = 0;  // In a row.
  Excerpt excerpt_;
  bool is_filled_ = false;
};

}  // namespace rv::python
