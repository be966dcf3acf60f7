#pragma once

#include <string>
#include <vector>

namespace rv {

// The one of `paths` that was most likely meant by `keys`; of equally likely ones, the first.
std::string nearest_path(std::vector<std::string> keys, const std::vector<std::string>& paths);

}  // namespace rv
