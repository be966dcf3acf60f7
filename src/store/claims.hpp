#pragma once

#include <optional>
#include <set>
#include <string>

#include "store/attempts.hpp"

namespace rv {

// Elects one of an attempt's followers for each piece of work that concerns them all. A claim is an
// empty file, made with O_EXCL. A recorder that is alone wins every claim, and makes no file.
class Claims {
 public:
  explicit Claims(const RecordingPath& own);

  bool is_alone() const { return seat_.launch.empty(); }

  bool claim(const std::string& work) const;
  // For work that may come up again: a claim that is older than `age` was for an earlier time.
  bool claim_anew(const std::string& work, Nanos age) const;
  bool claim_for_host(const std::string& work) const { return claim(work + '.' + seat_.host); }
  std::set<std::string> made() const;

  // Leaves unfinished work to the one other follower on this host that gets its note.
  void hand_on(const std::string& work, const std::string& note) const;
  std::optional<std::string> take_over(const std::string& work) const;

 private:
  Seat seat_;
  std::string folder_;
};

}  // namespace rv
