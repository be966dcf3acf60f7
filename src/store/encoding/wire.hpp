#pragma once

#include <algorithm>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

#include "model/time.hpp"

// Small additions to protozero, shared by the encoders and decoders of this folder.
namespace rv::wire {

// Thrown for a payload that passed its checksum but cannot be decoded.
class Malformed : public std::runtime_error {
 public:
  Malformed() : std::runtime_error("malformed record") {}
};

inline void require(bool condition) {
  if (!condition) throw Malformed();
}

// Runs `decode`, and returns false if the payload was malformed.
template <class Decode>
bool decodes(Decode decode) {
  try {
    decode();
    return true;
  } catch (const Malformed&) {
    return false;
  } catch (const protozero::exception&) {
    return false;
  }
}

// This arithmetic wraps around, so that any value survives encoding and no stored value can
// overflow.
inline std::int64_t plus(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

inline std::int64_t minus(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) - static_cast<std::uint64_t>(b));
}

// Times inside chunks are stored in microseconds.
inline std::int64_t to_micros(Nanos time) {
  return time / kMicrosecond;
}

// Readers add, subtract and scale times without checks, so decoders reject or clamp times beyond
// these limits.
inline constexpr Nanos kLongestUptime = Nanos{1} << 59;  // 18 years.
inline constexpr Nanos kLatestWall = Nanos{1} << 62;     // The year 2116.
inline constexpr Nanos kLongestSpan = Nanos{1} << 52;    // 52 days.

inline Nanos from_micros(std::int64_t micros) {
  require(micros >= -kLongestUptime / kMicrosecond && micros <= kLongestUptime / kMicrosecond);
  return micros * kMicrosecond;
}

inline Nanos as_span(Nanos span) {
  return std::clamp<Nanos>(span, 0, kLongestSpan);
}

// Walks a message. Unlike protozero's own getters, these check the wire type in every build.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  // Moves to the next field, skipping the value of this one if it was not read.
  bool next() {
    if (unread_) reader_.skip();
    unread_ = reader_.next();
    return unread_;
  }

  std::uint32_t number() const { return reader_.tag(); }

  std::int64_t integer() { return take(protozero::pbf_wire_type::varint).get_sint64(); }
  int small_integer() { return static_cast<int>(integer()); }
  double real() { return take(protozero::pbf_wire_type::fixed64).get_double(); }
  std::string_view bytes() {
    const auto view = take(protozero::pbf_wire_type::length_delimited).get_view();
    return {view.data(), view.size()};
  }

 private:
  protozero::pbf_reader& take(protozero::pbf_wire_type type) {
    require(reader_.wire_type() == type);
    unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool unread_ = false;
};

// Walks a packed field of signed integers.
class Integers {
 public:
  explicit Integers(std::string_view packed)
      : next_(packed.data()), end_(packed.data() + packed.size()) {}

  bool empty() const { return next_ == end_; }
  std::int64_t take() { return protozero::decode_zigzag64(protozero::decode_varint(&next_, end_)); }

 private:
  const char* next_;
  const char* end_;
};

inline void append_integer(std::string& packed, std::int64_t value) {
  protozero::add_varint_to_buffer(&packed, protozero::encode_zigzag64(value));
}

}  // namespace rv::wire
