#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rv {

// Names numbers in the JSON summary, such as gpus.all.metrics.power_watts.max.
class FigurePath {
 public:
  struct Match {
    std::string path;             // With the item that was taken from each list.
    std::optional<double> value;  // Empty if it was not measured.
    std::string absence;          // What the run lacks, if that is more than the number.
  };

  // Throws UsageError, with the nearest path, unless some run could have a number there.
  explicit FigurePath(std::string_view text);

  // The key that names the unit: the last one that is not a statistic.
  const std::string& figure() const;

  // Never empty. `summary` is the text of a JSON summary.
  std::vector<Match> find_in(const std::string& summary) const;

 private:
  std::vector<std::string> keys_;
};

}  // namespace rv
