#pragma once

#include <set>
#include <string>

#include "store/attempts.hpp"

namespace rv {

// Elects one of an attempt's followers for each piece of work that concerns them all. A claim is a
// file, made with O_EXCL. A recorder that is alone wins every claim, and makes no file.
class Claims {
 public:
  explicit Claims(const RecordingPath& own);

  bool is_alone() const { return writer_name_.launch.empty(); }

  // The winner's `text` is written to the claim.
  bool claim(const std::string& work, std::string_view text = "") const;
  // For work that may come up again: a claim that is older than `age` was for an earlier time.
  bool claim_anew(const std::string& work, Nanos age) const;
  std::set<std::string> made() const;

  // Empty if there is no such claim.
  std::string text_of(const std::string& work) const;
  void rewrite(const std::string& work, std::string_view text) const;
  // For a run that is being deleted.
  void delete_all() const;

 private:
  WriterName writer_name_;
  std::string folder_;
};

}  // namespace rv
