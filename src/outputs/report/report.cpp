#include "outputs/report/report.hpp"

#include <array>
#include <ranges>

#include "analysis/compare/label_changes.hpp"
#include "analysis/history/resampled_run.hpp"
#include "analysis/pipeline/first_step.hpp"
#include "analysis/pipeline/outliers.hpp"
#include "analysis/stacks/python_paths.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/text.hpp"
#include "model/version.hpp"
#include "outputs/json/values.hpp"
#include "outputs/report/budget_json.hpp"
#include "outputs/report/page.hpp"
#include "outputs/report/series_text.hpp"
#include "outputs/report/stack_text.hpp"
#include "outputs/report/tables.hpp"
#include "outputs/report/tracks.hpp"
#include "outputs/text/labels.hpp"
#include "outputs/text/summary.hpp"

namespace rv {
namespace {

using json::Json;
using json::list_of;
using std::views::take;
using namespace report;

constexpr std::size_t kLongestText = 4000;

std::string shown_in_full(const std::string& text) {
  return shorten(text, kLongestText);
}

// Each is a title and a value.
Json head_labels_json(const Labels& labels) {
  Json all = Json::array();
  for (const auto& [key, value] : labels.tags)
    all.push_back(Json::array({shown(key), shown(value)}));
  return all;
}

Json head_setup_json(const Labels& labels) {
  Json all = Json::array();
  for (const auto& [key, value] : labels.setup)
    all.push_back(Json::array({shown(setup_title(key)), shown(show_setup(key, value))}));
  return all;
}

// When training began, if the report also covers start-up, and enough of training to draw.
Json training_start_json(const Run& run, const Summary& summary, const TimeGrid& grid) {
  constexpr double kFewestStackSamples = 10;
  if (!summary.time_budget.traits.trains || !summary.stacks.rate_hz) return {};
  const auto first = find_first_step(run);
  if (!first || first->time < grid.begin + grid.width) return {};
  const double seconds = to_seconds(grid.end - first->time - grid.width);
  if (seconds * *summary.stacks.rate_hz < kFewestStackSamples) return {};
  return to_seconds(first->time);
}

Json run_json(const Summary& summary) {
  const AttemptSummary& attempt = summary.attempt;
  return {{"title", shown_in_full(short_command(summary.command))},
          {"name", shown(summary.labels.name)},
          {"tags", head_labels_json(summary.labels)},
          {"setup", head_setup_json(summary.labels)},
          {"command", shown_in_full(show_command(summary.command))},
          {"outcome", shown_in_full(show_outcome(summary))},
          {"state", attempt.exit.has_failed() ? "failed" : name_of(attempt.status)},
          {"started", attempt.started_wall ? Json(*attempt.started_wall / kMillisecond) : Json()},
          {"directory", shown_in_full(summary.directory)},
          {"arguments",
           shown_in_full(show_command({summary.directory})) +
               (summary.attempts.size() > 1 ? format(" --attempt {}", attempt.number) : "")},
          {"version", kVersion},
          {"notices", list_of(summary.recorder.notices, shown_in_full)}};
}

Json evidence_frame_json(const Evidence& frame) {
  return {{"name", shown(*frame.find<std::string>("function"))},
          {"place", shown(place_of_frame(frame))},
          {"own", *frame.find<bool>("user_code")}};
}

Json native_frame_json(const Evidence& frame) {
  const auto* file = frame.find<std::string>("file");
  const auto* guess = frame.find<bool>("guess");
  return {{"name", shown(*frame.find<std::string>("function"))},
          {"place", shown(file ? std::string(base_name(*file)) : "")},
          {"guess", guess != nullptr && *guess}};
}

Json finding_json(const Summary& summary, const Finding& finding) {
  const Evidence& evidence = finding.evidence;
  const auto* stack = evidence.find<std::vector<Evidence>>("stack");
  const auto* native = evidence.find<std::vector<Evidence>>("native_stack");
  const auto* host = evidence.find<std::string>("host");
  const auto* pid = evidence.find<std::int64_t>("pid");
  const auto* index = evidence.find<std::int64_t>("gpu");
  std::string section = host ? *host : "";
  for (const GpuSummary& gpu : summary.gpus) {
    if (index && gpu.info.index == *index && (!host || gpu.host == *host))
      section = gpu_label(summary, gpu);
  }
  return {{"id", finding.id},
          {"severity", name_of(finding.severity)},
          {"message", shown_in_full(finding.message)},
          {"advice", shown_in_full(finding.advice)},
          {"from", finding.start_seconds},
          {"to", finding.end_seconds},
          {"active", finding.active},
          {"section", shown(section)},
          {"host", host ? Json(shown(*host)) : Json()},
          {"pid", pid ? Json(*pid) : Json()},
          {"stack", stack ? list_of(*stack, evidence_frame_json) : Json::array()},
          {"nativeStack", native ? list_of(*native, native_frame_json) : Json::array()}};
}

Json sections_json(const std::vector<Section>& sections, const ResampledRun& resampled,
                   std::size_t recordings) {
  constexpr std::array kStyles{"line", "limit", "total", "layer", "rest", "lane", "readout"};
  std::span<const Resampler> unused = resampled.series;
  const auto track_json = [&](const Track& track) -> Json {
    const auto values =
        track_as_text(track, unused.first(track.lines.size()), resampled.grid, recordings);
    unused = unused.subspan(track.lines.size());
    Json lines = Json::array();
    for (std::size_t i = 0; i < values.size(); ++i) {
      lines.push_back({{"label", shown(track.lines[i].label)},
                       {"style", kStyles.at(static_cast<std::size_t>(track.lines[i].style))},
                       {"values", values[i]}});
    }
    return {{"title", track.title},
            {"unit", name_of(track.unit)},
            {"minor", track.is_minor},
            {"lines", std::move(lines)}};
  };
  return list_of(sections, [&](const Section& section) -> Json {
    return {{"title", shown(section.title)},
            {"detail", shown(section.detail)},
            {"open", section.is_open},
            {"tracks", list_of(section.tracks, track_json)}};
  });
}

Json stacks_json(const Summary& summary, const ResampledRun& resampled) {
  const auto group_json = [&](const ProcessGroup& group) -> Json {
    std::string label =
        kind_of_process({.process = group.name, .role = group.role, .rank = group.rank});
    if (group.pid) label += format(" (pid {})", *group.pid);
    if (group.is_pooled) {
      label += summary.ranks.empty() || group.role == Role::Launcher ? ", all" : ", other ranks";
    } else if (summary.hosts.size() > 1) {
      label += " on " + group.host;
    }
    return {{"label", shown(label)},
            {"role", group.role           ? name_of(*group.role)
                     : group.is_in_budget ? "main"
                                          : "other"},
            {"inBudget", group.is_in_budget},
            {"host", shown(group.host)},
            {"pid", json::or_null(group.pid)}};
  };
  StackText text =
      stacks_as_text(resampled.stacks, resampled.grid, summary.stacks.worker_functions);
  return {{"groups", list_of(resampled.stacks.groups, group_json)},
          {"files", text.files},
          {"functions", text.functions},
          {"frames", std::move(text.frames)},
          {"slots", std::move(text.slots)},
          {"thinned", resampled.stacks.is_thinned()},
          {"cut", text.is_cut}};
}

Json held_memory_json(const std::vector<HeldMemory>& held) {
  constexpr std::size_t kMostLines = 6;
  const auto frame_json = [](const findings::SourceLine& frame) {
    return Json::array(
        {shown(frame.function), shown(shown_path(frame.file)), frame.line, frame.is_user_code});
  };
  const auto stack_json = [&](const HeldMemory& one) -> Json {
    return {{"bytes", one.bytes},
            {"frames", one.code ? list_of(one.code->stack, frame_json) : Json::array()}};
  };
  const auto line_json = [](const HeldMemory& one) -> Json {
    return {{"bytes", one.bytes},
            {"name", shown(one.code->function)},
            {"place", shown(place_of_holder(*one.code))},
            {"own", one.code->is_user_code}};
  };
  return {{"stacks", list_of(held, stack_json)},
          {"lines", list_of(largest_lines(held, kMostLines), line_json)}};
}

Json memory_json(const Summary& summary) {
  return list_of(summary.memory_holders, [&](const MemoryHolders& one) -> Json {
    return {{"label", shown(label_of_holders(summary, one))},
            {"peak", held_memory_json(one.at_peak)},
            {"end", held_memory_json(one.at_end)}};
  });
}

Json grid_json(const TimeGrid& grid) {
  return {{"begin", to_seconds(grid.begin)},
          {"end", to_seconds(grid.end)},
          {"width", to_seconds(grid.width)},
          {"size", grid.size()}};
}

Json ranks_json(const Summary& summary, const RankSeries& series) {
  if (summary.ranks.size() < 2) return {};
  const auto rank_json = [&](const RankSummary& rank) {
    return Json::array({rank.rank, shown(rank.host), rank.pid, join(rank.oddities, ", ")});
  };
  Json maps = Json::array();
  for (std::size_t i = 0; i < series.rows.size(); ++i) {
    const RankFigure& figure = rank_figures().at(i);
    const auto [most, cells] = make_heat_map(series.rows.at(i));
    if (most > 0)
      maps.push_back({{"name", figure.name},
                      {"unit", name_of(figure.unit)},
                      {"most", most},
                      {"cells", cells}});
  }
  return {{"grid", grid_json(series.grid)},
          {"rows", list_of(summary.ranks, rank_json)},
          {"odd", list_of(odd_ranks(summary.ranks),
                          [&](const RankSummary* one) { return one - summary.ranks.data(); })},
          {"maps", std::move(maps)}};
}

Json mark_json(const EventSummary& one) {
  return {{"at", one.seconds}, {"text", shown(one.event.text)}};
}

Json stop_json(const ShortRecording& one) {
  return {{"host", shown(one.host)}, {"at", one.end_seconds}};
}

Json data_json(const Run& run) {
  constexpr std::size_t kMostFindings = 100;
  constexpr std::size_t kMostMarks = 200;
  Summary summary = summarize(run);
  summary.events = without_repeated_kills(summary.events);
  const std::vector<Section> sections = plan_tracks(summary);
  const ResampledRun resampled = resample_run(run, summary, sources_of(sections));
  const std::vector<ShortRecording> stops = hosts_that_stop_short(summary);
  Json grid = grid_json(resampled.grid);
  grid["interval"] = to_seconds(resampled.interval);
  return {
      {"run", run_json(summary)},
      {"grid", std::move(grid)},
      {"trainingStart", training_start_json(run, summary, resampled.grid)},
      {"findingCount", summary.findings.size()},
      {"findings", list_of(summary.findings | take(kMostFindings),
                           [&](const Finding& one) { return finding_json(summary, one); })},
      {"events", list_of(summary.events | take(kMostMarks), mark_json)},
      {"budget", budget_json(summary, resampled)},
      {"tiles", tiles_json(summary)},
      {"tables", tables_json(summary)},
      {"sections", sections_json(sections, resampled, summary.tasks.size())},
      {"ranks", ranks_json(summary, resampled.ranks)},
      {"stops", list_of(stops | take(kMostMarks), stop_json)},
      {"stacks", stacks_json(summary, resampled)},
      {"memory", memory_json(summary)},
  };
}

}  // namespace

std::string report_as_html(const Run& run) {
  constexpr std::string_view kPlaceOfData = "\"the run's data\"";
  const std::string data = json::one_line(data_json(run));
  const std::size_t place = page().find(kPlaceOfData);
  std::string html(page().substr(0, place));
  // With no "<" in it, nothing in the data can end its script element.
  for (const char one : data) html += one == '<' ? "\\u003c" : std::string_view(&one, 1);
  return html += page().substr(place + kPlaceOfData.size());
}

}  // namespace rv
