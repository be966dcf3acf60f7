#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/launch.hpp"
#include "model/metrics.hpp"
#include "model/time.hpp"

namespace rv {

// Names a subject within one recorder's records. Unlike a pid, it is never reused.
using SubjectId = std::uint32_t;

inline constexpr SubjectId kNoSubject = 0;
inline constexpr SubjectId kJobSubject = 1;
inline constexpr SubjectId kHostSubject = 2;
inline constexpr SubjectId kRecorderSubject = 3;

class SubjectIds {
 public:
  SubjectId next() { return ++last_; }

 private:
  SubjectId last_ = kRecorderSubject;
};

// Both are empty while a process lives, and when its status could not be learned.
struct Exit {
  std::optional<int> code;
  std::optional<int> signal;

  bool has_failed() const { return signal || code.value_or(0) != 0; }
  bool operator==(const Exit&) const = default;
};

struct JobInfo {
  bool operator==(const JobInfo&) const = default;
};

struct HostInfo {
  bool operator==(const HostInfo&) const = default;
};

struct RecorderInfo {
  bool operator==(const RecorderInfo&) const = default;
};

struct ProcessInfo {
  int pid = 0;
  SubjectId parent = kNoSubject;
  std::string name;
  std::vector<std::string> command;
  bool is_root = false;     // The process that was started or attached to.
  std::optional<int> rank;  // As its environment has it. Readers want find_ranks().
  Exit exit;
  RankSource rank_source = RankSource::Local;

  bool operator==(const ProcessInfo&) const = default;
};

struct CgroupInfo {
  std::string path;
  int version = 2;

  bool operator==(const CgroupInfo&) const = default;
};

// Stored in recordings.
enum class Ownership : std::uint8_t { Unknown = 0, Exclusive = 1, Shared = 2 };

struct GpuInfo {
  std::string uuid;
  int index = 0;  // As nvidia-smi shows it; a MIG slice has its parent's.
  std::optional<int> mig_index;
  std::string name;
  Ownership ownership = Ownership::Unknown;  // The verdict on the run so far.
  // False withdraws a GPU that was described on a guess which later evidence contradicted.
  bool belongs_to_job = true;

  bool operator==(const GpuInfo&) const = default;
};

// One process of the job on one GPU.
struct GpuProcessInfo {
  SubjectId gpu = kNoSubject;
  SubjectId process = kNoSubject;

  bool operator==(const GpuProcessInfo&) const = default;
};

struct ThreadInfo {
  SubjectId process = kNoSubject;
  int tid = 0;  // 0 where the kernel's id for it is unknown.
  std::string name;

  bool operator==(const ThreadInfo&) const = default;
};

// The steps of one process.
struct StepperInfo {
  SubjectId process = kNoSubject;  // None if it ended before it was seen.

  bool operator==(const StepperInfo&) const = default;
};

// All the stretches, in any process, that the job gave one name.
struct PhaseInfo {
  std::string name;

  bool operator==(const PhaseInfo&) const = default;
};

// Phases that some thread had open together.
struct PhaseSetInfo {
  std::vector<std::string> names;

  bool operator==(const PhaseSetInfo&) const = default;
};

// Something that figures are about. Describing it again replaces what was said before, and a
// description with `ended` set is its last record.
struct Subject {
  // In the order of Scope.
  using Info = std::variant<JobInfo, ProcessInfo, RecorderInfo, CgroupInfo, HostInfo, GpuInfo,
                            GpuProcessInfo, ThreadInfo, StepperInfo, PhaseInfo, PhaseSetInfo>;

  SubjectId id = kNoSubject;
  Nanos began = 0;
  std::optional<Nanos> ended;
  Info info;

  Scope scope() const { return static_cast<Scope>(info.index()); }

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&info);
  }

  bool operator==(const Subject&) const = default;
};

}  // namespace rv
