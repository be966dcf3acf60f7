#pragma once

namespace rv {

// The build and the Python package read it from here.
inline constexpr const char* kVersion = "0.1.0";

}  // namespace rv
