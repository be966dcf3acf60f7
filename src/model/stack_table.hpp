#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace rv {

// The values are stored in recordings.
enum class Language : std::uint8_t { Python = 0, Native = 1 };

struct Function {
  std::string name;
  std::string file;
  int first_line = 0;
  Language language = Language::Python;

  bool operator==(const Function&) const = default;
};

using FunctionId = std::uint32_t;

// Identifies a whole stack: its innermost frame, which links to its callers.
using StackId = std::uint32_t;
inline constexpr StackId kEmptyStack = 0;

struct Frame {
  StackId caller = kEmptyStack;
  FunctionId function = 0;
  int line = 0;  // 0 where unknown.

  bool operator==(const Frame&) const = default;
};

// Stores each function and each stack once. Ids increase, so a caller's id is lower than its
// callee's.
class StackTable {
 public:
  StackTable();
  StackTable(StackTable&&) = default;
  StackTable& operator=(StackTable&&) = default;

  FunctionId intern(const Function& function);
  StackId push(StackId caller, FunctionId function, int line);

  const Function& function(FunctionId id) const { return *functions_[id]; }
  const Frame& frame(StackId id) const { return frames_[id - 1]; }
  const Function& function_at(StackId id) const { return function(frame(id).function); }
  // Outermost first.
  std::vector<Frame> frames(StackId id) const;

  // Functions are numbered from 0, and stacks from 1.
  std::size_t function_count() const { return functions_.size(); }
  std::size_t stack_count() const { return frames_.size(); }

  // Every table has its own identity, so code that caches ids can tell when the table was replaced.
  std::uint64_t identity() const { return identity_; }

 private:
  struct Hash {
    std::size_t operator()(const Function& function) const;
  };

  StackId& place_of(const Frame& frame);

  std::uint64_t identity_;
  std::unordered_map<Function, FunctionId, Hash> function_ids_;
  std::vector<const Function*> functions_;
  // A hash table with open addressing, at most half full. It must be fast, because a reader builds
  // one for every chunk of every recording.
  std::vector<StackId> stack_ids_;
  std::vector<Frame> frames_;
};

// Copies stacks from one table into another, and remembers those it has copied.
class StackCopier {
 public:
  StackId copy(const StackTable& from, StackId stack, StackTable& to);

 private:
  std::uint64_t from_identity_ = 0;
  std::uint64_t to_identity_ = 0;
  std::vector<StackId> copied_;
  std::vector<std::optional<FunctionId>> functions_;
  std::vector<StackId> path_;
};

}  // namespace rv
