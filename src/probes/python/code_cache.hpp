#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/time.hpp"
#include "probes/python/code.hpp"
#include "probes/python/runtime.hpp"
#include "probes/python/trusted_codes.hpp"

namespace rv::python {

// The code objects of one process, by address. Python frees code and reuses its address, so an
// entry is compared with the process again when its frame's globals differ, and otherwise after
// half its age: code that has lived long is likely to live on.
class CodeCache {
 public:
  explicit CodeCache(const Runtime& runtime) : runtime_(runtime) {}

  // Call before reading a stack; it ends the life of earlier results. With `distrust`, every entry
  // that is asked for is compared again.
  void begin_stack(Nanos now, bool distrust);

  // Null unless there is a code object at the address.
  const Code* find(Address address, Address globals);
  // For an entry that contradicts its frame.
  const Code* find_afresh(Address address, Address globals);

  // Where a free-threaded build keeps one thread's copy of the bytecode of code just found.
  Address bytecode_copy(Address address, std::uint32_t index);

 private:
  struct Entry {
    std::unique_ptr<Code> code;
    std::uint64_t fingerprint = 0;
    Address name = 0;
    Nanos loaded = 0;
    std::uint64_t compared_in_stack = 0;
    bool address_was_reused = false;
    std::unordered_map<std::uint32_t, Address> bytecode_copies;
  };

  const Code* compare(Address address, Address globals);
  bool load(Address address, std::string_view header, Entry& entry);
  std::string_view read_header(Address address, const Entry* known);
  std::uint64_t fingerprint(std::string_view header, const Entry& entry) const;

  const Runtime& runtime_;
  TrustedCodes trusted_;
  std::unordered_map<Address, Entry> entries_;
  std::vector<std::unique_ptr<Code>> replaced_;
  Excerpt excerpt_;
  Address code_type_ = 0;
  std::size_t memory_used_ = 0;
  std::size_t memory_before_stack_ = 0;
  std::uint64_t stack_number_ = 0;
  Nanos now_ = 0;
  bool distrust_ = false;
};

}  // namespace rv::python
