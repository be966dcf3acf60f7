#pragma once

#include <array>
#include <cstdint>

#include "channel/shared_marks.hpp"

// The messages between the library and the program. The two may be installed separately, so every
// message starts with this version. It also covers shared_marks.hpp and sample_ring.hpp.
namespace rv::channel {

inline constexpr std::uint32_t kProtocolVersion = 1;

enum class MessageKind : std::uint32_t {
  None,
  Marks,
  SampleRequest,
  SampleReply,
  WatcherReply,
  StartStopRequest,
  BlockError,
  // The rest are lists of NAME=VALUE. See send_texts().
  // A recorder's options that a watch must respect. It comes before the first SampleReply.
  RecorderSettings,
  // The job's name, tags and setup. A recorder that sent no RecorderSettings is too old for it.
  Labels
};

struct MessageHeader {
  std::uint32_t version = kProtocolVersion;
  MessageKind kind = MessageKind::None;
};

// Sent to a recorder with the descriptor of a process's SharedMarks.
struct Marks {
  static constexpr MessageKind kKind = MessageKind::Marks;
  MarkTotals totals;
};

// Asks a recorder for a full sample now, and subscribes to its SampleRing.
struct SampleRequest {
  static constexpr MessageKind kKind = MessageKind::SampleRequest;
  std::uint64_t number = 0;
};

// Sent once that sample is on disk, with the descriptor of the SampleRing.
struct SampleReply {
  static constexpr MessageKind kKind = MessageKind::SampleReply;
  std::uint64_t number = 0;
  Nanos time = 0;
  Nanos interval = 0;
  std::uint64_t ring_position = 0;
  std::int64_t attempt = 0;  // 0 if there is no recording.
  std::array<char, 128> writer{};
  std::array<char, 4096> directory{};
};

// The traceback of an exception that is leaving a watched block.
struct BlockError {
  static constexpr MessageKind kKind = MessageKind::BlockError;
  std::array<char, 32000> text{};
};

// The library starts the program under this name, with these two sockets. That process is the
// watcher, and the process that started it is its owner.
inline constexpr const char* kWatcherName = "rv-watcher";
inline constexpr int kOwnerSocket = 3;
inline constexpr int kRequestSocket = 4;

// The purposes for which a watcher can be started.
inline constexpr const char* kToRecord = "record";
inline constexpr const char* kToCheckOptions = "check";
inline constexpr const char* kToTakeSnapshot = "snapshot";

// The watcher's first message to its owner, which says whether it is ready, or why not. When it
// takes a snapshot, a second reply holds the result.
struct WatcherReply {
  static constexpr MessageKind kKind = MessageKind::WatcherReply;
  enum class Outcome : std::uint32_t { Ready, WrongCall, Failure };
  Outcome outcome = Outcome::Ready;
  std::array<char, 32764> text{};
};

// Sent by the owner. The first request starts the recording, and the second stops it.
struct StartStopRequest {
  static constexpr MessageKind kKind = MessageKind::StartStopRequest;
};

template <std::size_t kSize>
void put_text(std::array<char, kSize>& field, std::string_view text) {
  field[text.copy(field.data(), kSize - 1)] = '\0';
}

template <std::size_t kSize>
std::string_view text_of(const std::array<char, kSize>& field) {
  return {field.begin(), std::ranges::find(field, '\0')};
}

}  // namespace rv::channel
