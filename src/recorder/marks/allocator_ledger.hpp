#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>

#include "model/records.hpp"
#include "probes/nvidia/gpu_device.hpp"
#include "recorder/marks/board_reader.hpp"

namespace rv {

// Sums what the job's allocators report for each GPU, and splits that GPU's memory with it.
class AllocatorLedger {
 public:
  // A tick's reports replace those of the last.
  void begin_tick();
  // `sender` tells one process from another. Says in a notice what it cannot place.
  void add(std::uint64_t sender, const AllocatorReport& report, std::span<const GpuDevice> devices,
           Nanos now, RecordSink& sink);
  void forget(std::uint64_t sender);

  bool has(const std::string& uuid) const { return gpus_.contains(uuid); }
  // Adds their figures to a GPU's sample. A counter that begins here gets its zero in `sink`.
  void complete(const std::string& uuid, Sample& sample, RecordSink& sink);

 private:
  struct Source {
    std::string uuid;
    std::optional<double> failures;
  };
  struct Sums {
    Readings levels;
    std::optional<double> failures;
    bool has_sent_zero = false;
  };

  std::map<std::pair<std::uint64_t, std::string>, Source> sources_;
  std::map<std::string, Sums> gpus_;
  std::int64_t ticks_ = 0;
};

}  // namespace rv
