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
  std::vector<std::string> names;  // nvidia-smi's numbers, and UUIDs or their beginnings.
};

// Reads the value of --gpus. Throws UsageError.
GpuSelection parse_gpu_selection(std::string_view text);

// Below, a device is named by its position in `devices`, which is in nvidia-smi's order.

// The devices that a number or the beginning of a UUID names: all the slices of a divided GPU.
// Empty if it names none, or more than one GPU.
std::vector<std::size_t> find_gpus(std::span<const GpuDevice> devices, std::string_view name);

// "0 (NVIDIA H100, GPU-5e3c...), 1 (...)", for messages.
std::string list_gpus(std::span<const GpuDevice> devices);

struct CudaNumbering {
  std::vector<std::size_t> devices;  // cuda:0, cuda:1, ...
  // False where CUDA's order need not be nvidia-smi's, so that `devices` is a guess.
  bool provable = true;
};

// The devices that CUDA shows a process, from CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER.
CudaNumbering cuda_numbering(std::span<const GpuDevice> devices, const Environment& environment);

// The N of "cuda:N" or of a bare number; 0 for "cuda".
std::optional<std::size_t> cuda_index_in(std::string_view name);

// The devices that a process means by such a name, or by a UUID.
std::vector<std::size_t> find_job_gpus(std::span<const GpuDevice> devices, std::string_view name,
                                       const Environment& environment);

// The devices that Slurm or a container runtime says it gave the job.
std::vector<std::size_t> scheduled_gpus(std::span<const GpuDevice> devices,
                                        const Environment& environment);

}  // namespace rv
