#include "outputs/last_word.hpp"

#include <algorithm>

#include "os/clock.hpp"
#include "os/wait.hpp"
#include "store/writer_identity.hpp"

namespace rv {
namespace {

std::string end_of(const RecordingPath& path) {
  return "ended." + path.writer;
}

bool is_lost(const RecordingPath& path) {
  constexpr Nanos kPatience = 5 * kSecond;
  const RunHeader header = read_header(path).value_or(RunHeader{});
  return is_known_gone(header.writer) || disk_time(path.directory) - path.extent().written_wall >=
                                             std::min(header.interval + kPatience, kLongestSilence);
}

bool have_all_ended(const RecordingPath& own, const Outline& outline, const Claims& claims) {
  // A task that has not shown up by then writes to another disk, or is not recorded.
  constexpr Nanos kTimeToShowUp = 3 * kSecond;
  const std::set<std::string> made = claims.made();
  const std::string launch = Seat::of(own).launch;
  int tasks = 0;
  for (const RecordingPath& path : list_recordings(own.directory)) {
    if (path.attempt != own.attempt || Seat::of(path).launch != launch) continue;
    if (!made.contains(end_of(path)) && !is_lost(path)) return false;
    ++tasks;
  }
  return tasks >= outline.header.launch.tasks ||
         outline.last_time - outline.header.began > kTimeToShowUp;
}

}  // namespace

bool has_last_word(const RecordingPath& own, const Outline& outline, const Claims& claims) {
  // Open MPI is among the launchers that kill the other tasks as soon as one has exited.
  constexpr Nanos kTimeToFollow = 500 * kMillisecond;
  constexpr Nanos kLongestTeardown = 60 * kSecond;
  claims.claim(end_of(own));
  const bool has_failed =
      outline.ending && outline.ending->exit.has_failed() && !outline.ending->stop_signal;
  if (!have_all_ended(own, outline, claims)) {
    if (!has_failed) return false;
    poll_until({}, monotonic_now() + kTimeToFollow);
  }
  return claims.claim_anew("summary", kLongestTeardown);
}

}  // namespace rv
