#pragma once

#include <zlib.h>

#include <string>

#include "model/error.hpp"

namespace rv {

// Throws Error if the bytes are too many for one call of zlib.
inline std::string gzip(std::string bytes) {
  constexpr int kWithGzipHeader = MAX_WBITS + 16;
  z_stream stream{};
  int result = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kWithGzipHeader,
                            MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  if (result == Z_OK) result = deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  if (result != Z_STREAM_END || stream.total_in != bytes.size())
    throw Error("the output is too large to compress; narrow it with --since or --process");
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace rv
