#include "probes/linux/memory/memory_estimator.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "model/format.hpp"
#include "os/clock.hpp"
#include "probes/linux/memory/cgroup_total.hpp"
#include "probes/linux/memory/huge_pages.hpp"
#include "probes/linux/memory/measurement_schedule.hpp"

namespace rv {
namespace {

using memory::MemoryTracker;

// One figure that is too high would become the run's peak, so predictions may exceed the highest
// known figure by only this share.
constexpr double kPredictionHeadroom = 0.02;
// The cgroup is read again once this share of the job's memory has changed.
constexpr double kChangeForCgroup = 0.005;
// Fewer page faults of the recorder than this share of the job's memory can wait.
constexpr double kNotableOwnFaults = 0.01;
constexpr double kSmallShareOfJob = 0.05;
// Doubt is judged against at least this much memory, so that a tiny job is left alone.
constexpr double kLeastJobBytes = 16 << 20;

// One kind of the job's memory.
struct KindTotal {
  std::vector<MemoryTracker::Share> shares;  // In the order of the counters.
  double known = 0;
  double predicted = 0;
  double perhaps = 0;
};

// A group holds at least what its largest member does. That is certain of anonymous memory, while a
// process may map an object twice.
KindTotal total_of(const MemoryTracker& tracker, std::span<const MemoryCounters> processes,
                   MemoryKind kind, bool is_largest_certain) {
  struct GroupTotal {
    double bytes = 0;
    std::size_t largest = 0;
  };
  KindTotal total;
  auto& shares = total.shares;
  std::map<SubjectId, GroupTotal> groups;
  for (const MemoryCounters& process : processes) {
    const auto& share = shares.emplace_back(tracker.share_of(process.subject, kind));
    GroupTotal& group = groups.try_emplace(share.group, 0, shares.size() - 1).first->second;
    group.bytes += share.known + (is_largest_certain ? 0 : share.predicted);
    if (share.at_least > shares[group.largest].at_least) group.largest = shares.size() - 1;
  }
  for (const auto& [id, group] : groups) {
    MemoryTracker::Share& largest = shares[group.largest];
    const double missing = std::max(0.0, largest.at_least - group.bytes);
    (is_largest_certain ? largest.known : largest.predicted) += missing;
    largest.predicted = std::min(largest.predicted, largest.resident - largest.known);
  }
  for (const MemoryTracker::Share& share : shares) {
    total.known += share.known;
    total.predicted += share.predicted;
    total.perhaps += share.perhaps_own;
  }
  return total;
}

// Makes the shares add up to the cgroup's figure. What is missing most likely belongs to the
// processes that have changed.
void fit_to(double bytes, KindTotal& total) {
  const auto weight_of = [&](const MemoryTracker::Share& share) {
    return bytes < total.known ? share.known : share.changed + (share.resident - share.known) / 64;
  };
  double weights = 0;
  for (const MemoryTracker::Share& share : total.shares) weights += weight_of(share);
  if (weights <= 0) return;
  for (MemoryTracker::Share& share : total.shares) {
    share.known += (bytes - total.known) * weight_of(share) / weights;
    share.predicted = 0;
  }
  total.known = bytes;
  total.predicted = total.perhaps = 0;
}

constexpr const char* kWhatIsMissed =
    "pages that forked workers copy, and shared memory that only some processes map, may be "
    "missed";
constexpr const char* kRemedy =
    "Run runvitals as the job's user, on a kernel that has /proc/PID/pagemap (gVisor has not).";

}  // namespace

class MemoryEstimator::State {
 public:
  explicit State(const std::string& proc) : spaces_(proc), huge_pages_(proc) {}

  const MemoryEstimate& update(Nanos now, std::span<const MemoryCounters> processes,
                               RecordSink& notices, bool is_last) {
    // The tracker must also see the first tick in which nothing changes.
    const bool changed = !std::ranges::equal(processes, processes_);
    const bool changed_before = std::exchange(changed_, changed);
    if (changed) last_change_ = now;
    MemoryTracker::Changes changes;
    if (doubt_own_faults() || changed || changed_before) {
      processes_.assign(processes.begin(), processes.end());
      changes = tracker_.observe(processes);
      if (cgroup_offset_) changes.lost_doubt[MemoryKind::Anonymous] = 0;
      changed_since_cgroup_ += changes.bytes;
      add_up(now, changed_since_cgroup_ > kChangeForCgroup * job_bytes());
    }
    schedule_.advance(now, processes.size(), changes.bytes / job_bytes());
    const double lost_top = top_with_lost_doubt(changes);
    measure(now, is_last);
    set_upper_bytes(lost_top, is_last);

    if (const int error = spaces_.take_refusal(); error != 0 && !std::exchange(is_refused_, true)) {
      notices.notice(now, format("The job's page maps cannot be read ({}), so its memory is a "
                                 "lower bound: {}. {}",
                                 error_text(error), kWhatIsMissed, kRemedy));
      add_up(now, false);
    }
    return estimate_;
  }

