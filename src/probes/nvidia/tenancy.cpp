#include "probes/nvidia/tenancy.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "model/format.hpp"
#include "model/text.hpp"
#include "os/file.hpp"

namespace rv::gpu {
namespace {

constexpr std::string_view kHostPidNamespace = "pid:[4026531836]";
constexpr Nanos kDepartedMemory = 60 * kSecond;
// More than a desktop, or the driver itself, takes.
constexpr double kMuchMemory = 1 << 30;
constexpr double kMuchLoad = 20;
// Longer than the driver takes to free an ended process's memory.
constexpr Nanos kLasting = 3 * kSecond;

// Browsers and compositors also open small compute contexts.
bool is_desktop(const GpuClient& client) {
  return client.draws && client.memory_bytes.value_or(0) < kMuchMemory;
}

}  // namespace

PidMatcher::PidMatcher(std::string proc, Variables marks)
    : proc_(std::move(proc)),
      marks_(std::move(marks)),
      in_container_(read_link(proc_ + "/self/ns/pid") != kHostPidNamespace) {}

void PidMatcher::update(Nanos now, std::span<const JobProcess> processes) {
  now_ = now;
  const auto same = [](const auto& known, const JobProcess& process) {
    return known.second == process.subject && known.first == process.pid;
  };
  if (std::ranges::equal(living_, processes, same)) return;

  std::erase_if(departed_, [&](const auto& entry) { return now - entry.second > kDepartedMemory; });
  for (const auto& known : living_) departed_[known.first] = now;
  living_.clear();
  for (const JobProcess& process : processes) {
    living_.emplace_back(process.pid, process.subject);
    departed_.erase(process.pid);
  }
}

SubjectId PidMatcher::subject_of(int pid) const {
  const auto found = std::ranges::find(living_, pid, &std::pair<int, SubjectId>::first);
  return found != living_.end() ? found->second : kNoSubject;
}

bool PidMatcher::is_or_was_job(int pid) const {
  const auto departed = departed_.find(pid);
  if (departed != departed_.end()) return now_ - departed->second <= kDepartedMemory;
  return subject_of(pid) != kNoSubject;
}

bool PidMatcher::is_other_task(int pid) const {
  const auto found = other_tasks_.find(pid);
  return found != other_tasks_.end() && found->second;
}

bool PidMatcher::bears_marks(int pid) const {
  const std::string environment =
      '\0' + read_file(format("{}/{}/environ", proc_, pid)).value_or("");
  return std::ranges::all_of(marks_, [&](const auto& mark) {
    return environment.find('\0' + mark.first + '=' + mark.second + '\0') != std::string::npos;
  });
}

PidMatcher::Kind PidMatcher::classify(int pid) {
  constexpr std::size_t kMostRemembered = 1024;
  if (is_or_was_job(pid)) {
    if (departed_.contains(pid)) departed_[pid] = now_;
    proven_ = true;
    return Kind::Job;
  }
  if (is_other_task(pid)) return Kind::OtherTask;
  // Sandboxes list every process as 0 or 1. Signal 0 also finds processes that /proc hides.
  if (pid <= 1 || (kill(pid, 0) != 0 && errno == ESRCH)) return Kind::Unmatched;
  if (!marks_.empty() && !other_tasks_.contains(pid)) {
    if (other_tasks_.size() == kMostRemembered) other_tasks_.clear();
    other_tasks_[pid] = bears_marks(pid);
    if (other_tasks_[pid]) return Kind::OtherTask;
  }
  const bool serves_mps = read_file(format("{}/{}/comm", proc_, pid)) == "nvidia-cuda-mps\n";
  return serves_mps ? Kind::MpsServer : Kind::Outsider;
}

bool PidMatcher::translates_loads(std::string_view driver_version) const {
  return !in_container_ || parse_integer<int>(take_until(driver_version, '.')) >= 570;
}

void Company::add(const Company& other) {
  neighbour |= other.neighbour;
  unmatched |= other.unmatched;
  unmatched_neighbour |= other.unmatched_neighbour;
  unlisted_memory |= other.unlisted_memory;
  unlisted_work |= other.unlisted_work;
}

void Tenancy::observe(Nanos now, const Report& report, PidMatcher& pids) {
  if (!report.clients || !report.clients_are_fresh) return;
  company_ = {};
  const auto seen_before = std::exchange(strangers_, {});
  for (const GpuClient& client : *report.clients) {
    if (!client.computes && !pids.is_or_was_job(client.pid)) continue;
    PidMatcher::Kind kind = pids.classify(client.pid);
    if (kind == PidMatcher::Kind::Job) {
      held_ = true;
      continue;
    }
    held_by_other_task_ |= kind == PidMatcher::Kind::OtherTask && seen_before.contains(client.pid);
    const auto earlier = seen_before.find(client.pid);
    const bool is_new = earlier == seen_before.end();
    // One that has ended since the list was made is no sign that the pids are another namespace's.
    if (!is_new && kind == PidMatcher::Kind::Unmatched) kind = earlier->second;
    strangers_[client.pid] = kind;
    // A newcomer may be a process of the job that the tree has not shown yet, or never will.
    if (ever_listed_ && is_new) continue;
    const bool unmatched = kind == PidMatcher::Kind::Unmatched;
    company_.add({.neighbour = kind == PidMatcher::Kind::Outsider && !is_desktop(client),
                  .unmatched = unmatched,
                  .unmatched_neighbour = unmatched && !is_desktop(client)});
  }
  ever_listed_ = true;
  if (pids.in_container()) look_for_unlisted(now, report);
}

void Tenancy::look_for_unlisted(Nanos now, const Report& report) {
  double memory = report.readings.get(Metric::GpuMemoryUsedBytes).value_or(0);
  for (const GpuClient& client : *report.clients) memory -= client.memory_bytes.value_or(0);
  double load = report.readings.get(Metric::GpuUtilizationPercent).value_or(0);
  for (const ClientLoad& each : report.loads.value_or(std::vector<ClientLoad>{})) {
    if (std::ranges::count(*report.clients, each.pid, &GpuClient::pid) != 0) load -= each.percent;
  }

  company_.unlisted_memory = memory > kMuchMemory;
  if (!company_.unlisted_memory || load <= kMuchLoad) {
    unlisted_work_since_.reset();
  } else if (!unlisted_work_since_) {
    unlisted_work_since_ = now;
  }
  company_.unlisted_work = unlisted_work_since_ && now - *unlisted_work_since_ >= kLasting;
}

}  // namespace rv::gpu
