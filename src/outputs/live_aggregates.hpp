#pragma once

#include <list>
#include <string>

#include "analysis/summary.hpp"

namespace rv {

// Keeps the aggregate CSV of an attempt current.
class LiveAggregates {
 public:
  // An empty `path` is the usual place in the run's directory.
  LiveAggregates(RecordingPath own, std::string path);

  // Moves the file of the attempt before out of the way.
  void keep_earlier_file() const;
  void write(const std::vector<GpuSummary>& gpus);
  // Reads the GPUs of every task, unless it must rest to stay cheap.
  void write_for_all_tasks();

 private:
  // Folds only a recording's GPUs.
  struct Task : RecordingSink {
    explicit Task(const Recording& one) : recording(one), reader(one.path) {}

    ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) override { return ChunkUse::Rollup; }
    void rollup(const Rollup& chunk) override;
    void describe(const Subject& subject) override;
    void sample(const Sample& sample) override;

    Recording recording;
    RecordingReader reader;
    Rollup gpus;
  };

  void find_new_tasks();

  RecordingPath own_;
  bool is_usual_path_;
  std::string path_;
  std::string written_;
  bool has_warned_ = false;
  std::list<Task> tasks_;
  Nanos due_ = 0;
};

}  // namespace rv
