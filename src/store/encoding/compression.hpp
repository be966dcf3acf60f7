#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's name.

namespace rv {

// Compresses into one raw deflate stream, piece by piece. Each piece can be inflated as soon as it
// and the earlier pieces have arrived, and is small because it refers back to them.
class Deflater {
 public:
  Deflater();
  ~Deflater();

  // The result is valid until the next call.
  std::string_view compress(std::string_view bytes);
  void restart();

 private:
  std::unique_ptr<z_stream_s> stream_;
  std::string output_;
};

class Inflater {
 public:
  Inflater();
  ~Inflater();

  // Empty if the piece is corrupt or inflates past the format's limit. Valid until the next call.
  std::optional<std::string_view> decompress(std::string_view piece);
  // Inflates a stream of one piece, and throws if it is malformed. Call restart() afterwards.
  std::string_view decompress_whole(std::string_view stream);
  // Inflates at most the first `size` bytes of a stream. Call restart() afterwards.
  std::string_view peek(std::string_view stream, std::size_t size);
  void restart();

 private:
  std::unique_ptr<z_stream_s> stream_;
  std::string output_;
};

}  // namespace rv
