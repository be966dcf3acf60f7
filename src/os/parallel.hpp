#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <type_traits>
#include <vector>

namespace rv {

// Calls work(index) for each index below `count`, on several threads, and finish(index) after it on
// this thread, in order. Work runs only a little ahead, so few results wait at a time. The
// exception of the lowest index is thrown here.
void run_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work,
                     const std::function<void(std::size_t)>& finish = {});

// The same, passing what make(index) returns to take(index, result).
template <class Make, class Take>
void make_in_parallel(std::size_t count, Make make, Take take) {
  using Result = std::optional<std::invoke_result_t<Make, std::size_t>>;
  std::vector<Result> results(count);
  // Freeing a result takes long too, so the threads that make later ones do it.
  std::atomic<std::size_t> taken = 0;
  std::atomic<std::size_t> freed = 0;
  const auto free_taken = [&] {
    for (std::size_t next = freed; next < taken;) {
      if (freed.compare_exchange_weak(next, next + 1)) results[next++].reset();
    }
  };
  run_in_parallel(
      count,
      [&](std::size_t index) {
        free_taken();
        results[index].emplace(make(index));
      },
      [&](std::size_t index) {
        take(index, *results[index]);
        taken = index + 1;
      });
}

}  // namespace rv
