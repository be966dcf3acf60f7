#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "analysis/compare/estimates.hpp"

namespace rv {

// One figure before and after, each a mean over repeats. docs/compare.md says how the noise is
// found.
struct Change {
  enum class Verdict { Unknown, WithinNoise, Lower, Higher };
  // Why a verdict is unknown.
  enum class Doubt {
    NotMeasured,
    OnlyBefore,
    OnlyAfter,
    UnlikeSteps,
    TooShort,
    Unsteady,
    BusyHost,
    RepeatsDiffer,
  };

  std::optional<double> before;
  std::optional<double> after;
  std::optional<double> noise;     // The largest difference that would mean nothing.
  bool is_noise_measured = false;  // It comes from the spread between repeats.
  Verdict verdict = Verdict::Unknown;
  std::optional<Doubt> doubt;

  std::optional<double> difference() const;
  bool exceeds_noise() const { return verdict == Verdict::Lower || verdict == Verdict::Higher; }
};

std::string_view name_of(Change::Verdict verdict);

// Two sentences: why a verdict is unknown, and what would settle it.
struct Explanation {
  std::string_view reason;
  std::string_view remedy;
};
Explanation explain(Change::Doubt doubt);

// With fewer runs on the two sides together, their spread says too little to judge by.
inline constexpr std::size_t kFewestRunsToMeasureNoise = 4;

// How one figure varies between repeats. Those that lack it are left out.
struct Spread {
  explicit Spread(std::span<const Estimate> repeats);

  std::size_t count = 0;
  double mean = 0;
  double min = 0;
  double max = 0;
  double variance = 0;                 // 0 for a single run.
  std::optional<double> noise_in_run;  // The usual one. Empty if some run is too short to show it.
};

// Decides whether figures changed between two sets of repeats.
class Judge {
 public:
  enum class Kind { Size, Rate, Time };

  // Each is the share of its time that one side waited for CPUs that other work had.
  explicit Judge(double lost_before = 0, double lost_after = 0);

  // A difference below `tolerance` means nothing, however small the figure.
  Change compare(std::span<const Estimate> before, std::span<const Estimate> after, Kind kind,
                 double tolerance) const;

  // The noise that the repeats show. It needs kFewestRunsToMeasureNoise.
  double measured_noise(const Spread& before, const Spread& after, Kind kind,
                        double tolerance) const;

 private:
  double slowed_by_others_;  // How many times slower that makes one side than the other.
  double allowed_in_speed_;
};

}  // namespace rv
