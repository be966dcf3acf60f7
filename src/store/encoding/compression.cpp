#include "store/encoding/compression.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <new>

#include "store/encoding/frames.hpp"
#include "store/encoding/wire.hpp"

namespace rv {
namespace {

// Negative window bits select a raw stream, as frames have their own checksums. These sizes keep
// zlib's state near 80 KiB.
constexpr int kWindowBits = -14;
constexpr int kMemoryLevel = 5;
constexpr int kEffort = 3;

// Runs `step` until it leaves room in the output, which is how zlib says that it has no more.
template <class Step>
std::optional<std::string_view> run_zlib(z_stream& stream, std::string_view input,
                                         std::string& output, Step step) {
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  std::size_t length = 0;
  do {
    if (length > 2 * kLargestPayload) return std::nullopt;
    if (output.size() == length) output.resize(2 * length + 4096);
    stream.next_out = reinterpret_cast<Bytef*>(output.data() + length);
    stream.avail_out = static_cast<uInt>(output.size() - length);
    const int result = step(&stream, Z_SYNC_FLUSH);
    if (result != Z_OK && result != Z_BUF_ERROR) return std::nullopt;
    length = output.size() - stream.avail_out;
  } while (stream.avail_out == 0);
  return std::string_view(output.data(), length);
}

}  // namespace

Deflater::Deflater() : stream_(std::make_unique<z_stream>()) {
  if (deflateInit2(stream_.get(), kEffort, Z_DEFLATED, kWindowBits, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

Deflater::~Deflater() {
  deflateEnd(stream_.get());
}

std::string_view Deflater::compress(std::string_view bytes) {
  return run_zlib(*stream_, bytes, output_, deflate).value();
}

void Deflater::restart() {
  deflateReset(stream_.get());
}

Inflater::Inflater() : stream_(std::make_unique<z_stream>()) {
  if (inflateInit2(stream_.get(), -MAX_WBITS) != Z_OK) throw std::bad_alloc();
}

Inflater::~Inflater() {
  inflateEnd(stream_.get());
}

std::optional<std::string_view> Inflater::decompress(std::string_view piece) {
  return run_zlib(*stream_, piece, output_, inflate);
}

std::string_view Inflater::decompress_whole(std::string_view stream) {
  restart();
  const auto bytes = decompress(stream);
  wire::require(bytes.has_value());
  return *bytes;
}

std::string_view Inflater::peek(std::string_view stream, std::size_t size) {
  restart();
  if (output_.size() < size) output_.resize(size);
  stream_->next_in = reinterpret_cast<const Bytef*>(stream.data());
  stream_->avail_in = static_cast<uInt>(stream.size());
  stream_->next_out = reinterpret_cast<Bytef*>(output_.data());
  stream_->avail_out = static_cast<uInt>(size);
  inflate(stream_.get(), Z_SYNC_FLUSH);
  return {output_.data(), size - stream_->avail_out};
}

void Inflater::restart() {
  inflateReset(stream_.get());
}

}  // namespace rv
