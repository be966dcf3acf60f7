#include "probes/linux/memory/address_spaces.hpp"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "model/text.hpp"

namespace rv::memory {

std::string AddressSpaces::path(int pid, std::string_view file) const {
  return (proc_ + '/' + std::to_string(pid) + '/').append(file);
}

std::optional<PageMap> AddressSpaces::page_map(int pid) {
  if (Fd file = open_to_read(path(pid, "pagemap"))) return PageMap(std::move(file));
  const int error = errno;
  // An exiting process's page map cannot be opened either, which is not worth a notice.
  if (anonymous_bytes(pid)) refusal_ = error;
  return std::nullopt;
}

std::optional<std::string_view> AddressSpaces::maps(int pid) {
  const Fd file = open_to_read(path(pid, "maps"));
  return file ? read_all(file, maps_) : std::nullopt;
}

std::optional<std::int64_t> AddressSpaces::anonymous_bytes(int pid) const {
  const std::string statm = read_file(path(pid, "statm")).value_or("");
  std::string_view fields = statm;
  take_word(fields);
  const auto resident = parse_integer<std::int64_t>(take_word(fields));
  const auto of_objects = parse_integer<std::int64_t>(take_word(fields));
  if (!resident || !of_objects || *resident == 0) return std::nullopt;
  return (*resident - *of_objects) * page_bytes();
}

std::optional<std::uint64_t> AddressSpaces::start_stack(int pid) const {
  constexpr int kNameField = 2;
  constexpr int kStartStackField = 28;
  const std::string stat = read_file(path(pid, "stat")).value_or("");
  std::string_view fields = std::string_view(stat).substr(stat.rfind(')') + 1);
  for (int field = kNameField + 1; field < kStartStackField; ++field) take_word(fields);
  return parse_integer<std::uint64_t>(take_word(fields));
}

bool AddressSpaces::are_one(int pid, int other) const {
  const long order = syscall(SYS_kcmp, pid, other, KCMP_VM, 0, 0);
  if (order >= 0) return order == 0;
  // Containers often forbid kcmp, so compare sizes instead. After a real fork they differ at once,
  // because the child inherits no file pages.
  const auto statm = read_file(path(pid, "statm"));
  return statm && statm == read_file(path(other, "statm"));
}

bool AddressSpaces::is_shared_memory(int pid, const Mapping& mapping) {
  const std::string_view name = mapping.path;
  // These live on the kernel's own tmpfs, which is mounted nowhere.
  if (mapping.object.system_v || name.starts_with("/memfd:") || name.starts_with("/dev/zero") ||
      name.starts_with("[anon_shmem:")) {
    return true;
  }
  // A container's /dev is a tmpfs, but a driver's pages are not.
  if (name.starts_with("/dev/") && !name.starts_with("/dev/shm/")) return false;

  const std::uint64_t device = mapping.object.device;
  if (!device_is_tmpfs_.contains(device)) {
    const auto mounts = read_file(path(pid, "mountinfo"));
    if (!mounts) return false;
    device_is_tmpfs_[device] = false;
    for (const std::uint64_t tmpfs : parse_tmpfs_devices(*mounts)) device_is_tmpfs_[tmpfs] = true;
  }
  return device_is_tmpfs_[device];
}

}  // namespace rv::memory
