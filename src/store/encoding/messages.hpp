#pragma once

#include <string>
#include <string_view>

#include "model/records.hpp"
#include "model/run.hpp"
#include "model/run_listing.hpp"

// The protobuf messages for records that are stored whole. Decoders throw on malformed input.
namespace rv {

std::string encode(const RunHeader& header);
std::string encode(const ClockPair& chunk_start);
std::string encode(const RunEnding& ending);
std::string encode(const Event& event);
std::string encode(const Subject& subject);
std::string encode(const RunListing& listing);

// Reads the format version from a header or a chunk start.
std::int64_t decode_format_version(std::string_view message);

RunHeader decode_header(std::string_view message);
ClockPair decode_chunk_start(std::string_view message);
RunEnding decode_ending(std::string_view message);
Event decode_event(std::string_view message);
RunListing decode_listing(std::string_view message);
// Empty for a kind of subject that only a later version knows.
std::optional<Subject> decode_subject(std::string_view message);

}  // namespace rv
