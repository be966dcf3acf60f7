#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "os/file.hpp"
#include "probes/linux/memory/pages.hpp"

namespace rv::memory {

// What /proc/PID/pagemap tells an unprivileged reader about one page.
struct PageState {
  std::uint64_t bits = 0;

  bool anonymous() const { return bit(kPresent) && !bit(kFileOrShared); }
  bool of_object() const { return bit(kPresent) && bit(kFileOrShared); }
  bool mapped_once() const { return bit(kExclusive); }
  bool shared_with_fork() const { return anonymous() && !mapped_once(); }

 private:
  static constexpr int kPresent = 63;
  static constexpr int kFileOrShared = 61;
  static constexpr int kExclusive = 56;

  bool bit(int number) const { return ((bits >> number) & 1) != 0; }
};

// An open pagemap. Each call holds the process's address-space lock, so each covers few pages.
class PageMap {
 public:
  explicit PageMap(Fd file) : file_(std::move(file)) {}

  // Fails once the process has ended or started another program.
  bool read(Page first, std::span<PageState> states) const;

  // The first resident page in the range, or the range's end. Empty before Linux 6.7.
  std::optional<Page> first_resident(PageRange range) const;

  // For kernels that cannot scan. Tests evenly spaced pages, and returns the regions around those
  // that are resident. It misses regions narrower than about a thousandth of the ranges.
  std::vector<PageRange> probe_resident_regions(std::span<const PageRange> ranges) const;

 private:
  Fd file_;
};

}  // namespace rv::memory
