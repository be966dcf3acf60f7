#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "probes/linux/memory/mappings.hpp"
#include "probes/linux/memory/page_map.hpp"

namespace rv::memory {

// Reads the files in /proc that describe address spaces. Keeps none of them open.
class AddressSpaces {
 public:
  explicit AddressSpaces(std::string proc) : proc_(std::move(proc)) {}

  std::optional<PageMap> page_map(int pid);
  // Returns the text of /proc/PID/maps, which is valid until the next call.
  std::optional<std::string_view> maps(int pid);

  // Empty once an exiting process has released its memory.
  std::optional<std::int64_t> anonymous_bytes(int pid) const;
  std::optional<std::uint64_t> start_stack(int pid) const;
  // Whether two processes have one address space, as between vfork and exec.
  bool are_one(int pid, int other) const;

  // Whether the kernel counts this mapping's pages in RssShmem, as opposed to RssFile.
  bool is_shared_memory(int pid, const Mapping& mapping);

  // The errno with which a living process's page map was refused since the last call, or 0.
  int take_refusal() { return std::exchange(refusal_, 0); }

 private:
  std::string path(int pid, std::string_view file) const;

  std::string proc_;
  std::string maps_;
  std::map<std::uint64_t, bool> device_is_tmpfs_;
  int refusal_ = 0;
};

}  // namespace rv::memory
