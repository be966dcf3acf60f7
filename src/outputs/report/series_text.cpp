#include "outputs/report/series_text.hpp"

#include <cmath>

#include "model/format.hpp"

namespace rv::report {
namespace {

// Writes four significant digits in few characters, such as 1234e6.
std::string number(double value) {
  if (value == 0) return "0";
  int exponent = static_cast<int>(std::floor(std::log10(std::abs(value)))) - 3;
  long long digits = std::llround(value / std::pow(10.0, exponent));
  for (; digits % 10 == 0 && exponent != 0; digits /= 10) ++exponent;
  return exponent == 0 ? format("{}", digits) : format("{}e{}", digits, exponent);
}

std::string with_range(const Aggregate& slot) {
  const auto mean = slot.mean_in_range();
  if (!mean) return "";
  const std::string min = number(slot.min);
  const std::string max = number(slot.max);
  return min == max ? min : format("{} {} {}", number(*mean), min, max);
}

}  // namespace

std::vector<std::string> track_as_text(const Track& track, std::span<const Resampler> resamplers,
                                       const TimeGrid& grid, std::size_t recordings) {
  std::vector<Series> series(resamplers.size());
  std::ranges::transform(resamplers, series.begin(), &Resampler::series);
  std::vector<std::string> lines(track.lines.size());
  std::vector<std::string> last_fields(lines.size());
  grid.spread(grid.begin, grid.end, [&](std::size_t index, Nanos length) {
    const Aggregate& total = series.front().points()[index];
    double rest = total.mean_in_range().value_or(0);
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const Aggregate& slot = series[i].points()[index];
      const bool is_known = slot.weight > 0;
      std::string field;
      switch (track.lines[i].style) {
        case Style::Line:
        case Style::Total: field = with_range(slot); break;
        case Style::Limit: field = is_known ? number(slot.min) : ""; break;
        case Style::Readout: field = is_known ? format("{:.0f}", slot.max) : ""; break;
        case Style::Lane:
          field = number(std::min(100 * slot.weight / to_seconds(length) / recordings, 100.0));
          break;
        case Style::Layer:
          if (is_known && total.weight > 0) {
            // A process that held memory for a part of the slot has that part of its mean.
            const double part = std::min(slot.mean * slot.weight / total.weight, rest);
            rest -= part;
            field = number(part);
          }
          break;
        case Style::Rest:
          if (total.weight > 0) field = number(rest > total.max / 1e4 ? rest : 0);
          break;
      }
      if (index > 0) lines[i] += ',';
      lines[i] += !field.empty() && field == last_fields[i] ? "=" : field;
      last_fields[i] = std::move(field);
    }
  });
  return lines;
}

HeatMap make_heat_map(const std::vector<Resampler>& rows) {
  constexpr int kBase = 64;
  HeatMap map;
  std::vector<std::optional<double>> values;
  for (const Resampler& row : rows) {
    const Series series = row.series();
    for (const Series::Point& point : series.points()) {
      values.push_back(point.weight > 0 ? std::optional(point.mean) : std::nullopt);
      map.most = std::max(map.most, point.mean);
    }
  }
  if (map.most <= 0) return map;
  for (const std::optional<double>& value : values) {
    const long level =
        std::lround(std::max(value.value_or(0), 0.0) / map.most * (kBase * kBase - 1));
    map.cells += value ? static_cast<char>('?' + level / kBase) : ' ';
    map.cells += value ? static_cast<char>('?' + level % kBase) : ' ';
  }
  return map;
}

}  // namespace rv::report
