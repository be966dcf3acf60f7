#include "analysis/compare/function_pairs.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "model/text.hpp"

namespace rv {
namespace {

// Checkouts move and scripts are copied, so a function is known by its name, and by its file's
// only where one run has that name in several.
std::set<std::string_view> ambiguous_names(const RunSet& before, const RunSet& after) {
  std::set<std::string_view> ambiguous;
  for (const RunSet* side : {&before, &after}) {
    for (const auto& run : *side) {
      std::set<std::string_view> seen;
      for (const auto& one : run->estimates.functions) {
        if (!seen.insert(one.function.name).second) ambiguous.insert(one.function.name);
      }
    }
  }
  return ambiguous;
}

double divisor_of(const MeasuredRun& run, bool is_per_step) {
  return is_per_step ? static_cast<double>(run.summary.steps.count) : 1;
}

// What the repeats of one side have under one name.
struct NamedTime {
  std::map<std::size_t, Estimate> seconds;  // By repeat.
  std::map<int, LineTime> lines;

  void add(std::size_t repeat, const Estimates::FunctionTime& one, double divisor_of_lines) {
    for (LineTime line : one.lines) {
      line.seconds /= divisor_of_lines;
      const auto [found, is_new] = lines.try_emplace(line.line, line);
      if (!is_new) found->second.seconds += line.seconds;
    }
    const auto [found, is_new] = seconds.try_emplace(repeat, one.seconds);
    if (is_new) return;
    Estimate& sum = found->second;
    *sum.value += *one.seconds.value;
    if (sum.noise && one.seconds.noise) sum.noise = std::hypot(*sum.noise, *one.seconds.noise);
  }

  std::vector<Estimate> in_each(const RunSet& runs, bool is_per_step) const {
    std::vector<Estimate> each;
    each.reserve(runs.size());
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const Estimate& time =
          seconds.contains(i) ? seconds.at(i) : runs[i]->estimates.unseen_function;
      each.push_back(time.per(divisor_of(*runs[i], is_per_step)));
    }
    return each;
  }

  std::vector<LineTime> lines_in_order() const {
    std::vector<LineTime> each;
    each.reserve(lines.size());
    for (const auto& [number, line] : lines) each.push_back(line);
    return each;
  }
};

}  // namespace

LineChange FunctionPair::line_to_show(int sign) const {
  return *std::ranges::max_element(lines, {}, [&](const LineChange& one) {
    return sign == 0 ? std::pair(one.after, one.before)
                     : std::pair(sign * (one.after - one.before), 0.0);
  });
}

std::vector<FunctionPair> pair_functions(const RunSet& before, const RunSet& after,
                                         bool is_per_step) {
  struct Both {
    const Function* latest = nullptr;
    NamedTime before;
    NamedTime after;
  };
  const auto ambiguous = ambiguous_names(before, after);
  std::map<std::pair<std::string_view, std::string_view>, Both> named;
  const auto add_side = [&](const RunSet& runs, NamedTime Both::* side) {
    for (std::size_t i = 0; i < runs.size(); ++i) {
      for (const auto& one : runs[i]->estimates.functions) {
        const std::string& name = one.function.name;
        Both& both = named[{name, ambiguous.contains(name) ? base_name(one.function.file) : ""}];
        both.latest = &one.function;
        (both.*side)
            .add(i, one, divisor_of(*runs[i], is_per_step) * static_cast<double>(runs.size()));
      }
    }
  };
  add_side(before, &Both::before);
  add_side(after, &Both::after);
  std::vector<FunctionPair> pairs;
  pairs.reserve(named.size());
  for (const auto& [key, both] : named) {
    pairs.push_back({*both.latest, both.before.in_each(before, is_per_step),
                     both.after.in_each(after, is_per_step),
                     pair_lines(both.before.lines_in_order(), both.after.lines_in_order())});
  }
  return pairs;
}

}  // namespace rv
