#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "probes/linux/host/host_files.hpp"
#include "probes/linux/host/pacing.hpp"
#include "probes/linux/host/polled_file.hpp"

namespace rv {

// Counts the bytes that pass through all disks, or all network interfaces, each byte once. The
// kernel counts the same byte at every layer, such as partition, RAID and volume, or bridge, bond
// and VLAN.
class HostTraffic {
 public:
  enum class Kind { Disks, Network };

  struct Step {
    std::optional<double> in;
    std::optional<double> out;
  };

  HostTraffic(std::string root, Kind kind);

  // The bytes since the last call. Devices may come and go.
  Step read(std::string& buffer);

 private:
  struct Device {
    bool physical = false;
    bool counted = false;
    CounterStep in;
    CounterStep out;
  };

  void choose_devices(const std::vector<DeviceBytes>& listed);
  bool is_physical(std::string name) const;

  std::string root_;
  Kind kind_;
  PolledFile file_;
  std::map<std::string, Device, std::less<>> devices_;
};

}  // namespace rv
