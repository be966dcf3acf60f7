#pragma once

#include <string>
#include <string_view>

#include "model/metrics.hpp"
#include "outputs/check/figure_path.hpp"

namespace rv {

// A limit on some numbers of the JSON summary.
class Budget {
 public:
  enum class Bound { AtMost, AtLeast };

  // Takes such as "metrics.memory_bytes.max=8GiB". Throws UsageError.
  Budget(Bound bound, std::string_view text);

  const FigurePath& path() const { return path_; }
  bool allows(double value) const;
  // Such as "9.12 GiB, over the 8.00 GiB allowed".
  std::string describe(double value) const;

 private:
  Bound bound_;
  FigurePath path_;
  Unit unit_;
  double limit_;
};

}  // namespace rv
