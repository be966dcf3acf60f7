#include "store/total_reader.hpp"

#include "store/encoding/index_coding.hpp"
#include "store/encoding/rollup_coding.hpp"

namespace rv {

TotalReader::TotalReader(FrameFile& file, std::uint64_t offset, Inflater& inflater)
    : inflater_(inflater) {
  const auto payload = file.payload_at(offset, FrameType::Total);
  if (!payload) return;
  wire::decodes([&] {
    const Total total = decode_total(*payload);
    briefs_ = total.briefs;
    rollup_ = decode_rollup(inflater_.decompress_whole(total.rollup));
  });
}

const Rollup* TotalReader::brief(std::size_t chunk) {
  const Rollup* brief = nullptr;
  const auto decode = [&] {
    if (!decoder_) {
      briefs_ = inflater_.decompress_whole(briefs_);
      decoder_.emplace(briefs_, *rollup_);
    }
    for (; decoded_ <= chunk; ++decoded_) brief = &decoder_->next();
  };
  is_damaged_ = is_damaged_ || !rollup_ || !wire::decodes(decode);
  return is_damaged_ ? nullptr : brief;
}

}  // namespace rv
