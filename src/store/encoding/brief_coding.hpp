#pragma once

#include <string>
#include <utility>
#include <vector>

#include "model/rollup.hpp"
#include "store/encoding/wire.hpp"

// A chunk's brief is its rollup without stacks or quantiles. Each is stored as its difference from
// the brief before it.
namespace rv {

class BriefEncoder {
 public:
  struct SeriesEnd {
    std::pair<SubjectId, Metric> key;
    std::int64_t last = 0;
    Nanos last_time = 0;
  };

  void add(const Rollup& chunk);
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  std::vector<SeriesEnd> ends_;  // Of the last chunk, in order.
};

class BriefDecoder {
 public:
  // Briefs only number their subjects, which `total` describes. Both must outlive the decoder.
  BriefDecoder(std::string_view bytes, const Rollup& total) : integers_(bytes), total_(total) {}

  // Valid until the next call. Throws on malformed input.
  const Rollup& next();

 private:
  void take_series(SubjectRollup& subject);

  wire::Integers integers_;
  const Rollup& total_;
  Rollup brief_;  // Changed in place, since most chunks have the subjects of the one before.
};

}  // namespace rv
