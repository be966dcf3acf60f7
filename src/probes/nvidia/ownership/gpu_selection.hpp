#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "probes/nvidia/gpu_device.hpp"

namespace rv {

struct GpuSelection {
  enum class Mode { Automatic, All, None, Named };

  Mode mode = Mode::Automatic;
  std::vector<std::string> names;  // nvidia-smi's numbers, and UUIDs or their prefixes.
};

// Reads the value of --gpus. Throws UsageError.
GpuSelection parse_gpu_selection(std::string_view text);

// The functions below identify a device by its position in `devices`, which is in nvidia-smi's
// order.

// Returns the devices that a number or a UUID prefix names. For a GPU with MIG, these are all its
// slices. Empty if it names no GPU, or more than one.
std::vector<std::size_t> find_gpus(std::span<const GpuDevice> devices, std::string_view name);

// Lists the GPUs for a message, as in "0 (NVIDIA H100, GPU-5e3c...), 1 (...)".
std::string list_gpus(std::span<const GpuDevice> devices);

struct CudaNumbering {
  std::vector<std::size_t> devices;  // cuda:0, cuda:1, ...
  // False if CUDA's order may differ from nvidia-smi's. `devices` is then a guess.
  bool provable = true;
};

// The devices that CUDA shows a process, from CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER.
CudaNumbering cuda_numbering(std::span<const GpuDevice> devices, const Variables& environment);

// Returns the N of "cuda:N" or of a bare number, and 0 for "cuda".
std::optional<std::size_t> cuda_index_in(std::string_view name);

// Returns the devices that such a name, or a UUID, means in a process with this environment.
std::vector<std::size_t> find_job_gpus(std::span<const GpuDevice> devices, std::string_view name,
                                       const Variables& environment);

// The devices that Slurm or a container runtime says it gave the job.
std::vector<std::size_t> scheduled_gpus(std::span<const GpuDevice> devices,
                                        const Variables& environment);

}  // namespace rv
