#pragma once

#include <cstddef>
#include <memory>

#include "os/file.hpp"

namespace rv::channel {

// Zero-filled memory whose size is sealed. Closed on failure.
Fd create_memory(const char* name, std::size_t size);

// Null unless the descriptor is sealed memory of that size: reading any other could fault or wait.
void* map_memory(int descriptor, std::size_t size, bool writable);

struct Unmap {
  std::size_t size = 0;
  void operator()(const void* address) const;
};

template <class Layout>
using Mapping = std::unique_ptr<Layout, Unmap>;

// Read-only if `Layout` is const.
template <class Layout>
Mapping<Layout> map_as(int descriptor) {
  void* address = map_memory(descriptor, sizeof(Layout), !std::is_const_v<Layout>);
  return {static_cast<Layout*>(address), Unmap{sizeof(Layout)}};
}

}  // namespace rv::channel
