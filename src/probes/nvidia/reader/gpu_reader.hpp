#pragma once

namespace rv {

// The main function of the GPU reader, the only process that loads NVML. Returns its exit status.
int run_gpu_reader();

}  // namespace rv
