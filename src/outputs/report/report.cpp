#include "outputs/report/report.hpp"

#include <algorithm>
#include <array>

#include "analysis/history/history.hpp"
#include "analysis/odd_hosts.hpp"
#include "analysis/python_paths.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/text.hpp"
#include "model/version.hpp"
#include "outputs/json_values.hpp"
#include "outputs/report/heat_map.hpp"
#include "outputs/report/labels.hpp"
#include "outputs/report/page.hpp"
#include "outputs/report/series_text.hpp"
#include "outputs/report/stack_text.hpp"
#include "outputs/report/tables.hpp"
#include "outputs/report/tracks.hpp"
#include "outputs/stack_labels.hpp"
#include "outputs/text_summary.hpp"

namespace rv {
namespace {

using json::Json;
using json::list_of;
using json::or_null;
using namespace report;

constexpr std::size_t kLongestText = 4000;

std::string shown_in_full(const std::string& text) {
  return shown(text, kLongestText);
}

Json run_json(const Summary& summary) {
  const AttemptSummary& attempt = summary.attempt;
  std::vector<std::string> command = summary.command;
  if (!command.empty()) command.front().erase(0, command.front().rfind('/') + 1);
  const bool has_failed = attempt.exit.signal || attempt.exit.code.value_or(0) != 0;
  return {{"title", shown_in_full(show_command(command))},
          {"command", shown_in_full(show_command(summary.command))},
          {"outcome", shown_in_full(show_outcome(summary))},
          {"state", has_failed ? "failed" : name_of(attempt.status)},
          {"started", attempt.started_wall ? Json(*attempt.started_wall / kMillisecond) : Json()},
          {"directory", shown_in_full(summary.directory)},
          {"arguments",
           shown_in_full(show_command({summary.directory})) +
               (summary.attempts.size() > 1 ? format(" --attempt {}", attempt.number) : "")},
          {"version", kVersion},
          {"notices", list_of(summary.recorder.notices, shown_in_full)}};
}

Json evidence_frame_json(const Evidence& frame) {
  const auto* function = frame.find<std::string>("function");
  const auto* file = frame.find<std::string>("file");
  const auto* line = frame.find<std::int64_t>("line");
  const auto* is_users = frame.find<bool>("user_code");
  return {{"name", function ? shown(*function) : ""},
          {"place", file ? shown(show_place(import_path(*file), line ? *line : 0)) : ""},
          {"own", is_users != nullptr && *is_users}};
}

Json finding_json(const Summary& summary, const Finding& finding) {
  const Evidence& evidence = finding.evidence;
  const auto* stack = evidence.find<std::vector<Evidence>>("stack");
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
          {"stack", stack ? list_of(*stack, evidence_frame_json) : Json::array()}};
}

Json sections_json(const std::vector<Section>& sections, const History& history,
                   std::size_t recordings) {
  constexpr std::array kStyles{"line", "limit", "total", "layer", "rest", "lane", "readout"};
  std::span<const Series> unused = history.series;
  const auto track_json = [&](const Track& track) -> Json {
    const auto values =
        track_as_text(track, unused.first(track.lines.size()), history.grid, recordings);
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

Json stacks_json(const Summary& summary, const History& history) {
  const auto group_json = [&](const ProcessGroup& group) -> Json {
    std::string label =
        kind_of_process({.process = group.name, .role = group.role, .rank = group.rank});
    if (group.pid) label += format(" (pid {})", *group.pid);
    if (group.is_crowd) {
      label += summary.ranks.empty() || group.role == Role::Launcher ? ", all" : ", other ranks";
    } else if (summary.hosts.size() > 1) {
      label += " on " + group.host;
    }
    return {{"label", shown(label)},
            {"role", group.role      ? name_of(*group.role)
                     : group.is_root ? "main"
                                     : "other"},
            {"host", shown(group.host)},
            {"pid", or_null(group.pid)}};
  };
  const auto function_json = [](const StackText::Code& code) {
    return Json::array({code.name, code.file});
  };
  StackText text = stacks_as_text(history.stacks, history.grid);
  return {{"groups", list_of(history.stacks.groups, group_json)},
          {"files", text.files},
          {"functions", list_of(text.functions, function_json)},
          {"frames", std::move(text.frames)},
          {"slots", std::move(text.slots)},
          {"thinned", history.stacks.is_thinned()},
          {"cut", text.is_cut}};
}

Json grid_json(const TimeGrid& grid) {
  return {{"begin", to_seconds(grid.begin)},
          {"end", to_seconds(grid.end)},
          {"width", to_seconds(grid.width)},
          {"size", grid.size()}};
}

Json ranks_json(const Summary& summary, const RankHistory& history) {
  if (summary.ranks.size() < 2) return {};
  const auto rank_json = [&](const RankSummary& rank) {
    return Json::array({rank.rank, shown(rank.host), rank.pid, join(rank.oddities, ", ")});
  };
  const auto map_json = [](const HeatMap& map) -> Json {
    return {{"name", map.figure->name},
            {"unit", name_of(map.figure->unit)},
            {"most", map.most},
            {"cells", map.cells}};
  };
  return {{"grid", grid_json(history.grid())},
          {"rows", list_of(summary.ranks, rank_json)},
          {"odd", list_of(odd_ranks(summary.ranks),
                          [&](const RankSummary* one) { return one - summary.ranks.data(); })},
          {"maps", list_of(make_heat_maps(history, summary.ranks.size()), map_json)}};
}

Json stop_json(const ShortRecording& one) {
  return {{"host", shown(one.host)}, {"at", one.end_seconds}};
}

Json table_json(const Grid& grid) {
  const auto cell_json = [](const Cell& cell) -> Json {
    if (!cell.value) return cell.text;
    Json parts = Json::array({cell.text, json::quantity(cell.value, Unit::Count)});
    if (cell.moment)
      parts.push_back({json::seconds(cell.moment->first), json::seconds(cell.moment->second)});
    return parts;
  };
  return {{"title", grid.title},
          {"note", grid.note},
          {"columns", grid.columns},
          {"rows", list_of(grid.rows, [&](const auto& row) { return list_of(row, cell_json); })}};
}

Json data_json(const Run& run) {
  constexpr std::size_t kMostFindings = 100;
  constexpr std::size_t kMostMarks = 200;
  Summary summary = summarize(run);
  summary.events = without_repeated_kills(summary.events);
  const std::vector<Section> sections = plan_tracks(summary);
  const History history = read_history(run, summary, sources_of(sections));
  const auto first = [](const auto& items, std::size_t most) {
    return std::span(items).first(std::min(items.size(), most));
  };
  const std::vector<ShortRecording> stops = hosts_that_stop_short(summary);
  Json grid = grid_json(history.grid);
  grid["interval"] = to_seconds(history.interval);
  return {
      {"run", run_json(summary)},
      {"grid", std::move(grid)},
      {"findingCount", summary.findings.size()},
      {"findings", list_of(first(summary.findings, kMostFindings),
                           [&](const Finding& one) { return finding_json(summary, one); })},
      {"events", list_of(first(summary.events, kMostMarks),
                         [](const EventSummary& one) -> Json {
                           return {{"at", one.seconds}, {"text", shown(one.event.text)}};
                         })},
      {"tiles",
       list_of(make_tiles(summary),
               [](const Tile& tile) -> Json { return {tile.label, tile.value, tile.detail}; })},
      {"tables", list_of(make_tables(summary), table_json)},
      {"sections", sections_json(sections, history, summary.tasks.size())},
      {"ranks", ranks_json(summary, history.ranks)},
      {"stops", list_of(first(stops, kMostMarks), stop_json)},
      {"stacks", stacks_json(summary, history)},
  };
}

}  // namespace

std::string report_as_html(const Run& run) {
  constexpr std::string_view kPlaceOfData = "\"the run's data\"";
  const std::string data = data_json(run).dump(-1, ' ', false, Json::error_handler_t::replace);
  const std::size_t place = page().find(kPlaceOfData);
  std::string html(page().substr(0, place));
  // With no "<" in it, nothing in the data can end its script element.
  for (const char one : data) {
    if (one == '<') {
      html += "\\u003c";
    } else {
      html += one;
    }
  }
  return html += page().substr(place + kPlaceOfData.size());
}

}  // namespace rv
