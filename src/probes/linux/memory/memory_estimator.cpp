#include "probes/linux/memory/memory_estimator.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "model/format.hpp"
#include "os/clock.hpp"
#include "probes/linux/memory/anonymous_memory_tracker.hpp"
#include "probes/linux/memory/mapped_memory_tracker.hpp"

namespace rv {
namespace {

// Sampling gets 1/400 of the elapsed time as CPU time. Unused time is saved for bursts, such as new
// workers.
constexpr Nanos kElapsedPerEarned = 400;
constexpr Nanos kMostSaved = 150 * kMillisecond;
// Routine samples leave this much saved time for urgent ones.
constexpr Nanos kReserve = 130 * kMillisecond;
constexpr Nanos kReserveWhenSteady = 40 * kMillisecond;
// Once a tick has spent its allowance of CPU time, it starts no further sample. The allowance grows
// with the interval.
constexpr Nanos kElapsedPerAllowed = 20;
constexpr Nanos kLeastAllowance = 4 * kMillisecond;
constexpr Nanos kMostAllowance = 50 * kMillisecond;

// The uncertainty that triggers a routine or an urgent sample, as a share of the job's memory.
constexpr double kRoutineUncertainty = 0.01;
constexpr double kUrgentUncertainty = 0.02;
// One figure that is too high would become the run's peak, so predictions may exceed the highest
// confirmed figure by only this share.
constexpr double kPredictionHeadroom = 0.02;
// A job's memory is steady once no tick has added this share of uncertainty for this long.
constexpr double kNotableChange = 0.002;
constexpr Nanos kTimeToBeSteady = 80 * kMillisecond;
// The kernel can reclaim mapped files, so their figure is sampled less often.
constexpr double kFileUncertainty = 0.1;
constexpr Nanos kFilePeriod = 5 * kSecond;
constexpr Nanos kLongestFileDelay = 25 * kSecond;
constexpr double kNegligibleBytes = 256 << 10;

constexpr const char* kWhatIsMissed =
    "pages that forked workers copy, and shared memory that only some processes map, may be "
    "missed";
constexpr const char* kRemedy =
    "Run runvitals as the job's user, on a kernel that has /proc/PID/pagemap (gVisor has not).";

}  // namespace

class MemoryEstimator::State {
 public:
  explicit State(std::string proc) : spaces_(std::move(proc)) {}

  const MemoryEstimate& update(Nanos now, std::span<const MemoryCounters> processes,
                               RecordSink& notices) {
    // The first tick gets the largest allowance, because a running job may have much memory to
    // sample.
    const Nanos elapsed = last_tick_ ? now - *last_tick_ : kMostAllowance * kElapsedPerAllowed;
    const Nanos allowance =
        std::clamp(elapsed / kElapsedPerAllowed, kLeastAllowance, kMostAllowance);
    saved_ = std::min(kMostSaved, saved_ + elapsed / kElapsedPerEarned);
    last_tick_ = now;
    // The trackers must also see the first tick in which nothing changes.
    const bool changed = !std::ranges::equal(processes, processes_);
    const bool changed_before = std::exchange(changed_, changed);
    if (changed || changed_before) {
      processes_.assign(processes.begin(), processes.end());
      const double shared_uncertainty = shared_.uncertainty();
      const double changed_bytes = forks_.observe(processes);
      shared_.observe(processes);
      files_.observe(processes);
      add_up();
      const double added = changed_bytes + shared_.uncertainty() - shared_uncertainty;
      if (added > kNotableChange * estimate_.memory_bytes) last_change_ = now;
    }

    Nanos spent = 0;
    while (spent < allowance) {
      const SampleKind kind = next_sample_kind(now);
      if (kind == SampleKind::None) break;
      const Nanos start = thread_cpu_time();
      take_sample(kind, now);
      add_up();
      const Nanos cost = std::max(thread_cpu_time() - start, 100 * kMicrosecond);
      spent += cost;
      saved_ -= cost;
    }

    if (const int error = spaces_.take_refusal(); error != 0 && !std::exchange(warned_, true)) {
      notices.notice(now, format("The job's page maps cannot be read ({}), so its memory is a "
                                 "lower bound: {}. {}",
                                 error_text(error), kWhatIsMissed, kRemedy));
    }
    return estimate_;
  }

 private:
  enum class SampleKind { None, Forks, SharedMemory, Files };

  SampleKind next_sample_kind(Nanos now) const {
    if (saved_ <= 0) return SampleKind::None;
    const auto exceeds = [](double uncertainty, double share, double whole) {
      return uncertainty > std::max(share * whole, kNegligibleBytes);
    };
    const double total = estimate_.memory_bytes;
    const double shared = shared_.uncertainty();
    const bool is_steady = now - last_change_ >= kTimeToBeSteady;
    const bool to_spare = saved_ > (is_steady ? kReserveWhenSteady : kReserve);
    // A sample of a changing job is soon out of date. So the threshold rises as the saved time runs
    // out, which leaves some for when the job becomes steady.
    const double scarcity = is_steady ? 1 : static_cast<double>(kMostSaved) / saved_;
    const double urgent = kUrgentUncertainty * scarcity * scarcity * scarcity;
    const bool forks_due =
        exceeds(fork_uncertainty_.likely, urgent, total) ||
        (to_spare && exceeds(fork_uncertainty_.possible, kRoutineUncertainty, total));
    const bool shared_due = exceeds(shared, to_spare ? kRoutineUncertainty : urgent, total);
    const bool files_due =
        now >= next_file_sample_ &&
        exceeds(files_.uncertainty(), kFileUncertainty, estimate_.mapped_file_bytes);

    if (files_due && (to_spare || now >= next_file_sample_ + kLongestFileDelay))
      return SampleKind::Files;
    if (forks_due && shared_due) {
      return last_kind_ == SampleKind::Forks ? SampleKind::SharedMemory : SampleKind::Forks;
    }
    if (forks_due) return SampleKind::Forks;
    return shared_due ? SampleKind::SharedMemory : SampleKind::None;
  }