  void follow_cgroup(const std::string& folder) { cgroup_.follow(folder, estimate_.memory_bytes); }
  void follow_own_faults(std::int64_t count) { own_faults_ = count; }
  Nanos cpu_time() const { return cpu_time_; }

 private:
  double job_bytes() const { return std::max<double>(estimate_.memory_bytes, kLeastJobBytes); }

  double known_bytes(MemoryKind kind) const {
    return total_of(tracker_, processes_, kind, kind == MemoryKind::Anonymous).known;
  }

  // They are held back while a measurement is under way, as its end would settle their doubt.
  bool doubt_own_faults() {
    const double bytes = (own_faults_ - doubted_own_faults_) * memory::page_bytes();
    if (bytes <= kNotableOwnFaults * job_bytes() || !planned_.empty()) return false;
    doubted_own_faults_ = own_faults_;
    return tracker_.doubt_copies_by_reader(bytes);
  }

  void measure(Nanos now, bool is_last) {
    for (Nanos spent = 0; spent < schedule_.allowance();) {
      if (planned_.empty() && !plan(now, is_last)) return;
      memory::Measurement& measurement = *planned_.back();
      const MemoryKind kind = measurement.kind();
      const Nanos start = thread_cpu_time();
      if (!measurement.is_done()) {
        measurement.count_next();
        if (measurement.is_done()) tracker_.reread(measurement, spaces_);
      }
      const bool is_done = measurement.is_done();
      const double known_before = is_done ? known_bytes(kind) : 0;
      const bool is_applied = is_done && tracker_.apply(measurement);
      if (is_applied) {
        planned_.pop_back();
        corrected_ += std::abs(known_bytes(kind) - known_before);
      }
      if (is_done) add_up(now, true);
      if (is_applied && planned_.empty()) {
        schedule_.end(kind, std::exchange(corrected_, 0) / job_bytes());
        if (kind != MemoryKind::File) unmeasured_ = {};
      }

      const Nanos cost = thread_cpu_time() - start;
      schedule_.spend(kind, cost);
      cpu_time_ += cost;
      spent += cost;
      if (is_done && !is_applied) return;
    }
  }

  bool plan(Nanos now, bool is_last) {
    for (const MemoryKind kind : kMemoryKinds) {
      const double whole = kind == MemoryKind::File
                               ? std::max<double>(estimate_.mapped_file_bytes, kLeastJobBytes)
                               : job_bytes();
      const memory::Doubt& doubt = doubts_[kind];
      memory::MeasurementSchedule::Need need{
          .doubt = {doubt.expected / whole, doubt.likely / whole, doubt.possible / whole,
                    doubt.possible_with_huge_pages / whole},
          .may_raise_peak = known_ + doubts_[MemoryKind::Anonymous].possible +
                                doubts_[MemoryKind::Shared].possible >
                            highest_known_,
          .is_total_known = kind == MemoryKind::Anonymous && cgroup_offset_,
          .is_last_chance = is_last,
          .is_small_beside_job = doubt.possible < kSmallShareOfJob * job_bytes()};
      if (!schedule_.is_due(kind, need)) continue;
      if (kind == MemoryKind::Anonymous) {
        if (const auto made = huge_pages_.bytes_made(now, last_change_); made && !is_last) {
          double& with_huge_pages = need.doubt.possible_with_huge_pages;
          with_huge_pages = std::min(with_huge_pages, need.doubt.possible + *made / whole);
          if (!schedule_.is_due(kind, need)) continue;
        }
        huge_pages_.restart();
      }
      schedule_.begin(kind);
      planned_ = tracker_.plan(kind, whole, {spaces_, random_});
      if (!planned_.empty()) return true;
    }
    return false;
  }

  void fit_to_cgroup(Nanos now, bool read_again, KindTotal& anonymous) {
    double resident = 0;
    for (const MemoryTracker::Share& share : anonymous.shares) resident += share.resident;
    // Without forks the counters are exact.
    if (resident - anonymous.known <= kChangeForCgroup * resident) {
      cgroup_offset_.reset();
    } else if (read_again || !cgroup_offset_) {
      const auto bytes = cgroup_.read(now, processes_, spaces_);
      const auto largest = std::ranges::max(anonymous.shares, {}, &MemoryTracker::Share::resident);
      // Less than one process holds means that some pages are charged to another cgroup.
      const bool is_sound = bytes > (1 - kPredictionHeadroom) * largest.resident;
      cgroup_offset_ = is_sound ? std::optional(*bytes - anonymous.known) : std::nullopt;
      changed_since_cgroup_ = 0;
    }
    if (cgroup_offset_) fit_to(std::min(anonymous.known + *cgroup_offset_, resident), anonymous);
  }

