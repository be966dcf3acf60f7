#include "probes/nvidia/reader/nvml.hpp"

#include <dlfcn.h>

#include <string_view>

#include "model/format.hpp"

namespace rv::nvml {
namespace {

void* open_library(std::string& problem) {
  // Some container platforms and WSL mount the driver where the loader may not look.
  for (const char* path : {"libnvidia-ml.so.1", "/usr/local/nvidia/lib64/libnvidia-ml.so.1",
                           "/usr/lib/wsl/lib/libnvidia-ml.so.1"}) {
    if (void* handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL)) return handle;
    const std::string_view error = dlerror();
    const bool absent = error.starts_with(path) && error.ends_with("No such file or directory");
    if (!absent && problem.empty()) problem = error;
  }
  return nullptr;
}

}  // namespace

std::string describe(Code code) {
  switch (code) {
    case kNotSupported: return "not supported";
    case kNoPermission: return "no permission";
    case kDriverNotLoaded: return "the driver is not loaded";
    case kTimeout: return "the driver timed out";
    case kFunctionNotFound: return "the driver is too old";
    case kGpuIsLost: return "the GPU is lost";
    case kResetRequired: return "the GPU needs a reset";
    case kBlockedBySystem: return "blocked by the operating system";
    case kDriverMismatch: return "driver/library version mismatch";
    case kImpossibleValue: return "the driver gave an impossible value";
    case kSkipped: return "the call hung or crashed";
    default: return format("NVML error {}", code);
  }
}

bool load(Library& library, std::string& problem) {
  void* handle = open_library(problem);
  if (handle == nullptr) return false;
  problem.clear();
  library.for_each_function([handle](auto& function) {
    function.address = reinterpret_cast<decltype(function.address)>(dlsym(handle, function.symbol));
  });
  // Drivers 535.43 to 535.86 enlarged the process entry without renaming the call. The first symbol
  // was added with that change, and the second with its reversal.
  if (dlsym(handle, "nvmlDeviceGetConfComputeMemSizeInfo") != nullptr &&
      dlsym(handle, "nvmlDeviceGetRunningProcessDetailList") == nullptr) {
    library.process_size_v3 = kProcessSizeEarly535;
  }
  return true;
}

}  // namespace rv::nvml
