#include "probes/linux/host/traffic.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace rv {
namespace {

// With NVMe multipath, nvme0c1n2 is one route to the disk nvme0n2, and both list its traffic.
std::optional<std::string> disk_behind_nvme_route(const std::string& name) {
  if (!name.starts_with("nvme")) return std::nullopt;
  const auto controller = name.find('c');
  const auto space = name.find('n', controller);
  if (space == std::string::npos) return std::nullopt;
  return name.substr(0, controller) + name.substr(space);
}

void add_to(std::optional<double>& sum, std::optional<double> step) {
  if (step) sum = sum.value_or(0) + *step;
}

}  // namespace

HostTraffic::HostTraffic(std::string root, Kind kind)
    : root_(std::move(root)),
      kind_(kind),
      file_(root_ + (kind == Kind::Disks ? "/proc/diskstats" : "/proc/net/dev")) {}

HostTraffic::Step HostTraffic::read(std::string& buffer) {
  const std::string_view text = file_.read(buffer);
  const auto listed = kind_ == Kind::Disks ? parse_disk_bytes(text) : parse_network_bytes(text);
  const auto known = [this](const DeviceBytes& bytes) { return devices_.contains(bytes.name); };
  if (listed.size() != devices_.size() || !std::ranges::all_of(listed, known)) {
    choose_devices(listed);
  }

  Step sum;
  for (const DeviceBytes& bytes : listed) {
    Device& device = devices_.find(bytes.name)->second;
    const Step step{device.in.to(bytes.in), device.out.to(bytes.out)};
    if (!device.counted) continue;
    add_to(sum.in, step.in);
    add_to(sum.out, step.out);
  }
  return sum;
}

void HostTraffic::choose_devices(const std::vector<DeviceBytes>& listed) {
  const auto before = std::exchange(devices_, {});
  bool any_physical = false;
  for (const DeviceBytes& bytes : listed) {
    const std::string name(bytes.name);
    const auto known = before.find(name);
    Device& device = devices_[name];
    device = known != before.end() ? known->second : Device{.physical = is_physical(name)};
    any_physical = any_physical || device.physical;
  }

  const bool only_virtual_network = kind_ == Kind::Network && !any_physical;
  for (auto& [name, device] : devices_) {
    device.counted = device.physical || (only_virtual_network && name != "lo");
  }
  // For a multipath disk, count the routes and not the disk, because older kernels leave the disk's
  // own figures at zero.
  for (const auto& [name, device] : devices_) {
    const auto disk = devices_.find(disk_behind_nvme_route(name).value_or(""));
    if (device.physical && disk != devices_.end()) disk->second.counted = false;
  }
}

bool HostTraffic::is_physical(std::string name) const {
  // A container's eth0 is virtual, but it is the lowest layer that can be seen from inside.
  const bool is_ethernet = name.starts_with("eth") && name.find('.') == std::string::npos;
  if (kind_ == Kind::Network && is_ethernet) return true;

  std::ranges::replace(name, '/', '!');
  const char* folder = kind_ == Kind::Disks ? "/sys/block/" : "/sys/class/net/";
  return access((root_ + folder + name + "/device").c_str(), F_OK) == 0;
}

}  // namespace rv
