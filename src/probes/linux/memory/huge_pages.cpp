#include "probes/linux/memory/huge_pages.hpp"

#include <algorithm>
#include <vector>

#include "model/format.hpp"
#include "probes/linux/memory/page_map.hpp"
#include "probes/linux/memory/pages.hpp"

namespace rv::memory {
namespace {

// Since Linux 6.8, smaller huge pages can be turned on, and vmstat does not count those.
bool has_smaller_huge_pages(const std::string& settings) {
  const std::string usual = format("hugepages-{}kB", pages_in_huge_page() * page_bytes() / 1024);
  const auto names = list_directory(settings).value_or(std::vector<std::string>());
  return std::ranges::any_of(names, [&](const std::string& name) {
    if (!name.starts_with("hugepages-") || name == usual) return false;
    const auto setting = read_file(format("{}/{}/enabled", settings, name));
    return setting && setting->find("[never]") == std::string::npos;
  });
}

}  // namespace

HugePages::HugePages(const std::string& proc)
    : vmstat_(proc + "/vmstat"), settings_(proc + "/../sys/kernel/mm/transparent_hugepage") {
  first_ = latest_ = read();
}

std::optional<double> HugePages::read() {
  const std::string_view text = vmstat_.read(buffer_, "thp_collapse_alloc ");
  const auto faulted = keyed_count(text, "thp_fault_alloc");
  const auto collapsed = keyed_count(text, "thp_collapse_alloc");
  if (!faulted || !collapsed) return std::nullopt;
  return (*faulted + *collapsed) * pages_in_huge_page() * page_bytes();
}

std::optional<double> HugePages::bytes_made(Nanos now, Nanos job_changed) {
  constexpr Nanos kShortestPause = 250 * kMillisecond;
  // The kernel merges pages in the background, which copies them without a fault.
  constexpr Nanos kLongestPause = 10 * kSecond;
  if (!has_other_sizes_) has_other_sizes_ = has_smaller_huge_pages(settings_);
  if (*has_other_sizes_) return std::nullopt;
  if (!last_read_ ||
      now - *last_read_ >= (job_changed > *last_read_ ? kShortestPause : kLongestPause)) {
    last_read_ = now;
    latest_ = read();
  }
  if (!first_ || !latest_) return std::nullopt;
  return *latest_ - *first_;
}

}  // namespace rv::memory
