#include "outputs/csv.hpp"

#include <algorithm>
#include <map>

#include "analysis/current_state.hpp"
#include "analysis/shared_figures.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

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

class CsvRows : public CurrentState {
 protected:
  CsvRows(const Recording& recording, bool names_task, OutputFile& out)
      : recording_(recording), out_(out) {
    if (names_task) host_ += format(",{}", recording.task.value_or(0));
  }

  virtual void write_rows(const std::string& first_cells) = 0;
  void write_line(const std::string& line) { out_.write(line + '\n'); }

 private:
  void row(const Sample& job) override {
    // Such a sample only gives the counters their starting values.
    if (job.time <= std::max(recording_.origin, recording_.window.begin)) return;
    write_rows(format("{},{:.4f},{}", show_wall_time(to_wall(job.time)),
                      recording_.elapsed(job.time), host_));
  }

  const Recording& recording_;
  std::string host_ = csv_text(recording_.host);
  OutputFile& out_;
};

std::string first_columns(const Run& run) {
  return format("time,elapsed_seconds,host{}", run.has_shared_host() ? ",task" : "");
}

// What one column holds in one recording.
struct Source {
  SubjectId subject = kNoSubject;
  Metric metric = Metric::CpuTime;
};

class WideRows : public CsvRows {
 public:
  WideRows(const Recording& recording, bool names_task, std::vector<Source> sources,
           OutputFile& out)
      : CsvRows(recording, names_task, out), sources_(std::move(sources)) {}

 private:
  void write_rows(const std::string& first_cells) override {
    std::string line = first_cells;
    for (const Source& source : sources_)
      append_cell(line, readings(source.subject), source.metric);
    write_line(line);
  }

  std::vector<Source> sources_;
};

class ProcessRows : public CsvRows {
 public:
  ProcessRows(const Recording& recording, bool names_task, OutputFile& out)
      : CsvRows(recording, names_task, out) {}

 private:
  void write_rows(const std::string& first_cells) override {
    for (const auto& [id, entry] : subjects()) {
      const auto* process = entry.subject.as<ProcessInfo>();
      if (process == nullptr) continue;
      std::string line = format("{},{},{}", first_cells, process->pid, csv_text(process->name));
      for (const MetricInfo* info : metrics_) append_cell(line, entry.readings, info->metric);
      write_line(line);
    }
  }

  std::vector<const MetricInfo*> metrics_ = metrics_of(Scope::Process);
};

// What each recording has for each column.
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
        for (const Sighting& one : sightings_of(gpu, info->metric)) add(prefix, one, *info);
      }
    }
  }

  std::vector<std::string> names;
  std::vector<std::vector<Source>> sources;

 private:
  void add(const std::string& prefix, Sighting sighting, const MetricInfo& info) {
    const auto [place, is_new] = places_.try_emplace(prefix + std::string(info.name), names.size());
    if (is_new) names.push_back(place->first);
    std::vector<Source>& row = sources[sighting.recording];
    row.resize(names.size());
    if (!repeats_.has(sighting, info.metric)) row[place->second] = {sighting.subject, info.metric};
  }

  Repeats repeats_;
  std::map<std::string, std::size_t> places_;
};

}  // namespace

void write_csv(const Run& run, OutputFile& out) {
  Columns columns(summarize(run));
  out.write(format("{},{}\n", first_columns(run), join(columns.names, ",")));
  const bool names_task = run.has_shared_host();
  for (const Recording& recording : run.recordings) {
    std::vector<Source>& sources = columns.sources[recording.index];
    sources.resize(columns.names.size());
    WideRows rows(recording, names_task, std::move(sources), out);
    read_recording(recording, rows);
  }
}

void write_process_csv(const Run& run, OutputFile& out) {
  out.write(format("{},pid,name", first_columns(run)));
  const bool names_task = run.has_shared_host();
  for (const MetricInfo* info : metrics_of(Scope::Process)) out.write(format(",{}", info->name));
  out.write("\n");
  for (const Recording& recording : run.recordings) {
    ProcessRows rows(recording, names_task, out);
    read_recording(recording, rows);
  }
}

std::string csv_text(std::string_view text) {
  std::string cell = printable(text);
  if (trim(cell).find_first_of("=+-@") == 0) cell.insert(0, "'");
  if (cell.find_first_of(",\";") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace rv
