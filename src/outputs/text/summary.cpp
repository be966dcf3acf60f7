#include "outputs/text/summary.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "analysis/pipeline/outliers.hpp"
#include "model/format.hpp"
#include "model/pointers.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/text/labels.hpp"
#include "outputs/text/layout.hpp"
#include "outputs/text/runs.hpp"
#include "outputs/text/time_budget.hpp"

namespace rv {
namespace {

using enum Metric;

std::string show_status(const Summary& summary) {
  const AttemptSummary& attempt = summary.attempt;
  const std::string time = show_seconds(attempt.duration_seconds);
  if (attempt.status == RunStatus::Running) return format("Running for {}", time);
  if (attempt.status == RunStatus::Interrupted) {
    return format("The recording was interrupted after {}", time);
  }
  if (summary.ending == RunEnding::Reason::Restarted) return format("Restarted after {}", time);
  if (summary.ending != RunEnding::Reason::JobEnded) return format("Recorded for {}", time);
  const std::string after = summary.attached ? time + " of recording" : time;
  if (attempt.exit.signal) return format("Ended by {} after {}", show_exit(attempt.exit), after);
  if (attempt.exit.code) return format("Ended with {} after {}", show_exit(attempt.exit), after);
  return format("Ended after {}", after);
}

std::string interrupted_hosts(const Summary& summary) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> names;
  for (const HostSummary& host : summary.hosts) {
    if (host.status == RunStatus::Interrupted) names.push_back(host.name);
  }
  if (names.empty() || names.size() == summary.hosts.size()) return "";
  return format(" It stops short on {}.", show_some(names, kMostNamed, " and"));
}

std::string heading(const Summary& summary) {
  const Labels& labels = summary.labels;
  std::string text = shorten("runvitals: " + show_command(summary.command), kPageWidth) + '\n';
  if (!labels.name.empty()) text += paragraph("Name: ", labels.name);
  if (!labels.tags.empty()) text += paragraph("Tags: ", show_tags(labels.tags));
  return text + paragraph("", show_outcome(summary));
}

std::string left_out_line(std::size_t count, std::size_t shown, std::string_view what) {
  return count > shown ? format("And {}; --json lists them.\n", count_of(count - shown, what)) : "";
}

std::string events(const Summary& summary) {
  constexpr std::size_t kMostShown = 5;
  std::vector<EventSummary> listed = without_repeated_kills(summary.events);
  std::erase_if(listed, [&](const EventSummary& one) {
    const char* finding_id = one.event.kind == EventKind::OomKill ? "oom-kill" : "gpu-fault";
    return std::ranges::count(summary.findings, finding_id, &Finding::id) != 0;
  });
  std::string text;
  for (const EventSummary& one : listed | std::views::take(kMostShown))
    text += paragraph(format("At {}: ", show_seconds(one.seconds)), one.event.text);
  return text + left_out_line(listed.size(), kMostShown, "more event");
}

std::string totals(const Summary& summary) {
  const Figures& figures = summary.figures;
  std::vector<std::string> parts;
  const auto add = [&](std::optional<double> value, Unit unit, const char* what, double least = 0) {
    if (value >= least) parts.push_back(format("{} {}", show_quantity(*value, unit), what));
  };
  constexpr double kLeastBytes = 1 << 20;
  add(figures.total(CpuTime), Unit::Seconds, "of CPU time");
  add(figures.total(CpuWaitTime), Unit::Seconds, "waiting for a CPU",
      summary.duration_seconds / 10);
  add(figures.total(ReadBytes), Unit::Bytes, "read from storage", kLeastBytes);
  add(figures.total(WrittenBytes), Unit::Bytes, "written to storage", kLeastBytes);
  add(summary.gpu_energy_joules, Unit::Joules, "of GPU energy");
  return parts.empty() ? "" : paragraph("In all: ", join(parts, ", ") + '.');
}

// Picks the largest by memory and the largest by CPU time alternately.
std::vector<const ProcessSummary*> largest(const std::vector<ProcessSummary>& processes,
                                           std::size_t count) {
  const auto cpu = [](const ProcessSummary* one) { return one->figures.total(CpuTime); };
  const auto memory = [](const ProcessSummary* one) {
    return one->figures.stat(MemoryBytes, &Stats::max);
  };
  std::vector<const ProcessSummary*> rest = pointers_to(processes);
  std::vector<const ProcessSummary*> chosen;
  while (chosen.size() < count && !rest.empty()) {
    const auto next = chosen.size() % 2 == 0 ? std::ranges::max_element(rest, {}, memory)
                                             : std::ranges::max_element(rest, {}, cpu);
    chosen.push_back(*next);
    rest.erase(next);
  }
  std::ranges::stable_sort(chosen, std::greater(), cpu);
  return chosen;
}

std::string describe(const ProcessSummary& process) {
  std::string text = process.info.name;
  if (process.role == Role::LoaderWorker) {
    text = name_of(*process.role);
  } else if (!process.info.command.empty()) {
    text = short_command(process.info.command);
  }
  if (process.info.rank) text = format("rank {}: {}", *process.info.rank, text);
  return shorten(text, 40);
}

std::string processes(const Summary& summary) {
  constexpr std::size_t kMostShown = 5;
  if (summary.processes.empty()) return "";
  const bool job_has_ended =
      summary.ending == RunEnding::Reason::JobEnded && covers_the_end(summary);
  Table table("lrrrrl");
  table.add({summary.processes.size() > kMostShown
                 ? format("Largest of {} processes", summary.processes.size())
                 : "Processes",
             "pid", "CPU time", "peak memory", "peak RSS"});
  for (const ProcessSummary* process : largest(summary.processes, kMostShown)) {
    const Exit& exit = process->info.exit;
    const bool survives = job_has_ended && !process->end_seconds;
    table.add({"  " + describe(*process), format("{}", process->info.pid),
               show_or_dash(process->figures.total(CpuTime), Unit::Seconds),
               show_or_dash(process->figures.stat(MemoryBytes, &Stats::max), Unit::Bytes),
               show_or_dash(process->figures.stat(PeakRssBytes, &Stats::max), Unit::Bytes),
               survives         ? "still running"
               : exit.code == 0 ? ""
                                : show_exit(exit)});
  }
  return table.text();
}

std::string recorder_notes(const Summary& summary) {
  constexpr std::size_t kMostShown = 6;
  const RecorderSummary& recorder = summary.recorder;
  std::string text;
  for (const std::string& notice : recorder.notices | std::views::take(kMostShown))
    text += paragraph("Note: ", notice);
  text += left_out_line(recorder.notices.size(), kMostShown, "more note");
  const auto cost = recorder.figures.total(RecorderCpuTime);
  if (cost && summary.duration_seconds > 0) {
    const auto missed = recorder.figures.total(RecorderMissedSamples);
    text += format("Recording cost {:.1f}% of a core{}{}.\n",
                   100 * *cost / summary.duration_seconds / summary.hosts.size(),
                   summary.hosts.size() > 1 ? " on each host" : "",
                   missed > 0 ? ", and missed " + count_of(*missed, "sample") : "");
  }
  if (const std::string setup = show_setup(summary.labels.setup); !setup.empty())
    text += paragraph("Setup: ", setup);
  if (summary.directory.empty()) return text;
  return text + format("Run: {}\n", printable(summary.directory));
}

}  // namespace

