#pragma once

#include <string_view>

#include "probes/python/code/code_cache.hpp"
#include "probes/python/interpreter/objects.hpp"

namespace rv::python {

// A copy of the fixed part of a _PyInterpreterFrame (3.11 and later).
class ChunkFrame {
 public:
  ChunkFrame(const Layout& layout, Address address, std::string_view bytes)
      : layout_(&layout), address_(address), bytes_(bytes) {}

  explicit operator bool() const { return !bytes_.empty(); }
  Address address() const { return address_; }

  Address previous() const { return field(bytes_, layout_->frame_previous); }
  Address code() const { return untagged(field(bytes_, layout_->frame_code)); }
  Address function() const { return untagged(field(bytes_, layout_->frame_function)); }
  Address globals() const { return field(bytes_, layout_->frame_globals); }
  Address instruction() const { return field(bytes_, layout_->frame_instruction); }

  bool in_generator() const { return owner() == layout_->owner_generator; }
  // From 3.12, a call from C starts with a marker frame on the C stack. 3.11 sets a flag in the
  // called frame instead.
  bool is_marker() const { return layout_->minor >= 12 && owner() >= layout_->owner_first_entry; }
  bool is_flagged_entry() const {
    return layout_->minor == 11 && field<char>(bytes_, layout_->frame_is_entry) != 0;
  }

  // Which thread's copy of the bytecode it runs; 0 for the one in the code object.
  std::uint32_t bytecode_copy() const {
    const int offset = layout_->frame_bytecode_copy;
    return offset == 0 ? 0 : field<std::uint32_t>(bytes_, offset);
  }

  // While the frame waits for a callee, this is the first free slot of its value stack. Otherwise
  // it is meaningless.
  Address stack_top() const {
    if (layout_->minor >= 14) return field(bytes_, layout_->frame_stack_pointer);
    return address_ + layout_->frame_locals +
           field<int>(bytes_, layout_->frame_stack_index) * kWord;
  }

  bool is_same_call(const ChunkFrame& other) const {
    return other && code() == other.code() && previous() == other.previous() &&
           function() == other.function();
  }

 private:
  int owner() const { return field<char>(bytes_, layout_->frame_owner); }

  const Layout* layout_;
  Address address_;
  std::string_view bytes_;
};

}  // namespace rv::python
