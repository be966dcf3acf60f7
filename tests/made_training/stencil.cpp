#include "stencil.hpp"

#include <protozero/pbf_writer.hpp>

#include "store/encoding/compression.hpp"
#include "store/encoding/messages.hpp"

namespace rv::test {
namespace {

// Fills a message up with a field that readers skip, so that the lengths around it stay true.
std::string padded(std::string message, std::size_t size) {
  constexpr int kUnknownField = 1000;
  constexpr std::size_t kTagAndLength = 3;
  const std::string filling(size - message.size() - kTagAndLength, ' ');
  protozero::pbf_writer(message).add_bytes(kUnknownField, filling);
  return message;
}

}  // namespace

Stencil::Stencil(const std::string& frames_file, const std::vector<Subject>& changing,
                 std::string_view marker) {
  originals_.reserve(changing.size());
  for (const Subject& subject : changing) originals_.push_back(encode(subject));
  FrameFile file(open_to_read(frames_file));
  Inflater inflater;
  Deflater deflater;
  Nanos chunk_start = 0;
  FrameType last = FrameType::Header;
  for (auto frame = file.find(0); frame; frame = file.find(frame->end())) {
    const FrameType type = frame->type;
    const bool is_first = std::exchange(last, type) != type;
    std::string_view payload = file.payload(*frame).value();
    if (type == FrameType::Header) continue;
    if (type == FrameType::ChunkStart) chunk_start = decode_chunk_start(payload).monotonic;
    const bool is_packed = type == FrameType::Detail || type == FrameType::Rollup;
    if (is_packed && is_first) inflater.restart();
    if (is_packed) payload = inflater.decompress(payload).value();

    Piece piece{.type = type, .chunk_start = chunk_start};
    const bool changes = is_packed && payload.find(marker) != payload.npos;
    for (std::size_t i = 0; changes && i < originals_.size(); ++i) {
      if (const auto at = payload.find(originals_[i]); at != payload.npos)
        piece.places.emplace_back(at, i);
    }
    if (piece.places.empty()) {
      append_frame(piece.bytes, type, is_packed ? deflater.compress(payload) : payload);
    } else {
      piece.bytes = payload;
      // What follows must not refer back to bytes that will differ.
      deflater.restart();
    }
    pieces_.push_back(std::move(piece));
  }
}

std::string Stencil::copy(const RunHeader& header, const std::vector<Subject>& subjects,
                          Nanos until) const {
  std::vector<std::string> messages;
  messages.reserve(subjects.size());
  for (std::size_t i = 0; i < subjects.size(); ++i)
    messages.push_back(padded(encode(subjects[i]), originals_.at(i).size()));
  std::string file;
  append_frame(file, FrameType::Header, encode(header));
  Deflater deflater;
  for (const Piece& piece : pieces_) {
    if (piece.chunk_start >= until) break;
    if (piece.places.empty()) {
      file += piece.bytes;
      continue;
    }
    std::string payload = piece.bytes;
    for (const auto& [at, subject] : piece.places)
      payload.replace(at, messages[subject].size(), messages[subject]);
    deflater.restart();
    append_frame(file, piece.type, deflater.compress(payload));
  }
  return file;
}

}  // namespace rv::test