  void take_sample(SampleKind kind, Nanos now) {
    last_kind_ = kind;
    if (kind == SampleKind::Forks) forks_.verify(spaces_, random_);
    if (kind == SampleKind::SharedMemory) shared_.verify(spaces_, random_);
    if (kind == SampleKind::Files) {
      files_.verify(spaces_, random_);
      next_file_sample_ = now + kFilePeriod;
    }
  }

  double allowed_part_of_prediction() {
    memory::AnonymousMemoryTracker::Share all;
    for (const MemoryCounters& process : processes_) {
      const auto share = forks_.share_of(process.subject);
      all.known += share.known;
      all.predicted += share.predicted;
    }
    highest_known_ = std::max(highest_known_, all.known);
    const double room = highest_known_ * (1 + kPredictionHeadroom) - all.known;
    return all.predicted > room ? room / all.predicted : 1;
  }

  void add_up() {
    std::vector<std::int64_t>& parts = estimate_.process_bytes;
    parts.clear();
    const double prediction_weight = allowed_part_of_prediction();
    std::int64_t anonymous = 0;
    for (const MemoryCounters& process : processes_) {
      const auto share = forks_.share_of(process.subject);
      anonymous +=
          parts.emplace_back(std::llround(share.known + prediction_weight * share.predicted));
    }
    const std::int64_t shared =
        shared_.bytes(std::llround(kPredictionHeadroom * (anonymous + shared_.bytes(0))));

    // Shared memory is split in proportion to what each process maps, with nothing left over.
    std::int64_t to_split = shared;
    std::int64_t mapped = shared_.summed_bytes();
    for (std::size_t index = 0; index < parts.size() && mapped > 0; ++index) {
      const std::int64_t own = processes_[index].shared_bytes;
      const std::int64_t part = std::llround(static_cast<double>(own) / mapped * to_split);
      parts[index] += part;
      to_split -= part;
      mapped -= own;
    }
    estimate_.memory_bytes = anonymous + shared;
    estimate_.shared_memory_bytes = shared;
    estimate_.mapped_file_bytes = files_.bytes(0);
    fork_uncertainty_ = forks_.uncertainty();
  }

  memory::AddressSpaces spaces_;
  memory::Random random_{static_cast<memory::Random::result_type>(getpid())};
  memory::AnonymousMemoryTracker forks_;
  memory::AnonymousMemoryTracker::Uncertainty fork_uncertainty_;
  memory::MappedMemoryTracker shared_{memory::ObjectKind::SharedMemory};
  memory::MappedMemoryTracker files_{memory::ObjectKind::File};
  std::vector<MemoryCounters> processes_;
  MemoryEstimate estimate_;
  Nanos saved_ = kMostSaved;
  std::optional<Nanos> last_tick_;
  Nanos last_change_ = 0;
  double highest_known_ = 0;
  Nanos next_file_sample_ = 0;
  SampleKind last_kind_ = SampleKind::None;
  bool changed_ = false;
  bool warned_ = false;
};

MemoryEstimator::MemoryEstimator(std::string proc)
    : state_(std::make_unique<State>(std::move(proc))) {}
MemoryEstimator::MemoryEstimator(MemoryEstimator&&) noexcept = default;
MemoryEstimator& MemoryEstimator::operator=(MemoryEstimator&&) noexcept = default;
MemoryEstimator::~MemoryEstimator() = default;

const MemoryEstimate& MemoryEstimator::update(Nanos now, std::span<const MemoryCounters> processes,
                                              RecordSink& notices) {
  return state_->update(now, processes, notices);
}

std::vector<Check> check_memory(const std::string& proc) {
  const char* topic = "Memory";
  const auto page_map = memory::AddressSpaces(proc).page_map(getpid());
  memory::PageState state;
  const memory::Page stack = reinterpret_cast<std::uintptr_t>(&state) / memory::page_bytes();
  if (!page_map || !page_map->read(stack, {&state, 1}) || !state.anonymous()) {
    return {{topic, Check::Verdict::Limited,
             format("Page maps cannot be read, so {}.", kWhatIsMissed), kRemedy}};
  }
  if (!page_map->first_resident({stack, stack + 1})) {
    return {{topic, Check::Verdict::Works,
             "Shared pages are counted once, less precisely inside large, mostly empty mappings.",
             "Linux 6.7 and later can skip the empty parts."}};
  }
  return {{topic, Check::Verdict::Works, "Shared pages are counted once.", ""}};
}

}  // namespace rv
