#pragma once

#include <string_view>

namespace rv {

// PyTorch names its workers. Some releases use a longer name, which the kernel cuts to 15 bytes.
inline bool names_loader_worker(std::string_view process_name) {
  return process_name == "pt_data_worker" || process_name == "pt_multiprocess";
}

}  // namespace rv
