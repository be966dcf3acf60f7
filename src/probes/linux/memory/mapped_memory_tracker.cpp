#include "probes/linux/memory/mapped_memory_tracker.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace rv::memory {
namespace {

constexpr std::size_t kMostSampledProcesses = 12;

}  // namespace

void MappedMemoryTracker::update_bytes(MappingProcess& mapper, std::int64_t bytes) {
  predicted_ += mapper.sole_share * (bytes - mapper.bytes);
  moved_ += std::abs(bytes - mapper.bytes);
  mapper.bytes = bytes;
}

void MappedMemoryTracker::observe(std::span<const MemoryCounters> processes) {
  largest_ = summed_ = 0;
  for (const MemoryCounters& process : processes) {
    const std::int64_t bytes =
        kind_ == ObjectKind::SharedMemory ? process.shared_bytes : process.file_bytes;
    const MappingProcess first_seen{.pid = process.pid, .sole_share = default_sole_share_};
    MappingProcess& mapper = mappers_.try_emplace(process.subject, first_seen).first->second;
    mapper.seen = true;
    update_bytes(mapper, bytes);
    largest_ = std::max(largest_, bytes);
    summed_ += bytes;
  }
  for (auto entry = mappers_.begin(); entry != mappers_.end();) {
    if (std::exchange(entry->second.seen, false)) {
      ++entry;
    } else {
      update_bytes(entry->second, 0);
      entry = mappers_.erase(entry);
    }
  }
  predicted_ = std::clamp<double>(predicted_, largest_, summed_);
}

void MappedMemoryTracker::verify(AddressSpaces& spaces, Random& random) {
  std::vector<MappingProcess*> ranked;
  for (auto& [subject, mapper] : mappers_) {
    if (mapper.bytes > 0) ranked.push_back(&mapper);
  }
  if (ranked.empty()) return;
  // The oldest process is always sampled, because a parent differs from its workers, and cannot be
  // estimated from them.
  std::ranges::stable_sort(std::span(ranked).subspan(1), std::greater{}, &MappingProcess::bytes);
  std::vector<int> pids;
  for (const MappingProcess* mapper : ranked) {
    if (pids.size() < kMostSampledProcesses) pids.push_back(mapper->pid);
  }
  const auto overlaps = sample_objects(pids, kind_, spaces, random);

  // The processes that were not sampled are estimated from the smaller half of those that were. A
  // page that one sampled process shares with an unknown process is assumed to have two holders.
  double added_share = 0;
  int representatives = 0;
  for (std::size_t rank = pids.size() / 2; rank < pids.size(); ++rank) {
    if (!overlaps[rank]) continue;
    added_share += (overlaps[rank]->sole + overlaps[rank]->exclusive) / 2;
    ++representatives;
  }
  if (representatives > 0) default_sole_share_ = added_share / representatives;

  double total = 0;
  for (std::size_t rank = 0; rank < ranked.size(); ++rank) {
    MappingProcess& mapper = *ranked[rank];
    const bool sampled = rank < pids.size() && overlaps[rank];
    mapper.sole_share = sampled ? overlaps[rank]->sole : default_sole_share_;
    total += mapper.bytes * (sampled ? overlaps[rank]->proportional : mapper.sole_share);
  }
  predicted_ = std::clamp<double>(total, largest_, summed_);
  confirmed_ = std::max<std::int64_t>(confirmed_, std::llround(predicted_));
  moved_ = 0;
}

std::int64_t MappedMemoryTracker::bytes(std::int64_t headroom) const {
  const std::int64_t ceiling = std::max(confirmed_ + headroom, largest_);
  return std::min<std::int64_t>(std::llround(predicted_), ceiling);
}

std::int64_t MappedMemoryTracker::uncertainty() const {
  return std::min(moved_, summed_ - largest_);
}

}  // namespace rv::memory
