// Usage: repeated_run SOURCE DIRECTORY SECONDS MAX_SIZE
// Writes a long run in a short time, by passing the second minute of a real recording through the
// real writer again and again, with the clock and the counters moved on.

#include <iostream>
#include <map>
#include <thread>
#include <variant>

#include "model/error.hpp"
#include "store/recording_reader.hpp"
#include "store/recording_writer.hpp"

namespace rv {
namespace {

struct Round {
  Nanos time;
  Nanos span;
  std::vector<ThreadState> changed;
};

// The records of a recording's second chunk, and the subjects that lived then.
struct SecondMinute : RecordingSink {
  RunHeader run;
  std::vector<Nanos> chunk_starts;
  std::map<SubjectId, Subject> subjects;
  std::vector<std::variant<Sample, Round>> records;
  StackTable table;
  StackCopier copier;

  bool is_within() const { return chunk_starts.size() == 2; }

  void header(const RunHeader& header) override { run = header; }
  void chunk(const ClockPair& start) override { chunk_starts.push_back(start.monotonic); }
  void event(const Event& /*event*/) override {}
  void describe(const Subject& subject) override {
    if (is_within()) subjects.try_emplace(subject.id, subject);
  }
  void sample(const Sample& sample) override {
    if (is_within()) records.emplace_back(sample);
  }
  void stacks(const StackRound& round) override {
    if (!is_within()) return;
    Round copy{round.time, round.span, {round.changed.begin(), round.changed.end()}};
    for (ThreadState& state : copy.changed) {
      state.stack = copier.copy(*round.table, state.stack, table);
    }
    records.emplace_back(std::move(copy));
  }
};

// Moves each sample on by one turn: a counter by as much as it grew in the minute.
void move_on(SecondMinute& minute, Nanos length) {
  std::map<SubjectId, std::pair<Readings, Readings>> ends;
  for (const auto& record : minute.records) {
    if (const auto* sample = std::get_if<Sample>(&record)) {
      ends.try_emplace(sample->subject, sample->readings, Readings()).first->second.second =
          sample->readings;
    }
  }
  for (auto& record : minute.records) {
    std::visit([&](auto& one) { one.time += length; }, record);
    auto* sample = std::get_if<Sample>(&record);
    if (sample == nullptr) continue;
    const auto& [first, last] = ends.at(sample->subject);
    for (const auto [metric, value] : sample->readings) {
      if (find_metric(metric)->kind != MetricKind::Counter) continue;
      const std::int64_t growth =
          last.get_stored(metric).value_or(value) - first.get_stored(metric).value_or(value);
      if (growth != 0) sample->readings.set_stored(metric, value + growth);
    }
  }
}

bool repeat(const std::string& source, const std::string& directory, Nanos duration,
            std::int64_t max_size) {
  SecondMinute minute;
  RecordingReader(list_recordings(source).at(0)).read(minute);
  if (minute.chunk_starts.size() < 3) throw Error("the recording must last over two minutes");
  const Nanos length = minute.chunk_starts[2] - minute.chunk_starts[1];

  RunHeader header = minute.run;
  Nanos now = header.began = minute.chunk_starts[1];
  RecordingWriter writer(header, {{{directory}}, max_size, [](auto*) {}, [](auto&) {}},
                         [&] { return header.began_wall + now - header.began; });
  for (const auto& [id, subject] : minute.subjects) writer.describe(subject);
  for (; now < header.began + duration; move_on(minute, length)) {
    for (const auto& record : minute.records) {
      if (const auto* round = std::get_if<Round>(&record)) {
        writer.stacks({round->time, round->span, &minute.table, round->changed});
        continue;
      }
      const auto& sample = std::get<Sample>(record);
      writer.sample(sample);
      now = std::max(now, sample.time);
      if (sample.subject == kJobSubject && now >= writer.flush_due()) writer.flush(now);
    }
    // A writer that runs too far ahead of its disk drops samples.
    while (!writer.is_on_disk()) std::this_thread::yield();
  }
  return writer.close({.time = now, .exit = {.code = 0}}, 60 * kSecond);
}

}  // namespace
}  // namespace rv

int main(int count, char** arguments) {
  try {
    const std::vector<std::string> words(arguments, arguments + count);
    return rv::repeat(words.at(1), words.at(2), std::stoi(words.at(3)) * rv::kSecond,
                      std::stoll(words.at(4)))
               ? 0
               : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
