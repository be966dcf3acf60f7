#pragma once

#include "store/recording_reader.hpp"

namespace rv {

// Folds only who took part in a recording, without their figures or stacks.
class SubjectFold : public RecordingSink {
 public:
  ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) override { return ChunkUse::Rollup; }
  void describe(const Subject& subject) override { total_.describe(subject); }
  void rollup(const Rollup& rollup) override {
    for (const auto& [id, one] : rollup.subjects) describe(one.subject);
  }

  const Rollup& total() const { return total_; }

 private:
  Rollup total_;
};

}  // namespace rv
