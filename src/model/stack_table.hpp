#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace rv {

// Stored in recordings.
enum class Language : std::uint8_t { Python = 0, Native = 1 };

struct Function {
  std::string name;
  std::string file;
  int first_line = 0;
  Language language = Language::Python;

  bool operator==(const Function&) const = default;
};

using FunctionId = std::uint32_t;

// Names a whole stack by its innermost frame.
using StackId = std::uint32_t;
inline constexpr StackId kEmptyStack = 0;

struct Frame {
  StackId caller = kEmptyStack;
  FunctionId function = 0;
  int line = 0;  // 0 where unknown.

  bool operator==(const Frame&) const = default;
};

// Holds each function and each stack once. Ids count up, so a caller's is below its callee's.
class StackTable {
 public:
  StackTable();
  StackTable(StackTable&&) = default;
  StackTable& operator=(StackTable&&) = default;

  FunctionId intern(const Function& function);
  StackId push(StackId caller, FunctionId function, int line);

  const Function& function(FunctionId id) const { return *functions_[id]; }
  const Frame& frame(StackId id) const { return frames_[id - 1]; }
  // Outermost first.
  std::vector<Frame> frames(StackId id) const;

  // Functions are numbered from 0, and stacks from 1.
  std::size_t function_count() const { return functions_.size(); }
  std::size_t stack_count() const { return frames_.size(); }

  // Differs between any two tables, so that ids remembered from a replaced one are noticed.
  std::uint64_t identity() const { return identity_; }

 private:
  struct Hash {
    std::size_t operator()(const Function& function) const;
  };

  StackId& place_of(const Frame& frame);

  std::uint64_t identity_;
  std::unordered_map<Function, FunctionId, Hash> function_ids_;
  std::vector<const Function*> functions_;
  // Open addressing, at most half full: a reader builds a table for every chunk of every recording.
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
