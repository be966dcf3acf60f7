#include "outputs/report/tables.hpp"

#include <algorithm>

#include "analysis/odd_hosts.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/report/labels.hpp"
#include "outputs/text_summary.hpp"

namespace rv::report {
namespace {

using enum Metric;

constexpr std::size_t kRowsInSight = 10;

Cell amount(std::optional<double> value, Unit unit) {
  return value ? Cell{show_quantity(*value, unit), value} : Cell{};
}

Cell stat(const Figures& figures, Metric metric, double Stats::* which) {
  return amount(figures.stat(metric, which), find_metric(metric)->unit);
}

Cell total(const Figures& figures, Metric metric) {
  return amount(figures.total(metric), find_metric(metric)->unit);
}

Cell moment(double seconds) {
  return {show_seconds(seconds), seconds, {{seconds, seconds}}};
}

Cell host_cell(const Summary& summary, const std::string& host) {
  return {summary.hosts.size() > 1 ? shown(host) : ""};
}

// Of a job with very many, half are those with most memory and half those with most CPU time.
std::vector<const ProcessSummary*> listed_processes(const Summary& summary) {
  constexpr std::ptrdiff_t kMost = 1000;
  const auto cpu = [](const ProcessSummary* one) { return one->figures.total(CpuTime); };
  std::vector<const ProcessSummary*> all;
  all.reserve(summary.processes.size());
  for (const ProcessSummary& process : summary.processes) all.push_back(&process);
  if (std::ssize(all) > kMost) {
    std::ranges::stable_sort(all, std::greater(), [](const ProcessSummary* one) {
      return one->figures.stat(MemoryBytes, &Stats::max);
    });
    std::ranges::stable_sort(all.begin() + kMost / 2, all.end(), std::greater(), cpu);
    all.resize(kMost);
  }
  std::ranges::stable_sort(all, std::greater(), cpu);
  return all;
}

Grid processes(const Summary& summary) {
  Grid grid{"Processes",
            "",
            {"Command", "Role", "Host", "Pid", "Rank", "Lived", "CPU time", "Peak memory",
             "Peak RSS", "Read", "Written", "Threads", "End"}};
  for (const ProcessSummary* process : listed_processes(summary)) {
    const auto& [info, figures] = std::tie(process->info, process->figures);
    std::vector<std::string> command = info.command.empty() ? std::vector{info.name} : info.command;
    if (!info.command.empty()) command.front().erase(0, command.front().rfind('/') + 1);
    const double start = std::max(process->start_seconds, summary.start_seconds);
    const double end =
        process->end_seconds.value_or(summary.start_seconds + summary.duration_seconds);
    Cell lived = amount(std::max(end - start, 0.0), Unit::Seconds);
    lived.moment = {start, end};
    grid.rows.push_back(
        {{shown(show_command(command), 160)},
         {process->role ? std::string(name_of(*process->role)) : ""},
         host_cell(summary, process->host),
         amount(info.pid, Unit::Count),
         amount(info.rank, Unit::Count),
         lived,
         total(figures, CpuTime),
         stat(figures, MemoryBytes, &Stats::max),
         stat(figures, PeakRssBytes, &Stats::max),
         total(figures, ReadBytes),
         total(figures, WrittenBytes),
         stat(figures, Threads, &Stats::max),
         {process->end_seconds ? show_exit(info.exit) : "alive at the last sample"}});
  }
  if (grid.rows.size() < summary.processes.size())
    grid.note = format("the largest {} of {}", grid.rows.size(), summary.processes.size());
  return grid;
}

Grid phases(const Summary& summary) {
  Grid grid{"Phases",
            "",
            {"Phase", "Count", "Total time", "Mean time", "Mean cores", "Peak memory",
             "Mean GPU use", "Peak GPU memory", "Peak tensors", "GPU energy"}};
  for (const auto& [name, figures] : summary.phases) {
    const double count = figures.total(PhaseCount).value_or(0);
    const auto time = figures.total(PhaseTime);
    grid.rows.push_back({{shown(name)},
                         total(figures, PhaseCount),
                         total(figures, PhaseTime),
                         time && count > 0 ? amount(*time / count, Unit::Seconds) : Cell{},
                         stat(figures, CpuCores, &Stats::mean),
                         stat(figures, MemoryBytes, &Stats::max),
                         stat(figures, PhaseGpuUtilizationPercent, &Stats::mean),
                         stat(figures, PhaseGpuMemoryBytes, &Stats::max),
                         stat(figures, PhaseGpuAllocatedBytes, &Stats::max),
                         total(figures, PhaseGpuEnergy)});
  }
  return grid;
}

Grid gpus(const Summary& summary) {
  Grid grid{"GPUs",
            "",
            {"GPU", "Name", "Ownership", "Mean use", "Peak memory", "The job's peak", "Size",
             "Mean power", "Energy", "Hottest"}};
  for (const GpuSummary& gpu : summary.gpus) {
    grid.rows.push_back({{shown(gpu_label(summary, gpu))},
                         {shown(gpu.info.name)},
                         {std::string(name_of(gpu.info.ownership))},
                         stat(gpu.figures, GpuUtilizationPercent, &Stats::mean),
                         stat(gpu.figures, GpuMemoryUsedBytes, &Stats::max),
                         stat(gpu.figures, GpuJobMemoryBytes, &Stats::max),
                         stat(gpu.figures, GpuMemoryTotalBytes, &Stats::max),
                         stat(gpu.figures, GpuPower, &Stats::mean),
                         total(gpu.figures, GpuEnergy),
                         stat(gpu.figures, GpuTemperature, &Stats::max)});
  }
  return grid;
}

Grid ranks(const Summary& summary) {
  Grid grid{"Ranks",
            "",
            {"Rank", "Host", "Stands out by", "Waiting", "Mean cores", "Peak memory",
             "Mean GPU use", "Peak GPU memory", "End"}};
  if (summary.ranks.size() < 2) return grid;
  std::vector<const RankSummary*> odd_first = odd_ranks(summary.ranks);
  grid.note = odd_first.empty() ? "none stands out" : "the odd ones first";
  for (const RankSummary& rank : summary.ranks) {
    if (rank.oddities.empty()) odd_first.push_back(&rank);
  }
  for (const RankSummary* rank : odd_first) {
    std::vector<Cell>& row = grid.rows.emplace_back();
    row = {amount(rank->rank, Unit::Count),
           host_cell(summary, rank->host),
           {join(rank->oddities, ", ")}};
    for (const RankFigure& one : rank_figures()) row.push_back(amount(rank->*one.value, one.unit));
    row.push_back({rank->exit == Exit{} ? "" : show_exit(rank->exit)});
  }
  return grid;
}

Grid hosts(const Summary& summary) {
  Grid grid{"Hosts",
            "",
            {"Host", "State", "Stops at", "Mean cores", "CPU limit", "Peak memory", "Memory limit",
             "Read", "Written"}};
  if (summary.hosts.size() == 1) return grid;
  const std::vector<ShortRecording> stops = hosts_that_stop_short(summary);
  const std::vector<std::string> odd = odd_hosts(summary);
  std::vector<HostSummary> odd_first = summary.hosts;
  if (odd_first.size() > kRowsInSight) {
    std::ranges::stable_sort(
        odd_first, {}, [&](const HostSummary& one) { return std::ranges::find(odd, one.name); });
  }
  for (const HostSummary& host : odd_first) {
    const auto stop = std::ranges::find(stops, host.name, &ShortRecording::host);
    grid.rows.push_back({{shown(host.name)},
                         {stop == stops.end() ? std::string(name_of(host.status)) : "stops short"},
                         stop == stops.end() ? Cell{} : moment(stop->end_seconds),
                         stat(host.figures, CpuCores, &Stats::mean),
                         stat(host.figures, CpuLimitCores, &Stats::final),
                         stat(host.figures, MemoryBytes, &Stats::max),
                         stat(host.figures, MemoryLimitBytes, &Stats::final),
                         total(host.figures, ReadBytes),
                         total(host.figures, WrittenBytes)});
  }
  return grid;
}

Grid events(const Summary& summary) {
  constexpr std::size_t kMost = 1000;
  Grid grid{"Events", "", {"Event", "Host", "At"}};
  for (const EventSummary& one : summary.events) {
    if (grid.rows.size() == kMost) {
      grid.note = format("the first {}", kMost);
      break;
    }
    grid.rows.push_back(
        {{shown(one.event.text)}, host_cell(summary, one.host), moment(one.seconds)});
  }
  return grid;
}

void drop_empty_columns(Grid& grid) {
  for (std::ptrdiff_t column = std::ssize(grid.columns) - 1; column > 0; --column) {
    const auto is_empty = [&](const std::vector<Cell>& row) { return row[column].text.empty(); };
    if (!std::ranges::all_of(grid.rows, is_empty)) continue;
    grid.columns.erase(grid.columns.begin() + column);
    for (std::vector<Cell>& row : grid.rows) row.erase(row.begin() + column);
  }
}

}  // namespace

std::vector<Grid> make_tables(const Summary& summary) {
  std::vector<Grid> tables{events(summary), ranks(summary), phases(summary),
                           gpus(summary),   hosts(summary), processes(summary)};
  std::erase_if(tables, [](const Grid& grid) { return grid.rows.empty(); });
  std::ranges::for_each(tables, drop_empty_columns);
  return tables;
}

std::vector<Tile> make_tiles(const Summary& summary) {
  std::vector<Tile> tiles;
  const auto add = [&](const char* label, const Cell& value, const char* before = "",
                       const Cell& detail = {}, const char* after = "") {
    if (value.text.empty()) return;
    tiles.push_back({label, value.text, detail.text.empty() ? "" : before + detail.text + after});
  };
  const Figures& job = summary.figures;
  if (const auto& times = summary.steps.seconds) {
    add("Median step", amount(times->p50, Unit::Seconds), "",
        amount(summary.steps.count, Unit::Count), summary.steps.count == 1 ? " step" : " steps");
  }
  if (summary.ranks.size() > 1) {
    add("Ranks", amount(summary.ranks.size(), Unit::Count), "on ",
        amount(summary.hosts.size(), Unit::Count), summary.hosts.size() == 1 ? " host" : " hosts");
  }
  std::vector<const Figures*> own_gpus;
  for (const GpuSummary& gpu : summary.gpus) {
    if (gpu.info.ownership != Ownership::Shared) own_gpus.push_back(&gpu.figures);
  }
  const Figures gpu = combine(own_gpus);
  add("Mean GPU use", stat(gpu, GpuUtilizationPercent, &Stats::mean), "on ",
      amount(own_gpus.size(), Unit::Count), own_gpus.size() == 1 ? " GPU" : " GPUs");
  const auto fullest = std::ranges::max_element(
      own_gpus, {}, [](const Figures* one) { return one->stat(GpuMemoryUsedBytes, &Stats::max); });
  if (fullest != own_gpus.end()) {
    add(own_gpus.size() == 1 ? "Peak GPU memory" : "Peak memory of a GPU",
        stat(**fullest, GpuMemoryUsedBytes, &Stats::max), "of ",
        stat(**fullest, GpuMemoryTotalBytes, &Stats::max));
  }
  add("Mean cores", stat(job, CpuCores, &Stats::mean), "of ",
      stat(job, CpuLimitCores, &Stats::final));
  add(summary.tasks.size() == 1 ? "Peak memory" : "Peaks of memory, summed",
      stat(job, MemoryBytes, &Stats::max), "of ", stat(job, MemoryLimitBytes, &Stats::final));
  add("CPU time", total(job, CpuTime));
  add("Read from storage", total(job, ReadBytes), "", total(job, WrittenBytes), " written");
  add("GPU energy", amount(summary.gpu_energy_joules, Unit::Joules));
  return tiles;
}

}  // namespace rv::report
