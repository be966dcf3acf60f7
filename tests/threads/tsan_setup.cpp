#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): TSan's and glibc's.
extern "C" {

__attribute__((visibility("default"))) const char* __tsan_default_options() {
  return "halt_on_error=1";
}

// TSan takes every clone for a fork, and the library's intermediate process shares its memory.
int __clone(int (*body)(void*), void* stack, int flags, void* argument, ...);
int clone(int (*body)(void*), void* stack, int flags, void* argument, ...) noexcept {
  return __clone(body, stack, flags, argument);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

// It ends as the program's helpers do, with no static destructor to run beside detached threads.
int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  const int status = RUN_ALL_TESTS();
  std::fflush(stdout);
  _exit(status);
}
