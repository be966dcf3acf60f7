#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "probes/nvidia/protocol.hpp"
#include "probes/nvidia/reader/nvml.hpp"

namespace rv::gpu {

// Parses `count` process entries from a buffer that was zeroed before the driver wrote to it.
// Drivers have changed the entry's size without notice. So if the expected size leaves data over or
// gives impossible pids, larger sizes are tried. Empty if none fits.
std::optional<std::vector<GpuClient>> parse_clients(std::span<const std::byte> buffer,
                                                    std::size_t count, std::size_t expected_size);

// Calls the newest version of a process list that the library has. Sets only pids and memory.
nvml::Code read_clients(const nvml::Library& library, const nvml::ProcessListFunctions& list,
                        nvml::Device device, std::vector<GpuClient>& clients);

// Reads each process's mean utilization from the samples newer than `last_seen`, and advances
// `last_seen`.
nvml::Code read_client_loads(const nvml::Library& library, nvml::Device device,
                             nvml::Wide& last_seen, std::vector<ClientLoad>& loads);

}  // namespace rv::gpu