std::string summary_as_text(const Summary& summary) {
  return join_sections({heading(summary) + events(summary), findings_as_text(summary.findings),
                        time_budget_as_text(summary), figures_as_text(summary) + totals(summary),
                        marks_as_text(summary),
                        summary.ranks.size() > 1 ? ranks_as_text(summary) : processes(summary),
                        hot_functions_as_text(summary), memory_holders_as_text(summary),
                        recorder_notes(summary)});
}

std::string show_outcome(const Summary& summary) {
  std::string line = show_status(summary);
  line += summary.hosts.size() == 1 ? " on " + summary.hosts.front().name
                                    : format(" on {} hosts", summary.hosts.size());
  if (summary.attempts.size() > 1) {
    line += format(" (attempt {} of {})", summary.attempt.number, summary.attempts.back().number);
  }
  line += '.' + interrupted_hosts(summary);
  if (summary.duration_seconds < summary.attempt.duration_seconds - 1e-3) {
    line += format(" The figures cover {} to {}.", show_seconds(summary.start_seconds),
                   show_seconds(summary.start_seconds + summary.duration_seconds));
  }
  return line;
}

bool covers_the_end(const Summary& summary) {
  return summary.start_seconds + summary.duration_seconds >=
         summary.attempt.duration_seconds - 1e-3;
}

std::vector<EventSummary> without_repeated_kills(const std::vector<EventSummary>& events) {
  std::map<std::pair<std::string, SubjectId>, std::int64_t> counted;
  std::map<std::string, std::int64_t> reported;
  std::vector<EventSummary> listed;
  for (const EventSummary& one : events) {
    if (one.event.kind == EventKind::OomKill) {
      const std::int64_t kills = counted[{one.host, one.event.subject}] += one.event.value;
      if (kills <= reported[one.host]) continue;
      reported[one.host] = kills;
    }
    listed.push_back(one);
  }
  return listed;
}

std::vector<const HostSummary*> odd_hosts_first(const Summary& summary) {
  std::vector<const HostSummary*> hosts = pointers_to(summary.hosts);
  const std::vector<std::string> odd = odd_hosts(summary);
  std::ranges::stable_sort(
      hosts, {}, [&](const HostSummary* one) { return std::ranges::find(odd, one->name); });
  return hosts;
}

}  // namespace rv
