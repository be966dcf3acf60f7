#pragma once

#include <optional>
#include <string>

#include "store/encoding/brief_coding.hpp"
#include "store/encoding/compression.hpp"
#include "store/encoding/frames.hpp"

namespace rv {

// Reads a total, and then as many of its briefs as are needed.
class TotalReader {
 public:
  TotalReader(FrameFile& file, std::uint64_t offset, Inflater& inflater);
  TotalReader(const TotalReader&) = delete;
  TotalReader& operator=(const TotalReader&) = delete;

  // Null if it is damaged.
  const Rollup* rollup() const { return rollup_ ? &*rollup_ : nullptr; }
  // Chunks must be asked for in order. Null if the brief is damaged. Valid until the next call.
  const Rollup* brief(std::size_t chunk);

 private:
  Inflater& inflater_;
  std::optional<Rollup> rollup_;
  std::string briefs_;  // Deflated until the first is needed.
  std::optional<BriefDecoder> decoder_;
  std::size_t decoded_ = 0;
  bool is_damaged_ = false;
};

}  // namespace rv
