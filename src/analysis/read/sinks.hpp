#pragma once

#include <algorithm>
#include <vector>
#include "store/recording_reader.hpp"

// General sinks, from which the readers of a recording are put together.
namespace rv {

// A base for sinks that watch or filter a recording on its way to another sink.
class ForwardingSink : public RecordingSink {
 public:
  explicit ForwardingSink(RecordingSink& next) : next_(next) {}

  void header(const RunHeader& header) override { next_.header(header); }
  void chunk(const ClockPair& start) override { next_.chunk(start); }
  ChunkUse use_of_chunk(Nanos begin, Nanos end) override { return next_.use_of_chunk(begin, end); }
  bool wants_records_of(const Rollup& rollup, ChunkContents& contents) override {
    return next_.wants_records_of(rollup, contents);
  }
  bool takes_total(Nanos begin, Nanos end) const override { return next_.takes_total(begin, end); }
  void total_of_chunks(const Rollup& total, std::size_t chunks) override {
    next_.total_of_chunks(total, chunks);
  }
  void rollup(const Rollup& rollup) override { next_.rollup(rollup); }
  void ending(const RunEnding& ending) override { next_.ending(ending); }
  void describe(const Subject& subject) override { next_.describe(subject); }
  void sample(const Sample& sample) override { next_.sample(sample); }
  void stacks(const StackRound& round) override { next_.stacks(round); }
  void event(const Event& event) override { next_.event(event); }

 private:
  RecordingSink& next_;
};

// Sends one recording to several sinks. If any of them needs a chunk's records, all get them.
class TeeSink : public RecordingSink {
 public:
  void add(RecordingSink& sink) { branches_.push_back({&sink}); }

  void chunk(const ClockPair& start) override {
    for (Branch& branch : branches_) branch.use = ChunkUse::Records;
    send(&RecordingSink::chunk, start);
  }

  ChunkUse use_of_chunk(Nanos begin, Nanos end) override {
    // ChunkUse is ordered from the most detail to the least.
    ChunkUse most = ChunkUse::Neither;
    for (Branch& branch : branches_) {
      branch.use = branch.sink->use_of_chunk(begin, end);
      most = std::min(most, branch.use);
    }
    return most;
  }

  bool takes_total(Nanos begin, Nanos end) const override {
    return std::ranges::all_of(
        branches_, [&](const Branch& one) { return one.sink->takes_total(begin, end); });
  }

  void total_of_chunks(const Rollup& total, std::size_t chunks) override {
    for (const Branch& branch : branches_) branch.sink->total_of_chunks(total, chunks);
  }

  bool wants_records_of(const Rollup& rollup, ChunkContents& contents) override {
    bool is_wanted = false;
    for (const Branch& branch : branches_) {
      if (branch.use == ChunkUse::Rollup)
        is_wanted |= branch.sink->wants_records_of(rollup, contents);
    }
    return is_wanted;
  }

  void rollup(const Rollup& rollup) override {
    for (const Branch& branch : branches_) {
      if (branch.use != ChunkUse::Neither) branch.sink->rollup(rollup);
    }
  }

  void header(const RunHeader& header) override { send(&RecordingSink::header, header); }
  void ending(const RunEnding& ending) override { send(&RecordingSink::ending, ending); }
  void describe(const Subject& subject) override { send(&RecordingSink::describe, subject); }
  void sample(const Sample& sample) override { send(&RecordingSink::sample, sample); }
  void stacks(const StackRound& round) override { send(&RecordingSink::stacks, round); }
  void event(const Event& event) override { send(&RecordingSink::event, event); }

 private:
  struct Branch {
    RecordingSink* sink;
    ChunkUse use = ChunkUse::Records;  // What it asked for of the current chunk.
  };

  template <class Method, class Record>
  void send(Method method, const Record& record) {
    for (const Branch& branch : branches_) (branch.sink->*method)(record);
  }

  std::vector<Branch> branches_;
};

// Folds a recording into one rollup, from its totals and its chunks' rollups where it has those.
class TotalFold : public RecordingSink {
 public:
  bool takes_total(Nanos /*begin*/, Nanos /*end*/) const override { return true; }
  void total_of_chunks(const Rollup& total, std::size_t chunks) override {
    chunks_left_in_total_ = chunks;
    add(total);
  }
  void chunk(const ClockPair& /*start*/) override {
    is_in_total_ = chunks_left_in_total_ > 0;
    if (is_in_total_) --chunks_left_in_total_;
  }
  ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) override {
    return is_in_total_ ? ChunkUse::Neither : ChunkUse::Rollup;
  }
  void rollup(const Rollup& rollup) override {
    if (!is_in_total_) add(rollup);
  }
  void describe(const Subject& subject) override {
    if (!is_in_total_) total_.describe(subject);
  }
  void sample(const Sample& sample) override {
    if (!is_in_total_) total_.sample(sample);
  }
  void stacks(const StackRound& round) override {
    if (!is_in_total_) total_.stacks(round);
  }

  const Rollup& total() const { return total_; }

 protected:
  virtual void add(const Rollup& rollup) { total_.merge(rollup); }

  Rollup total_;
  std::size_t chunks_left_in_total_ = 0;
  bool is_in_total_ = false;  // The current chunk is already counted in `total_`.
};

// Collects a recording's subjects (processes, threads, GPUs and so on), without readings or stacks.
class SubjectFold : public TotalFold {
 public:
  void sample(const Sample& /*sample*/) override {}
  void stacks(const StackRound& /*round*/) override {}

 private:
  void add(const Rollup& rollup) override {
    for (const auto& [id, one] : rollup.subjects) total_.describe(one.subject);
  }
};

}  // namespace rv
