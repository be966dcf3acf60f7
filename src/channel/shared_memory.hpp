#pragma once

#include <cstddef>
#include <memory>

#include "os/file.hpp"

namespace rv::channel {

// Creates zero-filled memory whose size is sealed. The descriptor is invalid on failure.
Fd create_memory(const char* name, std::size_t size);

// Returns null unless the descriptor is sealed memory of that size, because reading any other file
// could fault or block.
void* map_memory(int descriptor, std::size_t size, bool writable);

struct Unmap {
  std::size_t size = 0;
  void operator()(const void* address) const;
};

template <class Layout>
using MappedMemory = std::unique_ptr<Layout, Unmap>;

// The mapping is read-only if `Layout` is const.
template <class Layout>
MappedMemory<Layout> map_as(int descriptor) {
  void* address = map_memory(descriptor, sizeof(Layout), !std::is_const_v<Layout>);
  return {static_cast<Layout*>(address), Unmap{sizeof(Layout)}};
}

}  // namespace rv::channel
