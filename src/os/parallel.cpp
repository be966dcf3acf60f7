#include "os/parallel.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "os/signal_block.hpp"

namespace rv {
namespace {

// There are more than CPUs, because on a shared disk much of the time goes in waiting.
int most_threads() {
  cpu_set_t cpus;
  const int count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
  // Login nodes often limit the address space, of which each thread's stack and heap take much.
  constexpr rlim_t kAddressSpaceOfThread = 512 << 20;
  rlimit space{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &space);
  return std::min<rlim_t>(std::clamp(2 * count, 8, 64), space.rlim_cur / kAddressSpaceOfThread);
}

// Of all loops together, since one may run inside another.
std::atomic<int> running_threads = 0;

class ParallelLoop {
 public:
  ParallelLoop(std::size_t count, const std::function<void(std::size_t)>& work)
      : work_(work), outcomes_(count) {}
  ParallelLoop(const ParallelLoop&) = delete;
  ParallelLoop& operator=(const ParallelLoop&) = delete;

  ~ParallelLoop() {
    {
      const std::scoped_lock lock(mutex_);
      next_ = outcomes_.size();
    }
    has_room_.notify_all();
    for (std::thread& thread : threads_) thread.join();
    running_threads -= static_cast<int>(threads_.size());
  }

  void start_threads() {
    const SignalBlock blocked;
    const std::scoped_lock lock(mutex_);
    for (const int most = most_threads();
         threads_.size() + 1 < outcomes_.size() && running_threads + 1 < most; ++running_threads) {
      try {
        threads_.emplace_back([this] { work_until_done(); });
      } catch (const std::system_error&) {
        break;  // The calling thread can do all the work.
      }
    }
  }

  // Works too while it waits. Throws what the work threw.
  void wait_for(std::size_t index) {
    std::unique_lock lock(mutex_);
    awaited_ = index;
    has_room_.notify_one();
    while (!outcomes_[index]) can_start() ? work_on_next(lock) : is_done_.wait(lock);
    if (*outcomes_[index]) std::rethrow_exception(*outcomes_[index]);
  }

 private:
  bool can_start() const {
    return next_ < outcomes_.size() && next_ <= awaited_ + 2 * threads_.size();
  }

  void work_until_done() {
    std::unique_lock lock(mutex_);
    while (next_ < outcomes_.size()) can_start() ? work_on_next(lock) : has_room_.wait(lock);
  }

  void work_on_next(std::unique_lock<std::mutex>& lock) {
    const std::size_t index = next_++;
    lock.unlock();
    std::exception_ptr error;
    try {
      work_(index);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    outcomes_[index] = error;
    if (index == awaited_) is_done_.notify_one();
  }

  const std::function<void(std::size_t)>& work_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::condition_variable is_done_;
  std::vector<std::optional<std::exception_ptr>> outcomes_;  // Empty until that work is done.
  std::size_t next_ = 0;
  std::size_t awaited_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace

void run_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work,
                     const std::function<void(std::size_t)>& finish) {
  ParallelLoop loop(count, work);
  if (count > 1) loop.start_threads();
  for (std::size_t index = 0; index < count; ++index) {
    loop.wait_for(index);
    if (finish) finish(index);
  }
}

}  // namespace rv
