#pragma once

#include <cstdint>
#include <map>

#include "probes/python/interpreter/remote_memory.hpp"

namespace rv::python {

// The addresses at which a thread's frames were recently seen, in ascending order, with a Note for
// each. Every address adds to the cost of every read, so those that are not seen again are soon
// dropped.
template <class Note>
class RecentFrames {
 public:
  struct Entry : Note {
    std::uint64_t seen_in_read = 0;
  };

  void begin_read() {
    const std::size_t spare = entries_.size() - seen_;
    const std::uint64_t max_age = spare > kMostSpare ? 1 : kMostReadsUnseen;
    ++read_;
    seen_ = 0;
    std::erase_if(entries_,
                  [&](const auto& entry) { return read_ - entry.second.seen_in_read > max_age; });
  }

  Note& see(Address address) {
    Entry& entry = entries_[address];
    if (entry.seen_in_read != read_) ++seen_;
    entry.seen_in_read = read_;
    return entry;
  }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  static constexpr std::uint64_t kMostReadsUnseen = 32;
  static constexpr std::size_t kMostSpare = 160;

  std::map<Address, Entry> entries_;
  std::uint64_t read_ = 0;
  std::size_t seen_ = 0;
};

}  // namespace rv::python
