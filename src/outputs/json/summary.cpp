#include <algorithm>
#include <array>

#include "model/quantities.hpp"
#include "outputs/json/documents.hpp"
#include "outputs/json/values.hpp"

namespace rv {
namespace {

using json::exit_json;
using json::Json;
using json::list_of;
using json::or_null;
using json::quantity;
using json::seconds;
using json::wall_time;
using enum MetricKind;

constexpr auto kJobAndHost = {Scope::Job, Scope::Cgroup, Scope::Host};

Json stats_json(const Stats* stats, Unit unit) {
  if (stats == nullptr) return nullptr;
  Json object;
  for (const auto& [name, which] : kStatistics) object[name] = quantity(stats->*which, unit);
  return object;
}

// Every metric of this kind that describes one of the scopes: a gauge's statistics, or a counter's
// total. One that was not measured is null.
Json metrics_json(const Figures& figures, MetricKind kind, std::initializer_list<Scope> scopes) {
  Json object = Json::object();
  for (const MetricInfo& info : catalogue()) {
    const auto is_described = [&](Scope scope) { return info.describes(scope); };
    if (info.kind != kind || std::ranges::none_of(scopes, is_described)) continue;
    object[std::string(info.name)] = kind == Gauge
                                         ? stats_json(figures.gauge(info.metric), info.unit)
                                         : quantity(figures.total(info.metric), info.unit);
  }
  return object;
}

Json stat_json(const Figures& figures, Metric metric, double Stats::* which) {
  return quantity(figures.stat(metric, which), find_metric(metric)->unit);
}

Json limits_json(const Figures& figures) {
  return {{"memory_bytes", stat_json(figures, Metric::MemoryLimitBytes, &Stats::final)},
          {"cpu_cores", stat_json(figures, Metric::CpuLimitCores, &Stats::final)}};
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
          {"totals", metrics_json(host.figures, Counter, kJobAndHost)},
          {"limits", limits_json(host.figures)},
          {"metrics", metrics_json(host.figures, Gauge, kJobAndHost)}};
}

Json gpu_process_json(const GpuSummary::Process& process) {
  return {{"pid", process.pid},
          {"metrics", metrics_json(process.figures, Gauge, {Scope::GpuProcess})}};
}

Json gpu_json(const GpuSummary& gpu) {
  return {{"host", gpu.host},
          {"uuid", gpu.info.uuid},
          {"index", gpu.info.index},
          {"mig_index", or_null(gpu.info.mig_index)},
          {"name", gpu.info.name},
          {"ownership", name_of(gpu.info.ownership)},
          {"totals", metrics_json(gpu.figures, Counter, {Scope::Gpu})},
          {"metrics", metrics_json(gpu.figures, Gauge, {Scope::Gpu})},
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
  object.update(metrics_json(process.figures, Counter, {Scope::Process}));
  object["peak_memory_bytes"] = stat_json(process.figures, Metric::MemoryBytes, &Stats::max);
  object["peak_rss_bytes"] = stat_json(process.figures, Metric::PeakRssBytes, &Stats::max);
  object["peak_cpu_cores"] = stat_json(process.figures, Metric::CpuCores, &Stats::max);
  object["peak_threads"] = stat_json(process.figures, Metric::Threads, &Stats::max);
  object["peak_descriptors"] = stat_json(process.figures, Metric::Descriptors, &Stats::max);
  object["allowed_cpus"] = stat_json(process.figures, Metric::AllowedCpus, &Stats::final);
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
          {"source", steps.source ? Json(steps.source_name()) : Json()},
          {"seconds", stats_json(steps.seconds ? &*steps.seconds : nullptr, Unit::Seconds)}};
}

Json phase_json(const PhaseSummary& phase) {
  Json totals = metrics_json(phase.figures, Counter, {Scope::Phase});
  // These two have keys of their own.
  for (const Metric metric : {Metric::PhaseCount, Metric::PhaseTime})
    totals.erase(std::string(find_metric(metric)->name));
  return {{"name", phase.name},
          {"count", quantity(phase.figures.total(Metric::PhaseCount), Unit::Count)},
          {"total_seconds", seconds(phase.figures.total(Metric::PhaseTime))},
          {"totals", std::move(totals)},
          {"metrics", metrics_json(phase.figures, Gauge, {Scope::Phase})}};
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

Json time_budget_json(const TimeBudget& budget) {
  Json list = Json::array();
  // Rounding the running sum makes the shares add up to 1.
  double so_far = 0;
  for (const BudgetPart& part : budget.parts) {
    const double before = std::round(so_far * 1e4);
    so_far += part.share;
    list.push_back({{"activity", name_of(part.use)},
                    {"seconds", seconds(part.seconds)},
                    {"share", (std::round(so_far * 1e4) - before) / 1e4},
                    {"function", part.function},
                    {"file", part.file},
                    {"line", part.line},
                    {"call", part.call.empty() ? Json() : Json(part.call)}});
  }
  return list;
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

Json memory_at_peak_json(const std::vector<MemoryHolders>& processes) {
  constexpr std::size_t kMostLines = 10;
  Json list = Json::array();
  for (const MemoryHolders& one : processes) {
    for (const auto& [code, bytes] : largest_lines(one.at_peak, kMostLines)) {
      list.push_back({{"host", one.host},
                      {"pid", one.process.pid},
                      {"rank", json::or_null(one.process.rank)},
                      {"function", code->function},
                      {"file", code->file},
                      {"line", code->line},
                      {"user_code", code->is_user_code},
                      {"bytes", bytes}});
    }
  }
  return list;
}

Json recorder_json(const RecorderSummary& recorder, const StackSummary& stacks) {
  const Figures& figures = recorder.figures;
  return {{"samples", quantity(figures.total(Metric::RecorderSamples), Unit::Count)},
          {"missed_samples", quantity(figures.total(Metric::RecorderMissedSamples), Unit::Count)},
          {"stack_samples", recorder.stack_samples},
          {"stack_rate_hz", json::ratio(stacks.rate_hz)},
          {"shortened_stack_share", json::ratio(stacks.shortened_share)},
          {"cpu_seconds", seconds(figures.total(Metric::RecorderCpuTime))},
          {"notices", recorder.notices}};
}

}  // namespace

std::string summary_as_json(const Summary& summary) {
  Json totals = metrics_json(summary.figures, Counter, kJobAndHost);
  totals["gpu_energy_joules"] = quantity(summary.gpu_energy_joules, Unit::Joules);
  std::optional<Nanos> started = summary.attempt.started_wall;
  if (started) *started += std::llround(summary.start_seconds * kSecond);
  return json::text({
      {"schema", 1},
      {"directory", summary.directory},
      {"name", json::text_or_null(summary.labels.name)},
      {"tags", summary.labels.tags},
      {"setup", json::setup(summary.labels.setup)},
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
      {"metrics", metrics_json(summary.figures, Gauge, kJobAndHost)},
      {"hosts", list_of(summary.hosts, host_json)},
      {"ranks", list_of(summary.ranks, rank_json)},
      {"gpus", list_of(summary.gpus, gpu_json)},
      {"processes", list_of(summary.processes, process_json)},
      {"steps", steps_json(summary.steps)},
      {"phases", list_of(summary.phases, phase_json)},
      {"time_budget", time_budget_json(summary.time_budget)},
      {"hot_functions", hot_functions_json(summary.stacks)},
      {"memory_at_peak", memory_at_peak_json(summary.memory_holders)},
      {"findings", list_of(summary.findings, json::finding)},
      {"events", list_of(summary.events, event_json)},
      {"recorder", recorder_json(summary.recorder, summary.stacks)},
  });
}

}  // namespace rv
