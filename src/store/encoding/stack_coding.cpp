#include "store/encoding/stack_coding.hpp"

namespace rv {
namespace {

enum FunctionField : std::uint32_t { kName = 1, kFile = 2, kFirstLine = 3, kLanguage = 4 };

constexpr int kRunStateMask = 7;
constexpr int kHoldsGil = 8;
constexpr int kShortened = 16;
constexpr int kPhasesShift = 8;

void decode_function(std::string_view message, StackTable& table) {
  Function function;
  for (wire::Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case kName: function.name = fields.bytes(); break;
      case kFile: function.file = fields.bytes(); break;
      case kFirstLine: function.first_line = fields.small_integer(); break;
      case kLanguage: function.language = static_cast<Language>(fields.integer()); break;
      default: break;
    }
  }
  const std::size_t expected = table.function_count();
  wire::require(table.intern(function) == expected);
}

void decode_stacks(std::string_view packed, StackTable& table) {
  for (wire::Integers integers(packed); !integers.empty();) {
    const std::uint64_t id = table.stack_count() + 1;
    const std::uint64_t distance = integers.take();
    const std::uint64_t function = integers.take();
    const auto line = static_cast<int>(integers.take());
    wire::require(distance >= 1 && distance <= id && function < table.function_count());
    wire::require(table.push(id - distance, function, line) == id);
  }
}

}  // namespace

void StackTableEncoder::append_new(const StackTable& table, protozero::pbf_writer& message) {
  for (; functions_written_ < table.function_count(); ++functions_written_) {
    const Function& function = table.function(functions_written_);
    protozero::pbf_writer fields(message, kFunctionField);
    fields.add_bytes(kName, function.name);
    fields.add_bytes(kFile, function.file);
    fields.add_sint64(kFirstLine, function.first_line);
    fields.add_sint64(kLanguage, static_cast<int>(function.language));
  }
  std::string packed;
  while (stacks_written_ < table.stack_count()) {
    const auto id = static_cast<StackId>(++stacks_written_);
    const Frame& frame = table.frame(id);
    wire::append_integer(packed, id - frame.caller);
    wire::append_integer(packed, frame.function);
    wire::append_integer(packed, frame.line);
  }
  if (!packed.empty()) message.add_bytes(kStacksField, packed);
}

bool decode_table_field(wire::Fields& fields, StackTable& table) {
  switch (fields.number()) {
    case kFunctionField: decode_function(fields.bytes(), table); return true;
    case kStacksField: decode_stacks(fields.bytes(), table); return true;
    default: return false;
  }
}

void append_thread_state(std::string& packed, const ThreadState& state) {
  wire::append_integer(packed, state.thread);
  wire::append_integer(packed, state.stack);
  wire::append_integer(
      packed, static_cast<int>(state.run_state) | (state.holds_gil ? kHoldsGil : 0) |
                  (state.shortened ? kShortened : 0) | std::int64_t{state.phases} << kPhasesShift);
}

ThreadState take_thread_state(wire::Integers& integers, const StackTable& table) {
  const auto thread = static_cast<SubjectId>(integers.take());
  const std::uint64_t stack = integers.take();
  const std::int64_t flags = integers.take();
  wire::require(stack <= table.stack_count());
  return {.thread = thread,
          .stack = static_cast<StackId>(stack),
          .run_state = static_cast<RunState>(flags & kRunStateMask),
          .holds_gil = (flags & kHoldsGil) != 0,
          .shortened = (flags & kShortened) != 0,
          .phases = static_cast<SubjectId>(flags >> kPhasesShift)};
}

}  // namespace rv
