#include "outputs/csv.hpp"

#include <algorithm>
#include <map>

#include "analysis/binding_cgroup.hpp"
#include "analysis/current_state.hpp"
#include "analysis/summary.hpp"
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
  CsvRows(const Recording& recording, OutputFile& out) : recording_(recording), out_(out) {}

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

constexpr std::string_view kFirstColumns = "time,elapsed_seconds,host";

// What one column holds on one host.
struct Source {
  SubjectId subject = kNoSubject;
  Metric metric = Metric::CpuTime;
};

class WideRows : public CsvRows {
 public:
  WideRows(const Recording& recording, std::vector<Source> sources, OutputFile& out)
      : CsvRows(recording, out), sources_(std::move(sources)) {}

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
  ProcessRows(const Recording& recording, OutputFile& out) : CsvRows(recording, out) {}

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

using Column = std::pair<std::string, Source>;

std::vector<Column> columns_of(const Recording& recording) {
  RecordingFold fold;
  read_recording(recording, fold);
  std::vector<Column> columns;
  const auto add = [&](const std::string& prefix, SubjectId subject, const MetricInfo& info) {
    columns.emplace_back(prefix + std::string(info.name), Source{subject, info.metric});
  };
  for (const MetricInfo* info : metrics_of(Scope::Job)) add("", kJobSubject, *info);
  for (const MetricInfo* info : metrics_of(Scope::Cgroup)) {
    const SubjectRollup* cgroup = binding_cgroup(fold.total(), info->metric);
    add("", cgroup == nullptr ? kNoSubject : cgroup->subject.id, *info);
  }
  for (const MetricInfo* info : metrics_of(Scope::Host)) add("", kHostSubject, *info);
  for (const GpuSummary& gpu : summarize_gpus(recording, fold.total())) {
    std::string prefix = to_lower(label_of(gpu.info)) + '_';
    std::ranges::replace(prefix, '-', '_');
    for (const MetricInfo* info : metrics_of(Scope::Gpu)) add(prefix, gpu.subject, *info);
  }
  return columns;
}

}  // namespace

void write_csv(const Run& run, OutputFile& out) {
  std::vector<std::string> names;
  std::vector<std::map<std::string, Source>> by_host;
  for (const Recording& recording : run.recordings) {
    auto& sources = by_host.emplace_back();
    for (const auto& [name, source] : columns_of(recording)) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
      sources[name] = source;
    }
  }
  out.write(format("{},{}\n", kFirstColumns, join(names, ",")));
  for (std::size_t i = 0; i < run.recordings.size(); ++i) {
    std::vector<Source> sources;
    sources.reserve(names.size());
    for (const std::string& name : names) sources.push_back(by_host[i][name]);
    WideRows rows(run.recordings[i], std::move(sources), out);
    read_recording(run.recordings[i], rows);
  }
}

void write_process_csv(const Run& run, OutputFile& out) {
  out.write(format("{},pid,name", kFirstColumns));
  for (const MetricInfo* info : metrics_of(Scope::Process)) out.write(format(",{}", info->name));
  out.write("\n");
  for (const Recording& recording : run.recordings) {
    ProcessRows rows(recording, out);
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
