#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace rv::python {

// The source line of each two-byte unit of a function's bytecode.
class LineTable {
 public:
  LineTable() = default;
  // Decodes co_lnotab (3.9) or co_linetable. Any bytes are safe.
  LineTable(int minor, std::string_view encoded, int first_line);

  // 0 where the compiler gave the instruction no line.
  int line_at(std::int64_t unit) const;
  std::size_t memory_used() const { return runs_.size() * sizeof(Run); }

 private:
  struct Run {
    std::int32_t end;  // It starts where the one before it ends.
    std::int32_t line;
  };

  void decode_increments(std::string_view encoded, std::int64_t line);
  void decode_ranges(std::string_view encoded, std::int64_t line);
  void decode_locations(std::string_view encoded, std::int64_t line);
  void append(std::int64_t units, std::int64_t line);

  std::vector<Run> runs_;
};

}  // namespace rv::python
