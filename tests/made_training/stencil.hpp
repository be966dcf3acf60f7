#pragma once

#include <string>
#include <utility>
#include <vector>

#include "model/run.hpp"
#include "store/encoding/frames.hpp"

namespace rv::test {

// A recording from which others are copied, far more quickly than they could be written. Only the
// header and the frames that describe certain subjects are made anew.
class Stencil {
 public:
  // Each of the `changing` has `marker` in one of its texts.
  Stencil(const std::string& frames_file, const std::vector<Subject>& changing,
          std::string_view marker);

  // `subjects` replace those that change, and must each encode to at least three bytes fewer.
  // The copy stops short, with no ending, at the first chunk that begins at `until` or later.
  std::string copy(const RunHeader& header, const std::vector<Subject>& subjects,
                   Nanos until) const;

 private:
  struct Piece {
    FrameType type = FrameType::Detail;
    std::string bytes;  // Whole frames; or, if it has places, one's inflated payload.
    std::vector<std::pair<std::size_t, std::size_t>> places;  // An offset, and the subject there.
    Nanos chunk_start = 0;
  };

  std::vector<std::string> originals_;
  std::vector<Piece> pieces_;
};

}  // namespace rv::test
