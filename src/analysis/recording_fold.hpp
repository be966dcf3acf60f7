#pragma once

#include <string>
#include <vector>

#include "store/recording_reader.hpp"

namespace rv {

// Folds a recording into one rollup, from the rollups of its chunks where they exist.
class RecordingFold : public RecordingSink {
 public:
  ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) override { return ChunkUse::Rollup; }
  void rollup(const Rollup& rollup) override { total_.merge(rollup); }
  void describe(const Subject& subject) override { total_.describe(subject); }
  void sample(const Sample& sample) override { total_.sample(sample); }
  void stacks(const StackRound& round) override { total_.stacks(round); }
  void event(const Event& event) override;

  const Rollup& total() const { return total_; }
  // Each notice is listed once, and of the other events the first thousand.
  const std::vector<std::string>& notices() const { return notices_; }
  const std::vector<Event>& events() const { return events_; }

 private:
  Rollup total_;
  std::vector<std::string> notices_;
  std::vector<Event> events_;
};

}  // namespace rv
