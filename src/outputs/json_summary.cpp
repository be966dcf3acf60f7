#include "outputs/json_summary.hpp"

#include <array>

#include "model/quantities.hpp"
#include "outputs/json_findings.hpp"

namespace rv {
namespace {

using json::Json;
using json::list_of;
using json::or_null;
using json::quantity;
using json::seconds;

bool describes_job_or_host(const MetricInfo& info) {
  return info.describes(Scope::Job) || info.describes(Scope::Cgroup) || info.describes(Scope::Host);
}

Json wall_time(std::optional<Nanos> wall) {
  return wall ? Json(show_wall_time(*wall)) : Json();
}

Json exit_json(const Exit& exit) {
  return {{"code", or_null(exit.code)}, {"signal", or_null(exit.signal)}};
}

Json limits_json(const Figures& figures) {
  const auto last = [&](Metric metric) {
    return quantity(figures.stat(metric, &Stats::final), find_metric(metric)->unit);
  };
  return {{"memory_bytes", last(Metric::MemoryLimitBytes)},
          {"cpu_cores", last(Metric::CpuLimitCores)}};
}

Json attempt_json(const AttemptSummary& attempt) {
  return {{"number", attempt.number},
          {"state", name_of(attempt.status)},
          {"exit", exit_json(attempt.exit)},
          {"started_at", wall_time(attempt.started_wall)},
          {"duration_seconds", seconds(attempt.duration_seconds)}};
}

Json host_json(const HostSummary& host) {
  return {{"name", host.name},
          {"state", name_of(host.status)},
          {"totals", json::totals(host.figures, describes_job_or_host)},
          {"limits", limits_json(host.figures)},
          {"metrics", json::gauges(host.figures, describes_job_or_host)}};
}

Json gpu_process_json(const GpuSummary::Process& process) {
  const auto describes_share = [](const MetricInfo& info) {
    return info.describes(Scope::GpuProcess);
  };
  return {{"pid", process.pid}, {"metrics", json::gauges(process.figures, describes_share)}};
}

Json gpu_json(const GpuSummary& gpu) {
  const auto describes_gpu = [](const MetricInfo& info) { return info.describes(Scope::Gpu); };
  return {{"host", gpu.host},
          {"uuid", gpu.info.uuid},
          {"index", gpu.info.index},
          {"mig_index", or_null(gpu.info.mig_index)},
          {"name", gpu.info.name},
          {"ownership", name_of(gpu.info.ownership)},
          {"totals", json::totals(gpu.figures, describes_gpu)},
          {"metrics", json::gauges(gpu.figures, describes_gpu)},
          {"processes", list_of(gpu.processes, gpu_process_json)}};
}

Json process_json(const ProcessSummary& process) {
  Json object{{"host", process.host},
              {"pid", process.info.pid},
              {"parent_pid", or_null(process.parent_pid)},
              {"name", process.info.name},
              {"command", process.info.command},
              {"role", process.role ? Json(name_of(*process.role)) : Json()},
              {"rank", or_null(process.info.rank)},
              {"start_seconds", seconds(process.start_seconds)},
              {"end_seconds", seconds(process.end_seconds)},
              {"exit", exit_json(process.info.exit)}};
  object.update(json::totals(
      process.figures, [](const MetricInfo& info) { return info.describes(Scope::Process); }));
  constexpr auto kPeaks = std::to_array<std::pair<const char*, Metric>>({
      {"peak_memory_bytes", Metric::MemoryBytes},
      {"peak_rss_bytes", Metric::PeakRssBytes},
      {"peak_cpu_cores", Metric::CpuCores},
      {"peak_threads", Metric::Threads},
      {"peak_descriptors", Metric::Descriptors},
  });
  for (const auto& [key, metric] : kPeaks) {
    object[key] = quantity(process.figures.stat(metric, &Stats::max), find_metric(metric)->unit);
  }
  object["allowed_cpus"] =
      quantity(process.figures.stat(Metric::AllowedCpus, &Stats::final), Unit::Count);
  return object;
}

Json rank_json(const RankSummary& rank) {
  Json object{
      {"rank", rank.rank}, {"host", rank.host}, {"pid", rank.pid}, {"exit", exit_json(rank.exit)}};
  for (const RankFigure& figure : rank_figures())
    object[figure.key] = quantity(rank.*figure.value, figure.unit);
  object["oddities"] = rank.oddities;
  return object;
}

Json steps_json(const StepsSummary& steps) {
  return {{"count", steps.count},
          {"seconds", json::stats(steps.seconds ? &*steps.seconds : nullptr, Unit::Seconds)}};
}

Json phase_json(const PhaseSummary& phase) {
  const auto is_listed = [](const MetricInfo& info) {
    return info.describes(Scope::Phase) && info.metric != Metric::PhaseCount &&
           info.metric != Metric::PhaseTime;
  };
  return {{"name", phase.name},
          {"count", quantity(phase.figures.total(Metric::PhaseCount), Unit::Count)},
          {"total_seconds", seconds(phase.figures.total(Metric::PhaseTime))},
          {"totals", json::totals(phase.figures, is_listed)},
          {"metrics", json::gauges(phase.figures, is_listed)}};
}

Json event_json(const EventSummary& one) {
  constexpr std::array kKinds{"notice", "gpu-xid", "gpu-ecc", "gpu-lost", "oom-kill"};
  const auto kind = static_cast<std::size_t>(one.event.kind);
  return {{"host", one.host},
          {"seconds", seconds(one.seconds)},
          {"kind", kind < kKinds.size() ? kKinds[kind] : "unknown"},
          {"value", one.event.value},
          {"text", one.event.text}};
}

Json time_json(const RoleProfile& role, const StackTime& spent) {
  return {{"share", json::ratio(role.share_of(spent.time))},
          {"seconds", seconds(to_seconds(spent.time))},
          {"on_cpu_seconds", seconds(to_seconds(spent.on_cpu))},
          {"cpu_wait_seconds", seconds(to_seconds(spent.cpu_wait))},
          {"disk_wait_seconds", seconds(to_seconds(spent.disk_wait))}};
}

Json hot_functions_json(const StackSummary& stacks) {
  Json list = Json::array();
  for (const RoleProfile& role : stacks.roles) {
    for (const HotFunction& hot : role.functions) {
      Json object{{"role", role.role ? Json(name_of(*role.role)) : Json()},
                  {"function", hot.function.name},
                  {"file", hot.function.file},
                  {"line", hot.line},
                  {"user_code", hot.is_user_code}};
      object.update(time_json(role, hot.spent));
      object["calls"] = list_of(hot.calls, [&](const HotFunction::Call& call) {
        Json part{{"name", call.name.empty() ? Json() : Json(call.name)}, {"line", call.line}};
        part.update(time_json(role, call.spent));
        return part;
      });
      list.push_back(std::move(object));
    }
  }
  return list;
}

Json recorder_json(const RecorderSummary& recorder, const StackSummary& stacks) {
  const auto count = [&](Metric metric) {
    return quantity(recorder.figures.total(metric), Unit::Count);
  };
  return {{"samples", count(Metric::RecorderSamples)},
          {"missed_samples", count(Metric::RecorderMissedSamples)},
          {"stack_samples", recorder.stack_samples},
          {"stack_rate_hz", json::ratio(stacks.rate_hz)},
          {"shortened_stack_share", json::ratio(stacks.shortened_share)},
          {"cpu_seconds", seconds(recorder.figures.total(Metric::RecorderCpuTime))},
          {"notices", recorder.notices}};
}

}  // namespace

std::string summary_as_json(const Summary& summary) {
  Json totals = json::totals(summary.figures, describes_job_or_host);
  totals["gpu_energy_joules"] = quantity(summary.gpu_energy_joules, Unit::Joules);
  std::optional<Nanos> started = summary.attempt.started_wall;
  if (started) *started += std::llround(summary.start_seconds * kSecond);
  return json::text({
      {"schema", 1},
      {"directory", summary.directory},
      {"command", summary.command},
      {"state", name_of(summary.attempt.status)},
      {"exit", exit_json(summary.attempt.exit)},
      {"started_at", wall_time(started)},
      {"last_sample_at", wall_time(summary.last_sample_wall)},
      {"duration_seconds", seconds(summary.duration_seconds)},
      {"attempt", summary.attempt.number},
      {"attempts", list_of(summary.attempts, attempt_json)},
      {"totals", std::move(totals)},
      {"limits", limits_json(summary.figures)},
      {"metrics", json::gauges(summary.figures, describes_job_or_host)},
      {"hosts", list_of(summary.hosts, host_json)},
      {"ranks", list_of(summary.ranks, rank_json)},
      {"gpus", list_of(summary.gpus, gpu_json)},
      {"processes", list_of(summary.processes, process_json)},
      {"steps", steps_json(summary.steps)},
      {"phases", list_of(summary.phases, phase_json)},
      {"hot_functions", hot_functions_json(summary.stacks)},
      {"findings", list_of(summary.findings, json::finding)},
      {"events", list_of(summary.events, event_json)},
      {"recorder", recorder_json(summary.recorder, summary.stacks)},
  });
}

}  // namespace rv
