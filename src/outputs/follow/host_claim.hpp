#pragma once

#include <string>
#include <utility>

#include "analysis/read/outline.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "store/claims.hpp"
#include "store/writer_identity.hpp"

namespace rv {

// Elects the one follower on a host that writes an output for all its tasks. When that follower
// releases the claim or dies, the next to ask gets it.
//
// Each holder has a numbered claim, which says who it is and is later replaced by its note.
class HostClaim {
 public:
  HostClaim(const RecordingPath& own, const std::string& output)
      : own_(own), claims_(own), prefix_(format("{}.{}", output, WriterName::of(own).host)) {}

  // Returns whether this follower holds the claim now.
  bool try_take() {
    while (!is_held_ && is_vacated()) {
      ++number_;
      holder_.clear();
    }
    if (is_held_ || !holder_.empty()) return is_held_;
    // If the disk refuses the claim, nobody holds it, and the next call tries again.
    const WriterIdentity self = own_identity();
    const std::string text = format("{}\n{}\n{}\n{}\n{}\n", self.pid, self.start_ticks,
                                    self.pid_namespace, self.boot_id, own_.writer);
    is_held_ =
        claims_.claim(name(), text) && (claims_.is_alone() || claims_.text_of(name()) == text);
    return is_held_;
  }

  // Does nothing unless it is held.
  void release(const std::string& note = "") {
    if (std::exchange(is_held_, false)) claims_.rewrite(name(), format("{}{}", kReleased, note));
  }

  bool is_held() const { return is_held_; }
  bool is_first_holder() const { return number_ == 1; }
  // What the previous holder left. Empty if it died.
  const std::string& note() const { return note_; }

 private:
  static constexpr std::string_view kReleased = "released\n";

  std::string name() const { return format("{}.{}", prefix_, number_); }

  bool is_vacated() {
    // A claim is empty for a moment after it is made, and gone if the run's directory is deleted.
    if (std::string text = claims_.text_of(name()); !text.empty()) holder_ = std::move(text);
    if (holder_.empty()) return false;
    const bool is_released = holder_.starts_with(kReleased);
    note_ = is_released ? holder_.substr(kReleased.size()) : "";
    return is_released || has_died(holder_);
  }

  bool has_died(std::string_view holder) {
    const WriterIdentity self = own_identity();
    WriterIdentity process{.host = self.host};
    process.pid = parse_integer<int>(take_until(holder, '\n')).value_or(0);
    process.start_ticks = parse_integer<std::int64_t>(take_until(holder, '\n')).value_or(0);
    process.pid_namespace = take_until(holder, '\n');
    process.boot_id = take_until(holder, '\n');
    if (process.pid_namespace == self.pid_namespace && process.boot_id == self.boot_id)
      return is_known_gone(process);

    // A process in another container cannot be seen, but its recording stops growing.
    const RecordingPath path{own_.directory, own_.attempt, std::string(take_until(holder, '\n'))};
    const std::int64_t bytes = path.extent().bytes;
    const Nanos now = monotonic_now();
    // After a long pause, the holder was probably suspended too.
    const bool was_suspended = now - std::exchange(last_look_, now) > kLongestSilence / 2;
    if (std::exchange(holder_bytes_, bytes) != bytes || was_suspended) holder_bytes_since_ = now;
    return now - holder_bytes_since_ >= kLongestSilence;
  }

  RecordingPath own_;
  Claims claims_;
  std::string prefix_;
  int number_ = 1;      // Of the first claim that is not known to be vacated.
  std::string holder_;  // What that claim said when it was last read.
  bool is_held_ = false;
  std::string note_;

  // The size of the holder's recording, and since when it has had that size.
  std::int64_t holder_bytes_ = -1;
  Nanos holder_bytes_since_ = 0;
  Nanos last_look_ = 0;
};

}  // namespace rv
