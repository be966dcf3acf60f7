#pragma once

#include <string>

#include "outputs/monitoring/otlp/settings.hpp"
#include "outputs/monitoring/snapshot.hpp"

namespace rv::monitoring {

// Encodes an ExportMetricsServiceRequest; two of them joined are also a valid one. `before` is what
// the receiver was last sent, and series that only it has are marked as ended.
std::string otlp_request(const Snapshot& now, const Snapshot& before, const OtlpSettings& settings);

// The points that an ExportMetricsServiceResponse says were rejected.
std::int64_t rejected_points(const std::string& response);

}  // namespace rv::monitoring
