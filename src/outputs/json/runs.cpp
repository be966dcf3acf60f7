#include "analysis/runs/selection.hpp"
#include "outputs/json/documents.hpp"
#include "outputs/json/values.hpp"

namespace rv {
namespace {

json::Json divided(std::optional<std::int64_t> value, double divisor) {
  return value ? json::Json(std::round(*value / divisor * 1e6) / 1e6) : json::Json();
}

json::Json listed_finding_json(const RunListing::Finding& one) {
  return {
      {"id", one.id}, {"severity", one.severity}, {"message", one.message}, {"advice", one.advice}};
}

json::Json listing_json(const RunListing& run) {
  return {{"path", run.directory},
          {"name", json::text_or_null(run.labels.name)},
          {"tags", run.labels.tags},
          {"setup", json::setup(run.labels.setup)},
          {"command", run.command},
          {"state", name_of(run.state)},
          {"failed", run.has_failed()},
          {"attempts", run.attempts},
          {"problem", json::text_or_null(run.problem)},
          {"exit", json::exit_json(run.exit)},
          {"started_at", json::wall_time(run.started_wall)},
          {"duration_seconds", divided(run.duration, kSecond)},
          {"peak_memory_bytes", json::or_null(run.peak_memory_bytes)},
          {"gpu_utilization_percent", divided(run.gpu_use, 100)},
          {"steps", json::or_null(run.steps)},
          {"step_seconds", divided(run.step_time, kSecond)},
          {"findings", json::list_of(run.findings, listed_finding_json)}};
}

}  // namespace

std::string runs_as_json(const std::vector<RunListing>& runs) {
  return json::text(json::list_of(runs, listing_json));
}

}  // namespace rv
