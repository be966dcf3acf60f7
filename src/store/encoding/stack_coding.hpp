#pragma once

#include <string>

#include "model/records.hpp"
#include "store/encoding/wire.hpp"

// Encodes stack tables and thread states, which a chunk's detail and its rollup store in the same
// way.
namespace rv {

inline constexpr std::uint32_t kFunctionField = 4;
inline constexpr std::uint32_t kStacksField = 5;

class StackTableEncoder {
 public:
  // Writes the functions and stacks that the table gained since the last call.
  void append_new(const StackTable& table, protozero::pbf_writer& message);

 private:
  std::size_t functions_written_ = 0;
  std::size_t stacks_written_ = 0;
};

// Decodes the current field if it belongs to a stack table. Returns whether it did.
bool decode_table_field(wire::Fields& fields, StackTable& table);

void append_thread_state(std::string& packed, const ThreadState& state);
ThreadState take_thread_state(wire::Integers& integers, const StackTable& table);

}  // namespace rv
