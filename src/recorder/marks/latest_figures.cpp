#include "recorder/marks/latest_figures.hpp"

#include "model/format.hpp"
#include "os/clock.hpp"

namespace rv {
namespace {

// A whole value gets ".0", so that Python reads a float. From fmt 10, "{:#}" gives "2.", not JSON.
std::string as_json_real(double value) {
  const std::string text = format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

void append_figures(std::string& json, std::string_view prefix, const Readings& readings) {
  for (const auto [metric, stored] : readings) {
    const MetricInfo& info = *find_metric(metric);
    const bool is_whole = to_stored(metric, 1) == 1;
    json.append(",\"").append(prefix).append(info.name).append("\":");
    json += is_whole ? std::to_string(stored) : as_json_real(from_stored(metric, stored));
  }
}

}  // namespace

void LatestFigures::describe(const Subject& subject) {
  const auto* gpu = subject.as<GpuInfo>();
  if (gpu == nullptr) return;
  if (subject.ended) {
    gpus.erase(subject.id);
  } else {
    gpus[subject.id].info = *gpu;
  }
}

void LatestFigures::take(const Sample& sample) {
  if (sample.subject == kJobSubject) {
    job = sample;
  } else if (sample.subject == kHostSubject) {
    host = sample.readings;
  } else if (const auto gpu = gpus.find(sample.subject); gpu != gpus.end()) {
    gpu->second.readings = sample.readings;
    if (const auto energy = sample.readings.get(Metric::GpuEnergy)) {
      gpu->second.energy_so_far = energy;
    }
  }
}

std::string LatestFigures::as_flat_json(Nanos began) const {
  const Nanos wall = wall_now() - (monotonic_now() - job.time);
  std::string json = format(R"({{"time":{:.6f},"elapsed_seconds":{:.6f})", to_seconds(wall),
                            to_seconds(job.time - began));
  append_figures(json, "", job.readings);
  append_figures(json, "", host);
  for (const auto& [id, gpu] : gpus) {
    const std::string slice = gpu.info.mig_index ? format("mig{}_", *gpu.info.mig_index) : "";
    append_figures(json, format("gpu{}_{}", gpu.info.index, slice), gpu.readings);
  }
  return json + '}';
}

}  // namespace rv
