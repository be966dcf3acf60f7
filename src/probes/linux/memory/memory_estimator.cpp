#include "probes/linux/memory/memory_estimator.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "model/format.hpp"
#include "os/clock.hpp"
#include "probes/linux/memory/fork_ledger.hpp"
#include "probes/linux/memory/object_ledger.hpp"

namespace rv {
namespace {

// Sampling earns CPU time at a steady rate and saves it up for bursts, such as new workers.
constexpr Nanos kElapsedPerEarned = 400;
constexpr Nanos kMostSaved = 150 * kMillisecond;
// Routine samples leave this much for urgent ones.
constexpr Nanos kReserve = 130 * kMillisecond;
constexpr Nanos kReserveAtRest = 40 * kMillisecond;
// No further sample starts in a tick that has spent its allowance, which grows with the interval.
constexpr Nanos kElapsedPerAllowed = 20;
constexpr Nanos kLeastAllowance = 4 * kMillisecond;
constexpr Nanos kMostAllowance = 50 * kMillisecond;

// Shares of the job's memory.
constexpr double kRoutineDoubt = 0.01;
constexpr double kUrgentDoubt = 0.02;
// A figure that is too high would stand as the peak for good, so predictions may pass the highest
// confirmed figure by only this much.
constexpr double kPredictionHeadroom = 0.02;
// A job is at rest once no tick has added this much doubt for this long.
constexpr double kStirringDoubt = 0.002;
constexpr Nanos kRestTime = 80 * kMillisecond;
// Mapped files can be given back, so their figure gets less care.
constexpr double kFileDoubt = 0.1;
constexpr Nanos kFilePeriod = 5 * kSecond;
constexpr Nanos kFilePatience = 25 * kSecond;
constexpr double kNegligibleBytes = 256 << 10;

constexpr const char* kBlindSpot =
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
    // The first tick has all of a running job's past to catch up with.
    const Nanos elapsed = last_tick_ ? now - *last_tick_ : kMostAllowance * kElapsedPerAllowed;
    const Nanos allowance =
        std::clamp(elapsed / kElapsedPerAllowed, kLeastAllowance, kMostAllowance);
    saved_ = std::min(kMostSaved, saved_ + elapsed / kElapsedPerEarned);
    last_tick_ = now;
    // The ledgers must also see the first tick in which nothing changes.
    const bool changed = !std::ranges::equal(processes, processes_);
    const bool changed_before = std::exchange(changed_, changed);
    if (changed || changed_before) {
      processes_.assign(processes.begin(), processes.end());
      const double shared_doubt = shared_.doubt();
      const double stirred = forks_.observe(processes);
      shared_.observe(processes);
      files_.observe(processes);
      add_up();
      const double added = stirred + shared_.doubt() - shared_doubt;
      if (added > kStirringDoubt * estimate_.memory_bytes) stirred_ = now;
    }

    Nanos spent = 0;
    while (spent < allowance) {
      const Task task = next_task(now);
      if (task == Task::None) break;
      const Nanos start = thread_cpu_time();
      perform(task, now);
      add_up();
      const Nanos cost = std::max(thread_cpu_time() - start, 100 * kMicrosecond);
      spent += cost;
      saved_ -= cost;
    }

    if (const int error = spaces_.take_refusal(); error != 0 && !std::exchange(warned_, true)) {
      notices.notice(now, format("The job's page maps cannot be read ({}), so its memory is a "
                                 "lower bound: {}. {}",
                                 error_text(error), kBlindSpot, kRemedy));
    }
    return estimate_;
  }

 private:
  enum class Task { None, Forks, SharedMemory, Files };

  Task next_task(Nanos now) const {
    if (saved_ <= 0) return Task::None;
    const auto exceeds = [](double doubt, double share, double whole) {
      return doubt > std::max(share * whole, kNegligibleBytes);
    };
    const double total = estimate_.memory_bytes;
    const double shared = shared_.doubt();
    const bool at_rest = now - stirred_ >= kRestTime;
    const bool to_spare = saved_ > (at_rest ? kReserveAtRest : kReserve);
    // A sample of a job in motion is soon out of date, so these get rarer as the savings shrink,
    // and something is left for the state in which the job comes to rest.
    const double thrift = at_rest ? 1 : static_cast<double>(kMostSaved) / saved_;
    const double urgent = kUrgentDoubt * thrift * thrift * thrift;
    const bool forks_due = exceeds(fork_doubt_.likely, urgent, total) ||
                           (to_spare && exceeds(fork_doubt_.possible, kRoutineDoubt, total));
    const bool shared_due = exceeds(shared, to_spare ? kRoutineDoubt : urgent, total);
    const bool files_due = now >= next_file_sample_ &&
                           exceeds(files_.doubt(), kFileDoubt, estimate_.mapped_file_bytes);

    if (files_due && (to_spare || now >= next_file_sample_ + kFilePatience)) return Task::Files;
    if (forks_due && shared_due) {
      return last_task_ == Task::Forks ? Task::SharedMemory : Task::Forks;
    }
    if (forks_due) return Task::Forks;
    return shared_due ? Task::SharedMemory : Task::None;
  }

  void perform(Task task, Nanos now) {
    last_task_ = task;
    if (task == Task::Forks) forks_.verify(spaces_, random_);
    if (task == Task::SharedMemory) shared_.verify(spaces_, random_);
    if (task == Task::Files) {
      files_.verify(spaces_, random_);
      next_file_sample_ = now + kFilePeriod;
    }
  }

  double believable_part_of_prediction() {
    memory::ForkLedger::Share all;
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
    const double belief = believable_part_of_prediction();
    std::int64_t anonymous = 0;
    for (const MemoryCounters& process : processes_) {
      const auto share = forks_.share_of(process.subject);
      anonymous += parts.emplace_back(std::llround(share.known + belief * share.predicted));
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
    fork_doubt_ = forks_.doubt();
  }

  memory::AddressSpaces spaces_;
  memory::Random random_{static_cast<memory::Random::result_type>(getpid())};
  memory::ForkLedger forks_;
  memory::ForkLedger::Doubt fork_doubt_;
  memory::ObjectLedger shared_{memory::ObjectKind::SharedMemory};
  memory::ObjectLedger files_{memory::ObjectKind::File};
  std::vector<MemoryCounters> processes_;
  MemoryEstimate estimate_;
  Nanos saved_ = kMostSaved;
  std::optional<Nanos> last_tick_;
  Nanos stirred_ = 0;
  double highest_known_ = 0;
  Nanos next_file_sample_ = 0;
  Task last_task_ = Task::None;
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
    return {{topic, Check::Verdict::Limited, format("Page maps cannot be read, so {}.", kBlindSpot),
             kRemedy}};
  }
  if (!page_map->first_resident({stack, stack + 1})) {
    return {{topic, Check::Verdict::Works,
             "Shared pages are counted once, less precisely inside large, mostly empty mappings.",
             "Linux 6.7 and later can skip the empty parts."}};
  }
  return {{topic, Check::Verdict::Works, "Shared pages are counted once.", ""}};
}

}  // namespace rv
