#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rv::python {

// An address in another process.
using Address = std::uint64_t;
inline constexpr std::size_t kWord = sizeof(Address);

// Reads a value at an offset in copied bytes. It is zero if the bytes are too short.
template <class Value = Address>
Value field(std::string_view bytes, std::size_t offset) {
  Value value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset) {
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  }
  return value;
}

// A copy of some ranges of another process's memory. RemoteMemory::fill() reads them.
class MemoryCopy {
 public:
  void clear();
  // Ranges are read in the order added. One that closely follows the last is joined to it.
  void add(Address address, std::size_t size);
  // Empty unless all of the range was read.
  std::string_view find(Address address, std::size_t size) const;

 private:
  friend class RemoteMemory;

  struct Piece {
    Address address;
    std::size_t size;
    std::size_t offset;
    std::size_t bytes_read = 0;
  };

  std::vector<Piece> pieces_;
  std::string bytes_;
};

// Reads another process's memory while it runs. Any address is safe to ask for.
class RemoteMemory {
 public:
  explicit RemoteMemory(int pid) : pid_(pid) {}

  // Failures leave their cause in errno.
  bool read(Address address, void* into, std::size_t size) const;
  // Empty on failure.
  std::string bytes(Address address, std::size_t size) const;

  template <class Value = Address>
  std::optional<Value> value(Address address) const {
    Value result;
    return read(address, &result, sizeof result) ? std::optional(result) : std::nullopt;
  }
  Address pointer(Address address) const { return value(address).value_or(0); }

  // Fills the copies in order, in one system call unless a range has been unmapped. Null pointers
  // are skipped.
  void fill(std::initializer_list<MemoryCopy*> copies) const;

 private:
  int pid_;
};

}  // namespace rv::python
