#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/metrics.hpp"
#include "model/time.hpp"

namespace rv {

// "500ms", "1.5 s", "1h30m", "1:30:00" or a number of seconds. Throws UsageError.
Nanos parse_duration(std::string_view text);

// "8G", "8Gi" and "8 GiB" are powers of 1024, "8GB" is powers of 1000. Throws UsageError.
std::int64_t parse_size(std::string_view text);

// The position of `value` among `choices`, whatever its case. Throws UsageError.
std::size_t choose(std::string_view value, const std::vector<std::string>& choices);

// These format a value for people, with about three significant digits and a unit.
std::string show_bytes(double bytes);
std::string show_seconds(double seconds);
std::string show_quantity(double value, Unit unit);
// The same, or "-" for a value that was not measured.
std::string show_or_dash(std::optional<double> value, Unit unit);

// Formats a time as ISO 8601 in UTC, to the millisecond.
std::string show_wall_time(Nanos wall);

}  // namespace rv
