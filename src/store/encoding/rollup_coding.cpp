#include "store/encoding/rollup_coding.hpp"

#include <bit>
#include <utility>

#include "store/encoding/messages.hpp"
#include "store/encoding/stack_coding.hpp"

namespace rv {
namespace {

// Fields 4, 5 and 7 hold the stack table.
enum RollupField : std::uint32_t {
  kLastTime = 1,
  kRolledUpSubject = 2,
  kSeries = 3,  // Belongs to the subject in the field before it.
  kProfile = 6,
};

// Values are stored as differences from their neighbours, which are mostly zero.
std::string encode_series(Metric metric, const Statistics& series, Nanos last_time) {
  std::string packed;
  for (const std::int64_t value :
       {static_cast<std::int64_t>(metric), series.first, wire::minus(series.last, series.first),
        wire::minus(series.min, series.first), wire::minus(series.max, series.last),
        wire::to_micros(last_time - series.first_time),
        wire::to_micros(last_time - series.last_time)}) {
    wire::append_integer(packed, value);
  }
  if (series.buckets.empty()) return packed;
  wire::append_integer(packed, std::bit_cast<std::int64_t>(series.weighted_sum));
  std::int32_t previous = 0;
  for (const auto [index, weight] : series.buckets) {
    wire::append_integer(packed, index - std::exchange(previous, index));
    wire::append_integer(packed, wire::to_micros(weight));
  }
  return packed;
}

void decode_series(std::string_view packed, Nanos last_time, SubjectRollup& subject) {
  wire::Integers integers(packed);
  Statistics& series = subject.series[static_cast<Metric>(integers.take())];
  series = {};
  series.first = integers.take();
  series.last = wire::plus(series.first, integers.take());
  series.min = wire::plus(series.first, integers.take());
  series.max = wire::plus(series.last, integers.take());
  series.first_time = last_time - wire::from_micros(integers.take());
  series.last_time = last_time - wire::from_micros(integers.take());
  if (integers.empty()) return;
  series.weighted_sum = std::bit_cast<double>(integers.take());
  for (std::int64_t index = 0; !integers.empty();) {
    index = wire::plus(index, integers.take());
    wire::require(index >= 0 && index <= INT16_MAX);
    const Nanos weight = wire::as_span(wire::from_micros(integers.take()));
    series.buckets.push_back({static_cast<std::int32_t>(index), weight});
    series.weight = wire::plus(series.weight, weight);
  }
}

void append_weight(std::string& packed, Profile::Weight weight) {
  wire::append_integer(packed, wire::to_micros(weight.time));
  wire::append_integer(packed, weight.samples);
}

Profile::Weight take_weight(wire::Integers& integers) {
  return {wire::as_span(wire::from_micros(integers.take())),
          std::clamp<std::int64_t>(integers.take(), 0, INT32_MAX)};
}

Profile decode_profile(std::string_view packed, StackDecoder stacks) {
  wire::Integers integers(packed);
  const Profile::Weight rounds = take_weight(integers);
  Profile::Entries entries;
  while (!integers.empty()) {
    const ThreadState state = stacks.take_state(integers);
    const Profile::Weight weight = take_weight(integers);
    if (state.stack != kEmptyStack) entries.emplace_back(state, weight);
  }
  return {std::move(stacks.table()), std::move(entries), rounds};
}

}  // namespace

std::string encode(const Rollup& rollup) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  message.add_sint64(kLastTime, wire::to_micros(rollup.last_time));
  for (const auto& [id, subject] : rollup.subjects) {
    message.add_bytes(kRolledUpSubject, encode(subject.subject));
    for (const auto& [metric, series] : subject.series) {
      message.add_bytes(kSeries, encode_series(metric, series, rollup.last_time));
    }
  }

  StackEncoder stacks;
  stacks.append_new(rollup.profile.table(), message);
  std::string packed;
  append_weight(packed, rollup.profile.rounds());
  for (const auto& [state, weight] : rollup.profile.entries()) {
    stacks.append_state(packed, state);
    append_weight(packed, weight);
  }
  message.add_bytes(kProfile, packed);
  return bytes;
}

Nanos decode_rollup_time(std::string_view start) {
  wire::Fields fields(start);
  wire::require(fields.next() && fields.number() == kLastTime);
  return wire::from_micros(fields.integer());
}

Rollup decode_rollup(std::string_view message, bool with_statistics) {
  Rollup rollup;
  StackDecoder stacks;
  SubjectRollup* current = nullptr;
  for (wire::Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case kLastTime: rollup.last_time = wire::from_micros(fields.integer()); break;
      case kRolledUpSubject: {
        auto subject = decode_subject(fields.bytes());
        current = subject ? &rollup.subjects[subject->id] : nullptr;
        if (subject) current->subject = std::move(*subject);
        break;
      }
      case kSeries:
        if (current != nullptr && with_statistics)
          decode_series(fields.bytes(), rollup.last_time, *current);
        break;
      case kProfile:
        rollup.profile = decode_profile(fields.bytes(), std::exchange(stacks, {}));
        break;
      default: stacks.decode_field(fields);
    }
  }
  return rollup;
}

}  // namespace rv
