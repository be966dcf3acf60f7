#pragma once

#include <optional>
#include <string_view>

#include "probes/python/interpreter/remote_memory.hpp"

namespace rv::python {

// The exported symbols of a program or library, read from the memory of a process that has loaded
// it. The file is not needed, so it may be stripped, deleted, or inside a container.
class LoadedModule {
 public:
  // `start` is where its first page is mapped. Empty unless that is a dynamic 64-bit ELF module.
  static std::optional<LoadedModule> at(RemoteMemory memory, Address start);

  // Empty unless the module itself defines the symbol.
  std::optional<Address> find(std::string_view symbol) const;

 private:
  explicit LoadedModule(RemoteMemory memory) : memory_(memory) {}

  std::optional<Address> find_by_gnu_hash(std::string_view symbol) const;
  std::optional<Address> find_by_classic_hash(std::string_view symbol) const;
  std::optional<Address> match(std::uint32_t index, std::string_view symbol) const;

  RemoteMemory memory_;
  Address bias_ = 0;
  Address symbols_ = 0;
  Address names_ = 0;
  Address gnu_hash_ = 0;
  Address classic_hash_ = 0;
};

}  // namespace rv::python