  void add_up(Nanos now, bool read_cgroup) {
    KindTotal anonymous = total_of(tracker_, processes_, MemoryKind::Anonymous, true);
    const KindTotal shared = total_of(tracker_, processes_, MemoryKind::Shared, is_refused_);
    const KindTotal files = total_of(tracker_, processes_, MemoryKind::File, false);
    fit_to_cgroup(now, read_cgroup, anonymous);
    for (const MemoryKind kind : kMemoryKinds) doubts_[kind] = tracker_.doubt(kind);
    known_ = anonymous.known + shared.known;
    perhaps_ = anonymous.perhaps + shared.perhaps;
    expected_ = (cgroup_offset_ ? 0 : doubts_[MemoryKind::Anonymous].expected) +
                doubts_[MemoryKind::Shared].expected;
    highest_known_ = std::max(highest_known_, known_);

    const double predicted = anonymous.predicted + shared.predicted;
    const double room = highest_known_ * (1 + kPredictionHeadroom) - known_;
    const double weight = predicted > room ? room / predicted : 1;
    estimate_.shared_memory_bytes = std::llround(shared.known + weight * shared.predicted);
    estimate_.mapped_file_bytes = std::llround(files.known + files.predicted);
    estimate_.memory_bytes = 0;
    estimate_.process_bytes.clear();

    // Shared memory is split in proportion to what each process maps, with nothing left over.
    std::int64_t to_split = estimate_.shared_memory_bytes;
    double mapped = 0;
    for (const MemoryTracker::Share& share : shared.shares) mapped += share.resident;
    for (std::size_t index = 0; index < processes_.size(); ++index) {
      const double resident = shared.shares[index].resident;
      const std::int64_t part = resident > 0 ? std::llround(resident / mapped * to_split) : 0;
      to_split -= part;
      mapped -= resident;
      const MemoryTracker::Share& own = anonymous.shares[index];
      estimate_.memory_bytes += estimate_.process_bytes.emplace_back(
          part + std::llround(own.known + weight * own.predicted));
    }
  }

  // What a process copied after its last measurement can never be found once it has ended.
  double top_with_lost_doubt(const MemoryTracker::Changes& changes) {
    const double lost =
        changes.lost_doubt[MemoryKind::Anonymous] + changes.lost_doubt[MemoryKind::Shared];
    if (lost <= 0) return 0;
    unmeasured_.lost += lost;
    return std::min(unmeasured_.highest_expected, unmeasured_.highest_known + unmeasured_.lost);
  }

  void set_upper_bytes(double lost_top, bool is_last) {
    unmeasured_.highest_known = std::max(unmeasured_.highest_known, known_);
    unmeasured_.highest_expected = std::max(unmeasured_.highest_expected, known_ + expected_);
    const bool stays_unmeasured = is_last || (planned_.empty() && schedule_.is_overdue());
    const double top = std::max(lost_top, known_ + perhaps_ + (stays_unmeasured ? expected_ : 0));
    estimate_.upper_bytes.reset();
    if (top > (1 + kPredictionHeadroom) * job_bytes()) estimate_.upper_bytes = std::llround(top);
  }

  memory::AddressSpaces spaces_;
  memory::HugePages huge_pages_;
  memory::Random random_{static_cast<memory::Random::result_type>(getpid())};
  MemoryTracker tracker_;
  memory::MeasurementSchedule schedule_;
  std::vector<std::unique_ptr<memory::Measurement>> planned_;  // The last is under way.
  double corrected_ = 0;  // The bytes by which those that are done have moved the figure.
  Nanos cpu_time_ = 0;

  memory::CgroupTotal cgroup_;
  std::optional<double> cgroup_offset_;  // Its last figure less the tracker's.
  double changed_since_cgroup_ = 0;

  std::vector<MemoryCounters> processes_;
  bool changed_ = false;
  Nanos last_change_ = 0;
  std::int64_t own_faults_ = 0;
  std::int64_t doubted_own_faults_ = 0;
  MemoryEstimate estimate_;
  ByMemoryKind<memory::Doubt> doubts_;
  double known_ = 0;
  double perhaps_ = 0;
  double expected_ = 0;
  double highest_known_ = 0;
  struct {
    double highest_known = 0;
    double highest_expected = 0;
    double lost = 0;
  } unmeasured_;  // Since the last measurement.
  bool is_refused_ = false;
};

MemoryEstimator::MemoryEstimator(const std::string& proc) : state_(std::make_unique<State>(proc)) {}
MemoryEstimator::MemoryEstimator(MemoryEstimator&&) noexcept = default;
MemoryEstimator& MemoryEstimator::operator=(MemoryEstimator&&) noexcept = default;
MemoryEstimator::~MemoryEstimator() = default;

const MemoryEstimate& MemoryEstimator::update(Nanos now, std::span<const MemoryCounters> processes,
                                              RecordSink& notices, bool is_last) {
  return state_->update(now, processes, notices, is_last);
}

void MemoryEstimator::follow_cgroup(const std::string& folder) {
  state_->follow_cgroup(folder);
}

void MemoryEstimator::follow_own_faults(std::int64_t count) {
  state_->follow_own_faults(count);
}

Nanos MemoryEstimator::cpu_time() const {
  return state_->cpu_time();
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
