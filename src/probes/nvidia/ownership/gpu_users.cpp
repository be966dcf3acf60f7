#include "probes/nvidia/ownership/gpu_users.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "model/format.hpp"
#include "model/text.hpp"
#include "os/file.hpp"

namespace rv::gpu {
namespace {

constexpr std::string_view kHostPidNamespace = "pid:[4026531836]";
constexpr Nanos kTimeToRememberEnded = 60 * kSecond;
// A desktop, or the driver itself, uses less than this.
constexpr double kMuchMemory = 1 << 30;
constexpr double kMuchLoad = 20;
// The driver frees an ended process's memory sooner than this.
constexpr Nanos kLasting = 3 * kSecond;

// Browsers and compositors also open small compute contexts.
bool is_desktop(const GpuClient& client) {
  return client.draws && client.memory_bytes.value_or(0) < kMuchMemory;
}

}  // namespace

PidMatcher::PidMatcher(std::string proc, Variables shared_variables)
    : proc_(std::move(proc)),
      shared_variables_(std::move(shared_variables)),
      in_container_(read_link(proc_ + "/self/ns/pid") != kHostPidNamespace) {}

void PidMatcher::update(Nanos now, std::span<const JobProcess> processes) {
  now_ = now;
  const auto same = [](const auto& known, const JobProcess& process) {
    return known.second == process.subject && known.first == process.pid;
  };
  if (std::ranges::equal(living_, processes, same)) return;

  std::erase_if(ended_,
                [&](const auto& entry) { return now - entry.second > kTimeToRememberEnded; });
  for (const auto& known : living_) ended_[known.first] = now;
  living_.clear();
  for (const JobProcess& process : processes) {
    living_.emplace_back(process.pid, process.subject);
    ended_.erase(process.pid);
  }
}

SubjectId PidMatcher::subject_of(int pid) const {
  const auto found = std::ranges::find(living_, pid, &std::pair<int, SubjectId>::first);
  return found != living_.end() ? found->second : kNoSubject;
}

bool PidMatcher::is_or_was_job(int pid) const {
  const auto ended = ended_.find(pid);
  if (ended != ended_.end()) return now_ - ended->second <= kTimeToRememberEnded;
  return subject_of(pid) != kNoSubject;
}

bool PidMatcher::is_other_task(int pid) const {
  const auto found = other_tasks_.find(pid);
  return found != other_tasks_.end() && found->second;
}

bool PidMatcher::has_shared_variables(int pid) const {
  const std::string environment =
      '\0' + read_file(format("{}/{}/environ", proc_, pid)).value_or("");
  return std::ranges::all_of(shared_variables_, [&](const auto& variable) {
    return environment.find('\0' + variable.first + '=' + variable.second + '\0') !=
           std::string::npos;
  });
}

PidMatcher::Kind PidMatcher::classify(int pid) {
  constexpr std::size_t kMostRemembered = 1024;
  if (is_or_was_job(pid)) {
    if (ended_.contains(pid)) ended_[pid] = now_;
    proven_ = true;
    return Kind::Job;
  }
  if (is_other_task(pid)) return Kind::OtherTask;
  // Sandboxes list every process as 0 or 1. Signal 0 also finds processes that /proc hides.
  if (pid <= 1 || (kill(pid, 0) != 0 && errno == ESRCH)) return Kind::Unmatched;
  if (!shared_variables_.empty() && !other_tasks_.contains(pid)) {
    if (other_tasks_.size() == kMostRemembered) other_tasks_.clear();
    other_tasks_[pid] = has_shared_variables(pid);
    if (other_tasks_[pid]) return Kind::OtherTask;
  }
  const bool serves_mps = read_file(format("{}/{}/comm", proc_, pid)) == "nvidia-cuda-mps\n";
  return serves_mps ? Kind::MpsServer : Kind::Outsider;
}

bool PidMatcher::translates_loads(std::string_view driver_version) const {
  return !in_container_ || parse_integer<int>(take_until(driver_version, '.')) >= 570;
}

void OtherGpuUsers::add(const OtherGpuUsers& other) {
  outsider |= other.outsider;
  unmatched |= other.unmatched;
  unmatched_outsider |= other.unmatched_outsider;
  unlisted_memory |= other.unlisted_memory;
  unlisted_work |= other.unlisted_work;
}

void GpuUsers::observe(Nanos now, const DeviceReport& report, PidMatcher& pids) {
  if (!report.clients || !report.clients_are_fresh) return;
  other_users_ = {};
  const auto seen_before = std::exchange(non_job_pids_, {});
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
    // A process that has just exited keeps its earlier kind. It does not show that the pids are
    // from another namespace.
    if (!is_new && kind == PidMatcher::Kind::Unmatched) kind = earlier->second;
    non_job_pids_[client.pid] = kind;
    // A pid is ignored the first time that it is listed. It may be a process of the job that is too
    // new or too short-lived for the process tree to have shown it.
    if (ever_listed_ && is_new) continue;
    const bool unmatched = kind == PidMatcher::Kind::Unmatched;
    other_users_.add({.outsider = kind == PidMatcher::Kind::Outsider && !is_desktop(client),
                      .unmatched = unmatched,
                      .unmatched_outsider = unmatched && !is_desktop(client)});
  }
  ever_listed_ = true;
  if (pids.in_container()) look_for_unlisted(now, report);
}

void GpuUsers::look_for_unlisted(Nanos now, const DeviceReport& report) {
  double memory = report.readings.get(Metric::GpuMemoryUsedBytes).value_or(0);
  for (const GpuClient& client : *report.clients) memory -= client.memory_bytes.value_or(0);
  double load = report.readings.get(Metric::GpuUtilizationPercent).value_or(0);
  for (const ClientLoad& each : report.loads.value_or(std::vector<ClientLoad>{})) {
    if (std::ranges::count(*report.clients, each.pid, &GpuClient::pid) != 0) load -= each.percent;
  }

  other_users_.unlisted_memory = memory > kMuchMemory;
  if (!other_users_.unlisted_memory || load <= kMuchLoad) {
    unlisted_work_since_.reset();
  } else if (!unlisted_work_since_) {
    unlisted_work_since_ = now;
  }
  other_users_.unlisted_work = unlisted_work_since_ && now - *unlisted_work_since_ >= kLasting;
}

}  // namespace rv::gpu
