#include "probes/linux/memory/object_ledger.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace rv::memory {
namespace {

constexpr std::size_t kMostSampledProcesses = 12;

}  // namespace

void ObjectLedger::account(Holder& holder, std::int64_t bytes) {
  predicted_ += holder.sole_share * (bytes - holder.bytes);
  moved_ += std::abs(bytes - holder.bytes);
  holder.bytes = bytes;
}

void ObjectLedger::observe(std::span<const MemoryCounters> processes) {
  largest_ = summed_ = 0;
  for (const MemoryCounters& process : processes) {
    const std::int64_t bytes =
        kind_ == ObjectKind::SharedMemory ? process.shared_bytes : process.file_bytes;
    const Holder newcomer{.pid = process.pid, .sole_share = newcomer_sole_share_};
    Holder& holder = holders_.try_emplace(process.subject, newcomer).first->second;
    holder.seen = true;
    account(holder, bytes);
    largest_ = std::max(largest_, bytes);
    summed_ += bytes;
  }
  for (auto entry = holders_.begin(); entry != holders_.end();) {
    if (std::exchange(entry->second.seen, false)) {
      ++entry;
    } else {
      account(entry->second, 0);
      entry = holders_.erase(entry);
    }
  }
  predicted_ = std::clamp<double>(predicted_, largest_, summed_);
}

void ObjectLedger::verify(AddressSpaces& spaces, Random& random) {
  std::vector<Holder*> ranked;
  for (auto& [subject, holder] : holders_) {
    if (holder.bytes > 0) ranked.push_back(&holder);
  }
  if (ranked.empty()) return;
  // The eldest is always sampled, because a parent is unlike the workers that could speak for it.
  std::ranges::stable_sort(std::span(ranked).subspan(1), std::greater{}, &Holder::bytes);
  std::vector<int> pids;
  for (const Holder* holder : ranked) {
    if (pids.size() < kMostSampledProcesses) pids.push_back(holder->pid);
  }
  const auto overlaps = sample_objects(pids, kind_, spaces, random);

  // The smaller half of the sampled processes speaks for those that were not sampled. A page
  // that only one of them maps, but some other process too, is taken to have two holders.
  double added_share = 0;
  int witnesses = 0;
  for (std::size_t rank = pids.size() / 2; rank < pids.size(); ++rank) {
    if (!overlaps[rank]) continue;
    added_share += (overlaps[rank]->sole + overlaps[rank]->exclusive) / 2;
    ++witnesses;
  }
  if (witnesses > 0) newcomer_sole_share_ = added_share / witnesses;

  double total = 0;
  for (std::size_t rank = 0; rank < ranked.size(); ++rank) {
    Holder& holder = *ranked[rank];
    const bool sampled = rank < pids.size() && overlaps[rank];
    holder.sole_share = sampled ? overlaps[rank]->sole : newcomer_sole_share_;
    total += holder.bytes * (sampled ? overlaps[rank]->proportional : holder.sole_share);
  }
  predicted_ = std::clamp<double>(total, largest_, summed_);
  confirmed_ = std::max<std::int64_t>(confirmed_, std::llround(predicted_));
  moved_ = 0;
}

std::int64_t ObjectLedger::bytes(std::int64_t headroom) const {
  const std::int64_t ceiling = std::max(confirmed_ + headroom, largest_);
  return std::min<std::int64_t>(std::llround(predicted_), ceiling);
}

std::int64_t ObjectLedger::doubt() const {
  return std::min(moved_, summed_ - largest_);
}

}  // namespace rv::memory
