#include "channel/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace rv::channel {

Fd create_memory(const char* name, std::size_t size) {
  // Growing past `ulimit -f` would raise SIGXFSZ in the job.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) return {};
  Fd memory(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const bool is_ready = memory && ftruncate(memory.get(), static_cast<off_t>(size)) == 0 &&
                        fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0;
  return is_ready ? std::move(memory) : Fd();
}

void* map_memory(int descriptor, std::size_t size, bool writable) {
  const int seals = fcntl(descriptor, F_GET_SEALS);
  struct stat status{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(descriptor, &status) != 0 ||
      static_cast<std::size_t>(status.st_size) != size) {
    return nullptr;
  }
  void* address =
      mmap(nullptr, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, descriptor, 0);
  return address == MAP_FAILED ? nullptr : address;
}

void Unmap::operator()(const void* address) const {
  munmap(const_cast<void*>(address), size);
}

}  // namespace rv::channel
