#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>

#include "model/records.hpp"
#include "probes/nvidia/gpu_device.hpp"
#include "recorder/marks/marks_reader.hpp"

namespace rv {

// Sums what the job's allocators report for each GPU, and uses the sums to split the job's GPU
// memory into live tensors, cache and context.
class AllocatorTotals {
 public:
  // Call at the start of each tick. Its reports replace those of the previous tick.
  void begin_tick();
  // `sender` identifies the process. A report that names no known GPU gives a notice.
  void add(std::uint64_t sender, const AllocatorReport& report, std::span<const GpuDevice> devices,
           Nanos now, RecordSink& sink);
  void forget(std::uint64_t sender);

  bool has(const std::string& uuid) const { return gpus_.contains(uuid); }
  // Adds the allocators' figures to a GPU's sample. When a counter first appears, a sample with its
  // starting zero is sent to `sink`.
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
