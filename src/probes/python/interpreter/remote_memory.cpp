#include "probes/python/interpreter/remote_memory.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <cerrno>

namespace rv::python {
namespace {

// Ranges closer than this are joined, because copying the gap costs about as much as another range.
// It is less than a page, so a gap between two mapped ranges is mapped too.
constexpr std::size_t kLargestGap = 1024;
constexpr std::size_t kRangesPerCall = 1024;
constexpr int kMostCalls = 24;

}  // namespace

void MemoryCopy::clear() {
  pieces_.clear();
}

void MemoryCopy::add(Address address, std::size_t size) {
  if (pieces_.empty()) {
    pieces_.push_back({address, size, 0});
    return;
  }
  Piece& last = pieces_.back();
  if (address >= last.address && address - last.address <= last.size + kLargestGap) {
    last.size = std::max(last.size, address - last.address + size);
  } else {
    pieces_.push_back({address, size, last.offset + last.size});
  }
}

std::string_view MemoryCopy::find(Address address, std::size_t size) const {
  for (const Piece& piece : pieces_) {
    const Address start = address - piece.address;
    if (start < piece.bytes_read && size <= piece.bytes_read - start) {
      return {bytes_.data() + piece.offset + start, size};
    }
  }
  return {};
}

bool RemoteMemory::read(Address address, void* into, std::size_t size) const {
  const iovec local{into, size};
  const iovec remote{reinterpret_cast<void*>(address), size};
  const ssize_t count = process_vm_readv(pid_, &local, 1, &remote, 1, 0);
  if (count == static_cast<ssize_t>(size)) return true;
  if (count >= 0) errno = EFAULT;
  return false;
}

std::string RemoteMemory::bytes(Address address, std::size_t size) const {
  std::string result(size, '\0');
  if (!read(address, result.data(), size)) result.clear();
  return result;
}

void RemoteMemory::fill(std::initializer_list<MemoryCopy*> copies) const {
  thread_local std::vector<iovec> local;
  thread_local std::vector<iovec> remote;
  thread_local std::vector<MemoryCopy::Piece*> pieces;
  local.clear();
  remote.clear();
  pieces.clear();
  for (MemoryCopy* memory_copy : copies) {
    if (memory_copy == nullptr || memory_copy->pieces_.empty()) continue;
    const std::size_t total = memory_copy->pieces_.back().offset + memory_copy->pieces_.back().size;
    if (memory_copy->bytes_.size() < total) memory_copy->bytes_.resize(total);
    for (MemoryCopy::Piece& piece : memory_copy->pieces_) {
      piece.bytes_read = 0;
      local.push_back({memory_copy->bytes_.data() + piece.offset, piece.size});
      remote.push_back({reinterpret_cast<void*>(piece.address), piece.size});
      pieces.push_back(&piece);
    }
  }

  // The kernel stops at the first unmapped page, so go on from the range after it.
  std::size_t next = 0;
  for (int calls = 0; next < pieces.size() && calls < kMostCalls; ++calls) {
    const std::size_t count = std::min(pieces.size() - next, kRangesPerCall);
    const ssize_t result = process_vm_readv(pid_, &local[next], count, &remote[next], count, 0);
    if (result < 0 && errno != EFAULT) return;
    std::size_t left = std::max<ssize_t>(result, 0);
    for (const std::size_t end = next + count; next < end;) {
      MemoryCopy::Piece& piece = *pieces[next++];
      piece.bytes_read = std::min(left, piece.size);
      left -= piece.bytes_read;
      if (piece.bytes_read < piece.size) break;
    }
  }
}

}  // namespace rv::python
