#include "store/encoding/detail_coding.hpp"

#include "store/encoding/messages.hpp"

namespace rv {
namespace {

// Fields 4, 5 and 7 hold the stack table.
enum DetailField : std::uint32_t { kSubject = 1, kSample = 2, kCarriedSample = 3, kRound = 6 };

// Each change is stored as the metric's number and the difference in its value. A figure that is no
// longer known is stored as the negated number alone.
void append_changes(std::string& packed, const Readings& before, const Readings& after) {
  auto old = before.begin();
  const auto append_lost = [&] { wire::append_integer(packed, -static_cast<int>(old++->metric)); };
  for (const auto [metric, value] : after) {
    while (old != before.end() && old->metric < metric) append_lost();
    const bool was_known = old != before.end() && old->metric == metric;
    const std::int64_t previous = was_known ? old++->stored : 0;
    if (was_known && previous == value) continue;
    wire::append_integer(packed, static_cast<int>(metric));
    wire::append_integer(packed, wire::minus(value, previous));
  }
  while (old != before.end()) append_lost();
}

void apply_changes(wire::Integers& integers, Readings& readings) {
  while (!integers.empty()) {
    const std::int64_t number = integers.take();
    wire::require(number >= -UINT16_MAX && number <= UINT16_MAX);
    const auto metric = static_cast<Metric>(std::abs(number));
    if (number < 0) {
      readings.erase(metric);
    } else {
      const std::int64_t change = integers.take();
      std::int64_t& stored = readings.stored_at(metric);
      stored = wire::plus(stored, change);
    }
  }
}

}  // namespace

void DetailEncoder::describe(const Subject& subject) {
  protozero::pbf_writer(pending_).add_bytes(kSubject, encode(subject));
  if (subject.ended) latest_.erase(subject.id);
}

// The span is usually the time since the series' previous record, so only the difference from that
// is stored. 0 means no span, so differences from 0 up are stored one higher.
void DetailEncoder::append_time(Nanos time, Nanos span, Nanos previous_time) {
  const std::int64_t micros = wire::to_micros(time);
  wire::append_integer(packed_, micros - std::exchange(micros_, micros));
  const std::int64_t excess = wire::to_micros(span) - (micros - wire::to_micros(previous_time));
  wire::append_integer(packed_, span == 0 ? 0 : excess < 0 ? excess : excess + 1);
}

void DetailEncoder::sample(const Sample& sample, bool carried) {
  Sample& latest = latest_[sample.subject];
  packed_.clear();
  wire::append_integer(packed_, sample.subject);
  append_time(sample.time, sample.span, latest.time);
  append_changes(packed_, latest.readings, sample.readings);
  protozero::pbf_writer(pending_).add_bytes(carried ? kCarriedSample : kSample, packed_);
  latest = sample;
}

void DetailEncoder::stacks(const StackRound& round) {
  protozero::pbf_writer message(pending_);
  stacks_.append_new(*round.table, message);
  packed_.clear();
  append_time(round.time, round.span, std::exchange(last_round_, round.time));
  for (const ThreadState& state : round.changed) stacks_.append_state(packed_, state);
  message.add_bytes(kRound, packed_);
}

void DetailDecoder::decode(std::string_view message, RecordSink& sink) {
  for (wire::Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case kSubject:
        if (const auto subject = decode_subject(fields.bytes())) {
          if (subject->ended) latest_.erase(subject->id);
          sink.describe(*subject);
        }
        break;
      case kSample: sink.sample(decode_sample(fields.bytes())); break;
      case kCarriedSample:
        if (const Sample& sample = decode_sample(fields.bytes()); send_carried_)
          sink.sample(sample);
        break;
      case kRound: decode_round(fields.bytes(), sink); break;
      default: stacks_.decode_field(fields);
    }
  }
}

void DetailDecoder::take_time(wire::Integers& integers, Nanos& time, Nanos& span) {
  micros_ = wire::plus(micros_, integers.take());
  const Nanos previous_time = std::exchange(time, wire::from_micros(micros_));
  const std::int64_t code = integers.take();
  span = code == 0
             ? 0
             : wire::as_span(time - previous_time + wire::from_micros(code < 0 ? code : code - 1));
}

const Sample& DetailDecoder::decode_sample(std::string_view packed) {
  wire::Integers integers(packed);
  const auto subject = static_cast<SubjectId>(integers.take());
  Sample& sample = latest_[subject];
  sample.subject = subject;
  take_time(integers, sample.time, sample.span);
  apply_changes(integers, sample.readings);
  return sample;
}

void DetailDecoder::decode_round(std::string_view packed, RecordSink& sink) {
  wire::Integers integers(packed);
  Nanos span = 0;
  take_time(integers, last_round_, span);
  changed_.clear();
  while (!integers.empty()) changed_.push_back(stacks_.take_state(integers));
  sink.stacks({.time = last_round_,
               .span = span,
               .table = &stacks_.table(),
               .changed = changed_,
               .lists_all = std::exchange(first_round_, false)});
}

}  // namespace rv
