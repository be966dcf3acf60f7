#include <algorithm>
#include <set>

#include "analysis/findings/rules.hpp"
#include "model/text.hpp"

namespace rv::findings {
namespace {

std::string text_of(const Finding& one, const char* key) {
  const auto* text = one.evidence.find<std::string>(key);
  return text == nullptr ? "" : *text;
}

std::string whom_of(const Finding& one) {
  if (const auto* rank = one.evidence.find<std::int64_t>("rank")) return format("rank {}", *rank);
  const auto* gpu = one.evidence.find<std::int64_t>("gpu");
  return gpu == nullptr ? text_of(one, "host") : format("GPU{} of {}", *gpu, text_of(one, "host"));
}

Finding as_one(const std::vector<const Finding*>& alike, bool names_host) {
  constexpr std::size_t kMostNamed = 3;
  Finding worst = **std::ranges::max_element(alike, {}, [](const Finding* one) {
    const auto* share = one->evidence.find<double>("share");
    return std::pair{one->severity, share == nullptr ? 0 : *share};
  });
  if (names_host) worst.message += format(" That was on {}.", text_of(worst, "host"));
  // Tasks on one host all see its cgroup and may all see a GPU, which makes no further case.
  std::set<std::string> seen{whom_of(worst)};
  std::vector<std::string> others;
  for (const Finding* one : alike) {
    if (seen.insert(whom_of(*one)).second) others.push_back(whom_of(*one));
  }
  if (others.empty()) return worst;
  worst.evidence.set("others_alike", others.size());
  const std::size_t unnamed = others.size() - std::min(others.size(), kMostNamed);
  others.resize(others.size() - unnamed);
  worst.message += format(" The same was found for {}{}.", join(others, ", "),
                          unnamed > 0 ? format(" and {} more", unnamed) : "");
  return worst;
}

}  // namespace

void merge_alike(const JobCase& job, Findings& found) {
  if (job.tasks().size() < 2) return;
  std::map<std::tuple<std::string, bool, std::string>, std::vector<const Finding*>> kinds;
  for (const Finding& one : found) {
    kinds[{one.id, one.active, text_of(one, "function")}].push_back(&one);
  }
  Findings merged;
  for (const auto& [kind, alike] : kinds) {
    const bool has_told_host =
        alike.front()->message.find(text_of(*alike.front(), "host")) != std::string::npos;
    const bool concerns_all =
        alike.front()->id == "terminated" || alike.front()->id == "oversized-request";
    merged.push_back(
        as_one(alike, job.summary().hosts.size() > 1 && !has_told_host && !concerns_all));
  }
  found = std::move(merged);
}

}  // namespace rv::findings
