#include "outputs/csv/csv.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "analysis/read/current_state.hpp"
#include "analysis/summary/shared_figures.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/tensorboard/tags.hpp"

namespace rv {
namespace {

// A cell that a spreadsheet shows as text, and never runs as a formula.
std::string csv_text(std::string_view text) {
  std::string cell = printable(text);
  if (trim(cell).find_first_of("=+-@") == 0) cell.insert(0, "'");
  if (cell.find_first_of(",\";") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

// Formats it as Python prints a rounded float, such as 61.25 or 100.0.
std::string rounded(double value, int decimals) {
  std::string text = format("{:.{}f}", value, decimals);
  while (text.ends_with('0') && !text.ends_with(".0")) text.pop_back();
  return text;
}

std::vector<const MetricInfo*> metrics_of(Scope scope) {
  std::vector<const MetricInfo*> metrics;
  for (const MetricInfo& info : catalogue()) {
    if (info.describes(scope)) metrics.push_back(&info);
  }
  return metrics;
}

void append_cell(std::string& line, const Readings& readings, Metric metric) {
  line += ',';
  if (const auto value = readings.get(metric)) line += format("{:.15g}", *value);
}

std::string first_columns(const Run& run) {
  return format("time,elapsed_seconds,host{}", run.has_shared_host() ? ",task" : "");
}

// Calls a function for each tick of a recording, with the cells of first_columns().
class CsvRows : public CurrentState {
 public:
  using Write = std::function<void(const std::string& first_cells, const CsvRows& state)>;
  using CurrentState::readings;
  using CurrentState::subjects;

  CsvRows(const Recording& recording, bool with_task, Write write)
      : recording_(recording), write_(std::move(write)) {
    if (with_task) host_ += format(",{}", recording.task.value_or(0));
  }

 private:
  void row(const Sample& job) override {
    // A sample at the very start only gives the counters their starting values.
    if (job.time <= std::max(recording_.origin, recording_.window.begin)) return;
    const std::string time = show_wall_time(to_wall(job.time));
    write_(format("{},{:.4f},{}", time, recording_.elapsed(job.time), host_), *this);
  }

  const Recording& recording_;
  Write write_;
  std::string host_ = csv_text(recording_.host);
};

// What one column holds in one recording.
struct Source {
  SubjectId subject = kNoSubject;
  Metric metric = Metric::CpuTime;
};

// The columns of write_csv(), and where each recording reads each of them.
class Columns {
 public:
  explicit Columns(const Summary& summary) : sources(summary.tasks.size()), repeats_(summary) {
    for (std::size_t task = 0; task < sources.size(); ++task) {
      for (const MetricInfo* info : metrics_of(Scope::Job)) add("", {task, kJobSubject}, *info);
      for (const MetricInfo* info : metrics_of(Scope::Cgroup)) {
        const auto& cgroups = summary.tasks[task].cgroups;
        const auto cgroup = cgroups.find(info->metric);
        add("", {task, cgroup == cgroups.end() ? kNoSubject : cgroup->second}, *info);
      }
      for (const MetricInfo* info : metrics_of(Scope::Host)) add("", {task, kHostSubject}, *info);
    }
    for (const GpuSummary& gpu : summary.gpus) {
      std::string prefix = to_lower(label_of(gpu.info)) + '_';
      std::ranges::replace(prefix, '-', '_');
      for (const MetricInfo* info : metrics_of(Scope::Gpu)) {
        for (const SubjectRef& one : sources_of(gpu, info->metric)) add(prefix, one, *info);
      }
    }
  }

  std::vector<std::string> names;
  std::vector<std::vector<Source>> sources;

 private:
  void add(const std::string& prefix, SubjectRef source, const MetricInfo& info) {
    const auto [position, is_new] =
        positions_.try_emplace(prefix + std::string(info.name), names.size());
    if (is_new) names.push_back(position->first);
    std::vector<Source>& row = sources[source.recording];
    row.resize(names.size());
    if (!repeats_.has(source, info.metric)) row[position->second] = {source.subject, info.metric};
  }

  Repeats repeats_;
  std::map<std::string, std::size_t> positions_;
};

}  // namespace

void write_csv(const Run& run, OutputFile& out) {
  Columns columns(summarize(run));
  out.write(format("{},{}\n", first_columns(run), join(columns.names, ",")));
  const bool with_task = run.has_shared_host();
  for (const Recording& recording : run.recordings) {
    std::vector<Source>& sources = columns.sources[recording.index];
    sources.resize(columns.names.size());
    CsvRows rows(recording, with_task, [&](std::string line, const CsvRows& state) {
      for (const Source& source : sources)
        append_cell(line, state.readings(source.subject), source.metric);
      out.write(line + '\n');
    });
    read_recording(recording, rows);
  }
}

void write_process_csv(const Run& run, OutputFile& out) {
  out.write(format("{},pid,name", first_columns(run)));
  const std::vector<const MetricInfo*> metrics = metrics_of(Scope::Process);
  for (const MetricInfo* info : metrics) out.write(format(",{}", info->name));
  out.write("\n");
  const bool with_task = run.has_shared_host();
  for (const Recording& recording : run.recordings) {
    CsvRows rows(recording, with_task, [&](const std::string& first_cells, const CsvRows& state) {
      for (const auto& [id, entry] : state.subjects()) {
        const auto* process = entry.subject.as<ProcessInfo>();
        if (process == nullptr) continue;
        std::string line = format("{},{},{}", first_cells, process->pid, csv_text(process->name));
        for (const MetricInfo* info : metrics) append_cell(line, entry.readings, info->metric);
        out.write(line + '\n');
      }
    });
    read_recording(recording, rows);
  }
}

std::string aggregate_csv(const std::vector<GpuSummary>& gpus) {
  const bool names_hosts = std::ranges::any_of(
      gpus, [&](const GpuSummary& gpu) { return gpu.host != gpus.front().host; });
  std::string text = "gpu,metric,value\n";
  for (const GpuSummary& gpu : gpus) {
    const std::string label = csv_text((names_hosts ? gpu.host + '/' : "") + label_of(gpu.info));
    for (const auto& [prefix, which] :
         {std::pair{"", &Stats::mean}, std::pair{"Max", &Stats::max}}) {
      for (const DashboardTag& tag : dashboard_tags()) {
        if (!tag.is_aggregated || (tag.needs && gpu.figures.gauge(*tag.needs) == nullptr)) continue;
        const auto whole =
            tag.percent_of ? gpu.figures.stat(*tag.percent_of, &Stats::final) : std::nullopt;
        const auto value = tag.scaled(gpu.figures.stat(tag.metric, which), whole);
        if (!value) continue;
        const int decimals = tag.name.ends_with("_GB") ? 4 : 2;
        text += format("{},{}{},{}\n", label, prefix, tag.name, rounded(*value, decimals));
      }
    }
  }
  return text;
}

}  // namespace rv
