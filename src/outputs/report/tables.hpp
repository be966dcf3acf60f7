#pragma once

#include "analysis/pipeline/summary.hpp"
#include "outputs/json/values.hpp"

// The figures of a report that do not follow the selected time.
namespace rv::report {

// Each tile is a label, a value and a detail.
json::Json tiles_json(const Summary& summary);

// Empty tables and columns are left out.
json::Json tables_json(const Summary& summary);

}  // namespace rv::report
