// Preloaded into a reader, this stands for a network file system. It counts the calls that would go
// to the server, delays each by $SLOW_DISK_MICROSECONDS, and writes the counts to
// $SLOW_DISK_COUNTS.

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdarg>
#include <cstdlib>
#include <fstream>

namespace {

struct Counts {
  std::atomic<long> opens, reads, lookups, listings, bytes;

  ~Counts() {
    if (const char* path = std::getenv("SLOW_DISK_COUNTS"))
      std::ofstream(path) << opens << ' ' << reads << ' ' << lookups << ' ' << listings << ' '
                          << bytes;
  }
} counts;

// Returns the C library's own function, after the delay.
template <class Function>
Function* delayed(const char* name, std::atomic<long>& count) {
  static const char* const delay = std::getenv("SLOW_DISK_MICROSECONDS");
  ++count;
  if (delay != nullptr) usleep(std::strtoul(delay, nullptr, 10));
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

// NOLINTNEXTLINE(modernize-avoid-variadic-functions)
int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return delayed<int(const char*, int, ...)>("open", counts.opens)(path, flags, mode);
}

ssize_t pread(int file, void* bytes, size_t size, off_t offset) {
  const ssize_t count =
      delayed<ssize_t(int, void*, size_t, off_t)>("pread", counts.reads)(file, bytes, size, offset);
  if (count > 0) counts.bytes += count;
  return count;
}

int access(const char* path, int mode) noexcept {
  return delayed<int(const char*, int)>("access", counts.lookups)(path, mode);
}

int stat(const char* path, struct stat* status) noexcept {
  return delayed<int(const char*, struct stat*)>("stat", counts.lookups)(path, status);
}

DIR* opendir(const char* path) {
  return delayed<DIR*(const char*)>("opendir", counts.listings)(path);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
