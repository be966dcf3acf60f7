#include "outputs/aggregate_csv.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "outputs/csv.hpp"
#include "outputs/dashboard_tags.hpp"

namespace rv {
namespace {

// As Python prints a rounded float: 61.25, 100.0.
std::string rounded(double value, int decimals) {
  std::string text = format("{:.{}f}", value, decimals);
  while (text.ends_with('0') && !text.ends_with(".0")) text.pop_back();
  return text;
}

}  // namespace

std::string aggregate_csv(const std::vector<GpuSummary>& gpus) {
  const bool names_hosts = std::ranges::any_of(
      gpus, [&](const GpuSummary& gpu) { return gpu.host != gpus.front().host; });
  std::string text = "gpu,metric,value\n";
  for (const GpuSummary& gpu : gpus) {
    const std::string label = csv_text((names_hosts ? gpu.host + '/' : "") + label_of(gpu.info));
    for (const auto& [prefix, which] :
         {std::pair{"", &Stats::mean}, std::pair{"Max", &Stats::max}}) {
      for (const DashboardTag& tag : dashboard_tags()) {
        if (!tag.is_aggregated || (tag.needs && gpu.figures.gauge(*tag.needs) == nullptr)) continue;
        const auto whole =
            tag.percent_of ? gpu.figures.stat(*tag.percent_of, &Stats::final) : std::nullopt;
        const auto value = tag.scaled(gpu.figures.stat(tag.metric, which), whole);
        if (!value) continue;
        const int decimals = tag.name.ends_with("_GB") ? 4 : 2;
        text += format("{},{}{},{}\n", label, prefix, tag.name, rounded(*value, decimals));
      }
    }
  }
  return text;
}

}  // namespace rv
