#include "outputs/fleet/families.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <map>

#include "model/format.hpp"

namespace rv::fleet {
namespace {

using enum Metric;

struct UnitNames {
  std::string_view catalogue;
  std::string_view prometheus;
  std::string_view ucum;
};

UnitNames names_of(Unit unit) {
  switch (unit) {
    case Unit::Bytes: return {"_bytes", "_bytes", "By"};
    case Unit::BytesPerSecond: return {"_bytes_per_second", "_bytes_per_second", "By/s"};
    case Unit::Seconds: return {"_seconds", "_seconds", "s"};
    case Unit::Percent: return {"_percent", "_ratio", "1"};
    case Unit::Watts: return {"_watts", "_watts", "W"};
    case Unit::Joules: return {"_joules", "_joules", "J"};
    case Unit::Celsius: return {"_celsius", "_celsius", "Cel"};
    case Unit::Hertz: return {"_hertz", "_hertz", "Hz"};
    case Unit::Cores: return {"", "", "{cpu}"};
    case Unit::Count: break;
  }
  return {};
}

Family name_family(std::string_view group, std::string_view name, Unit unit, MetricKind kind,
                   std::string_view help) {
  const UnitNames units = names_of(unit);
  if (name.ends_with(units.catalogue)) name.remove_suffix(units.catalogue.size());
  return {.name = format("runvitals_{}_{}{}{}", group, name,
                         units.catalogue.ends_with(name) ? "" : units.prometheus,
                         kind == MetricKind::Counter ? "_total" : ""),
          .otlp_name = format("runvitals.{}.{}", group, name),
          .otlp_unit = units.ucum,
          .help = std::string(help),
          .kind = kind,
          .is_ratio = unit == Unit::Percent};
}

bool is_among(Metric metric, std::initializer_list<Metric> metrics) {
  return std::ranges::count(metrics, metric) != 0;
}

bool is_exported(const MetricInfo& info, Scope scope) {
  // A query derives a rate from its counter, over the whole time between two scrapes.
  if (!info.describes(scope) || info.rate_of) return false;
  // A phase's levels are those of some past moment, and tasks that share a GPU share its energy.
  if (scope == Scope::Phase) return is_among(info.metric, {PhaseCount, PhaseTime, CpuTime});
  return !is_among(info.metric, {AwaitsInput, AwaitsEvents});
}

Merge merge_of(Metric metric, Scope scope) {
  if (scope == Scope::Host || scope == Scope::Cgroup) return Merge::Same;
  if (scope == Scope::Gpu) {
    const bool is_the_jobs = is_among(
        metric, {GpuJobMemoryBytes, GpuJobUtilizationPercent, GpuAllocatedBytes, GpuReservedBytes,
                 GpuAllocatorCacheBytes, GpuContextBytes, GpuPeakAllocatedBytes, GpuAllocatorOoms});
    return is_the_jobs ? Merge::Sum : Merge::Same;
  }
  if (metric == DescriptorLimit) return Merge::Smallest;
  if (metric == Descriptors && scope == Scope::Process) return Merge::Largest;
  return is_among(metric, {PeakRssBytes, AllowedCpus, Stopped, Steps, StepNumber, StepTime,
                           MemoryLimitBytes, CpuLimitCores})
             ? Merge::Largest
             : Merge::Sum;
}

CataloguedFamily catalogued(const MetricInfo& info, Scope scope, std::string_view group) {
  std::string_view name = info.name;
  const std::string repeated = scope == Scope::GpuProcess ? "job_" : format("{}_", group);
  if (name.starts_with(repeated)) name.remove_prefix(repeated.size());
  const bool is_percent = info.unit == Unit::Percent;
  Family family = name_family(group, name, info.unit, info.kind, info.meaning);
  if (is_percent && family.help.starts_with("100 ")) family.help.erase(1, 2);
  family.merge = merge_of(info.metric, scope);
  return {std::move(family), info.metric, is_percent ? 100.0 : 1.0};
}

}  // namespace

const std::vector<CataloguedFamily>& families_of(Scope scope) {
  static const auto by_scope = [] {
    constexpr auto kGroups = std::to_array<std::pair<Scope, std::string_view>>({
        {Scope::Job, "job"},
        {Scope::Process, "process"},
        {Scope::Stepper, "process"},
        {Scope::GpuProcess, "process_gpu"},
        {Scope::Gpu, "gpu"},
        {Scope::Cgroup, "cgroup"},
        {Scope::Host, "host"},
        {Scope::Phase, "phase"},
        {Scope::Recorder, "recorder"},
    });
    std::map<Scope, std::vector<CataloguedFamily>> families;
    for (const auto& [described, group] : kGroups) {
      for (const MetricInfo& info : catalogue()) {
        if (is_exported(info, described))
          families[described].push_back(catalogued(info, described, group));
      }
    }
    return families;
  }();
  static const std::vector<CataloguedFamily> none;
  const auto found = by_scope.find(scope);
  return found == by_scope.end() ? none : found->second;
}

const OwnFamilies& own_families() {
  static const OwnFamilies families = [] {
    const auto gauge = [](const char* group, const char* name, Unit unit, const char* help) {
      return name_family(group, name, unit, MetricKind::Gauge, help);
    };
    OwnFamilies own{
        gauge("run", "info", Unit::Count, "Always 1; its labels give the attempt and the version."),
        gauge("run", "recorders", Unit::Count, "Recorders of the run at work on this host."),
        gauge("run", "last_sample_timestamp_seconds", Unit::Seconds,
              "When this host's latest record was made, in Unix time."),
        gauge("finding", "active", Unit::Count, "1 while a finding's condition holds."),
        gauge("process", "instances", Unit::Count, "Living processes that have these labels.")};
    own.instances.merge = Merge::Sum;
    return own;
  }();
  return families;
}

}  // namespace rv::fleet
