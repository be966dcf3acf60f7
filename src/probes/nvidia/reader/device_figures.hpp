#pragma once

#include <optional>

#include "model/readings.hpp"
#include "probes/nvidia/reader/driver.hpp"

namespace rv::gpu {

// Turns the driver's answers about one device into readings in base units. A figure whose call
// fails, or whose value cannot be true, is removed.
class DeviceFigures {
 public:
  DeviceFigures(const nvml::Library& library, Handles handles, const GpuDevice& device)
      : nvml_(library), handles_(handles), slice_(device.slice) {}

  nvml::Code read(DriverCall call);
  void forget(DriverCall call);
  void restart_activity() { has_earlier_ = false; }
  const Readings& readings() const { return readings_; }

 private:
  nvml::Code keep(nvml::Code code, Metric metric, double value, double least, double most);
  nvml::Code read_memory();
  nvml::Code read_utilization();
  nvml::Code read_clock(int clock, Metric metric);
  nvml::Code read_throttling();
  nvml::Code read_ecc(int kind, Metric metric);
  nvml::Code prepare_activity();
  nvml::Code read_activity();

  const nvml::Library& nvml_;
  Handles handles_;
  std::optional<GpuDevice::Slice> slice_;
  Readings readings_;
  nvml::GpmSample earlier_ = nullptr;
  nvml::GpmSample later_ = nullptr;
  bool has_earlier_ = false;
};

}  // namespace rv::gpu
