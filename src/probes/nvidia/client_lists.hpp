#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "probes/nvidia/nvml.hpp"
#include "probes/nvidia/protocol.hpp"

namespace rv::gpu {

// Parses `count` process entries from a buffer that was zero before the driver wrote to it.
// Drivers have changed the entry's size unannounced, so a size that leaves bytes unexplained or
// gives impossible pids yields to one that fits. Empty if none does.
std::optional<std::vector<GpuClient>> parse_clients(std::span<const std::byte> buffer,
                                                    std::size_t count, std::size_t expected_size);

// Calls the newest version of a process list that the library has. Sets only pids and memory.
nvml::Code read_clients(const nvml::Library& library, const nvml::ProcessListFunctions& list,
                        nvml::Device device, std::vector<GpuClient>& clients);

// Each process's mean load in the samples newer than `last_seen`, which is advanced.
nvml::Code read_client_loads(const nvml::Library& library, nvml::Device device,
                             nvml::Wide& last_seen, std::vector<ClientLoad>& loads);

}  // namespace rv::gpu
