#pragma once

#include <array>
#include <cstdint>

#include "channel/board.hpp"

// What the library and the program say to each other. They may be installed separately, so every
// message starts with the version of these layouts, and of those in board.hpp and feed.hpp.
namespace rv::channel {

inline constexpr std::uint32_t kProtocolVersion = 1;

enum class Kind : std::uint32_t { None, Marks, Request, Answer, Verdict, Cue };

struct Header {
  std::uint32_t version = kProtocolVersion;
  Kind kind = Kind::None;
};

// Comes with a process's board.
struct Marks {
  static constexpr Kind kKind = Kind::Marks;
  Totals totals;
};

// Asks for a full sample now, and subscribes to the feed.
struct Request {
  static constexpr Kind kKind = Kind::Request;
  std::uint64_t number = 0;
};

// Sent once that sample is on disk, with the feed's memory.
struct Answer {
  static constexpr Kind kKind = Kind::Answer;
  std::uint64_t number = 0;
  Nanos time = 0;
  Nanos interval = 0;
  std::uint64_t feed_position = 0;
  std::int64_t attempt = 0;  // 0 if there is no recording.
  std::array<char, 128> writer{};
  std::array<char, 4096> directory{};
};

// The library starts the program under this name, with these two sockets.
inline constexpr const char* kWatcherName = "rv-watcher";
inline constexpr int kOwnerSocket = 3;
inline constexpr int kRequestSocket = 4;

// What the watcher is started for.
inline constexpr const char* kToRecord = "record";
inline constexpr const char* kToCheckOptions = "check";
inline constexpr const char* kToTakeSnapshot = "snapshot";

// The watcher's first word on the owner's socket, with any error. A second one holds a snapshot.
struct Verdict {
  static constexpr Kind kKind = Kind::Verdict;
  enum class Outcome : std::uint32_t { Ready, WrongCall, Failure };
  Outcome outcome = Outcome::Ready;
  std::array<char, 32764> text{};
};

// From the owner: the first begins the recording and the second ends it.
struct Cue {
  static constexpr Kind kKind = Kind::Cue;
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
