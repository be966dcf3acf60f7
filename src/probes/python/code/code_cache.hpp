#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/time.hpp"
#include "probes/python/code/code_object.hpp"
#include "probes/python/code/notebook_cells.hpp"
#include "probes/python/code/trusted_codes.hpp"
#include "probes/python/interpreter/runtime.hpp"

namespace rv::python {

// Caches the code objects of one process by address. Python frees code objects and reuses their
// addresses, so entries are checked against the process again: when a frame's globals differ, and
// otherwise after half of the entry's age, since old code is unlikely to be freed soon. A library's
// function counts as old from the start.
class CodeCache {
 public:
  explicit CodeCache(const Runtime& runtime) : runtime_(runtime) {}

  // Call before reading a stack. It invalidates earlier results. With `distrust`, every entry that
  // is looked up is checked against the process.
  void begin_stack(Nanos now, bool distrust);

  // Null unless there is a code object at the address.
  const CodeObject* find(Address address, Address globals);
  // Like find(), but checks the entry against the process. Use it when an entry contradicts its
  // frame.
  const CodeObject* find_afresh(Address address, Address globals);

  // The name of the call at a unit, as read_call_name() gives it. It is worked out at the first
  // look. The code object must have just been found.
  std::string_view call_at(const CodeObject& code, int unit);

  // Returns the address of one thread's copy of the bytecode, in a free-threaded build. The code
  // object must have just been found.
  Address bytecode_copy(Address address, std::uint32_t index);

 private:
  struct Entry {
    std::unique_ptr<CodeObject> code;
    std::unique_ptr<NotebookCell> cell;  // Null unless the code is from a notebook.
    std::uint64_t fingerprint = 0;
    Address name = 0;
    Nanos loaded = 0;
    std::uint64_t compared_in_stack = 0;
    bool address_was_reused = false;
    bool is_of_library = false;
    std::unordered_map<std::uint32_t, Address> bytecode_copies;
  };

  const CodeObject* compare(Address address, Address globals);
  bool load(Address address, std::string_view header, Entry& entry);
  std::string_view read_header(Address address, const Entry* known);
  std::uint64_t fingerprint(std::string_view header, const Entry& entry) const;

  const Runtime& runtime_;
  TrustedCodes trusted_;
  std::unordered_map<Address, Entry> entries_;
  std::vector<std::unique_ptr<CodeObject>> replaced_;
  MemoryCopy memory_copy_;
  Address code_type_ = 0;
  std::size_t memory_used_ = 0;
  std::size_t memory_before_stack_ = 0;
  std::uint64_t stack_number_ = 0;
  Nanos now_ = 0;
  bool distrust_ = false;
};

}  // namespace rv::python
