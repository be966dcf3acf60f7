#include "outputs/report/series_text.hpp"

#include <cmath>

#include "model/format.hpp"

namespace rv::report {
namespace {

// Four significant digits, briefly: 1234e6.
std::string number(double value) {
  if (value == 0) return "0";
  int exponent = static_cast<int>(std::floor(std::log10(std::abs(value)))) - 3;
  long long digits = std::llround(value / std::pow(10.0, exponent));
  for (; digits % 10 == 0 && exponent != 0; digits /= 10) ++exponent;
  return exponent == 0 ? format("{}", digits) : format("{}e{}", digits, exponent);
}

std::string with_range(const Series::Slot& slot) {
  const auto mean = slot.mean();
  if (!mean) return "";
  const std::string min = number(slot.min);
  const std::string max = number(slot.max);
  return min == max ? min : format("{} {} {}", number(*mean), min, max);
}

class Fields {
 public:
  void add(std::string field) {
    if (count_++ > 0) text += ',';
    text += !field.empty() && field == last_ ? "=" : field;
    last_ = std::move(field);
  }

  std::string text;

 private:
  std::size_t count_ = 0;
  std::string last_;
};

}  // namespace

std::vector<std::string> track_as_text(const Track& track, std::span<const Series> series,
                                       const TimeGrid& grid, std::size_t recordings) {
  std::vector<Fields> lines(track.lines.size());
  grid.spread(grid.begin, grid.end, [&](std::size_t index, Nanos length) {
    const Series::Slot& total = series.front().slots()[index];
    double rest = total.mean().value_or(0);
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const Series::Slot& slot = series[i].slots()[index];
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
            // One that held memory for a part of the slot has that part of its mean.
            const double part = std::min(slot.weighted_sum / total.weight, rest);
            rest -= part;
            field = number(part);
          }
          break;
        case Style::Rest:
          if (total.weight > 0) field = number(rest > total.max / 1e4 ? rest : 0);
          break;
      }
      lines[i].add(std::move(field));
    }
  });
  std::vector<std::string> texts;
  texts.reserve(lines.size());
  for (Fields& line : lines) texts.push_back(std::move(line.text));
  return texts;
}

}  // namespace rv::report
