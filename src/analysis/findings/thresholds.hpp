#pragma once

#include "model/time.hpp"

namespace rv::findings {

// The units of thresholds.inc, which decide how its reference page shows a value.
namespace unit {
using Time = Nanos;
using Share = double;  // From 0 to 1.
using Percent = double;
using Factor = double;
using Bytes = double;
using Number = double;
}  // namespace unit

#define SECTION(title)
#define THRESHOLD(Unit, name, value, meaning) inline constexpr unit::Unit name = (value);
#include "analysis/findings/thresholds.inc"
#undef THRESHOLD
#undef SECTION

}  // namespace rv::findings
