#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "probes/linux/memory/pages.hpp"

namespace rv::memory {

// A file or a shared-memory segment.
struct ObjectId {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  bool system_v = false;  // A System V segment's inode is its id, which may equal a file's.

  auto operator<=>(const ObjectId&) const = default;
};

// One line of /proc/PID/maps.
struct Mapping {
  PageRange pages;
  bool accessible = false;
  bool private_writable = false;
  ObjectId object;  // Its `device` is 0 for anonymous memory.
  Page offset = 0;
  std::string_view path;
};

// Removes the next line from the text. Empty if that line is not a mapping.
std::optional<Mapping> take_mapping(std::string_view& maps);

// The devices of the tmpfs mounts in the text of /proc/PID/mountinfo.
std::vector<std::uint64_t> parse_tmpfs_devices(std::string_view mountinfo);

}  // namespace rv::memory
