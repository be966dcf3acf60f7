#include "outputs/top/page.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "outputs/text_hot_functions.hpp"
#include "outputs/text_layout.hpp"
#include "outputs/text_summary.hpp"
#include "outputs/top/gauges.hpp"
#include "outputs/top/process_tree.hpp"

namespace rv::top {
namespace {

struct Status {
  std::string text;
  Style style = Style::Calm;
};

Status status_of(const LiveHost& host) {
  // A live recorder writes at least every 10 s.
  constexpr Nanos kNotableSilence = 12 * kSecond;
  const Outline& outline = host.outline();
  if (outline.header.began == 0) return {"no samples yet", Style::Warning};
  const std::string time = show_seconds(host.recording().elapsed(host.covered().end));
  if (host.covered().end < outline.last_time) return {"as it was at " + time};
  if (outline.status() == RunStatus::Interrupted)
    return {"interrupted after " + time, Style::Critical};
  if (!outline.ending) {
    const Nanos silence = wall_now() - outline.clock.to_wall(outline.last_time);
    if (silence < kNotableSilence) return {"running for " + time};
    return {"silent for " + show_seconds(to_seconds(silence)), Style::Warning};
  }
  if (outline.ending->reason != RunEnding::Reason::JobEnded) return {"recorded for " + time};
  const Exit& exit = outline.ending->exit;
  return {format("ended{}{} after {}", exit == Exit{} ? "" : " with ", show_exit(exit), time),
          exit.signal || exit.code > 0 ? Style::Critical : Style::Calm};
}

// The run stands as its most troubled host does.
Status status_of(const LiveRun& run) {
  const auto trouble = [](const LiveHost& host) {
    return std::pair(status_of(host).style, !host.is_over());
  };
  return status_of(*std::ranges::max_element(run.hosts(), {}, trouble));
}

// `line` has its lead already.
void add_wrapped(Lines& lines, Line line, std::string_view text, std::size_t most_lines,
                 const Look& look, Style style = Style::Plain) {
  const std::string safe = printable(text);
  std::string_view rest = safe;
  for (std::size_t used = 1; !trim(rest).empty() && used < most_lines; ++used) {
    for (std::string_view after = rest;; rest = after) {
      const std::string_view word = take_word(after);
      const bool fits = line.width() + 1 + display_width(word) <= look.columns;
      if (word.empty() || (!fits && line.width() > 1)) break;
      line.add(" ").add(word, style);
    }
    if (!trim(rest).empty()) lines.push_back(std::exchange(line, Line().add(" ")));
  }
  lines.push_back(line.add(" ").add(trim(rest), style));
}

Line name_of_finding(const Finding& finding) {
  constexpr std::array kStyles{Style::Bold, Style::Warning, Style::Critical};
  return Line().add(
      format("{}: {}{}:", name_of(finding.severity), finding.id, finding.active ? "" : " (passed)"),
      finding.active ? kStyles.at(static_cast<std::size_t>(finding.severity)) : Style::Faint);
}

// The gauges must stay in sight, so only the worst few lead, in brief.
Lines leading_findings(const Summary& summary, const Look& look) {
  constexpr std::size_t kMostShown = 3;
  Lines lines;
  for (std::size_t i = 0; i < std::min(summary.findings.size(), kMostShown); ++i) {
    const Finding& finding = summary.findings[i];
    add_wrapped(lines, name_of_finding(finding), finding.message, i == 0 ? 3 : 1, look);
  }
  return lines;
}

Lines advice_and_notes(const Summary& summary, const Look& look) {
  constexpr std::size_t kMostLines = 40;
  Lines lines;
  for (const Finding& finding : summary.findings) {
    const bool leads = &finding == &summary.findings.front();
    add_wrapped(lines, name_of_finding(finding),
                format("{} -> {}", leads ? "" : finding.message, finding.advice), kMostLines, look);
  }
  for (const std::string& notice : summary.recorder.notices)
    add_wrapped(lines, Line().add("Note:", Style::Faint), notice, kMostLines, look, Style::Faint);
  return lines;
}

Lines hot_function_lines(const Summary& summary) {
  const std::string table = hot_functions_as_text(summary.stacks);
  Lines lines;
  for (const std::string_view row : split(trim(table), '\n'))
    lines.emplace_back().add(row, row.starts_with(' ') ? Style::Plain : Style::Faint);
  return lines;
}

}  // namespace

Page lay_out(const LiveRun& run, const Look& look) {
  const Summary& summary = run.summary();
  const LiveHost& first = run.hosts().front();
  const Status status = status_of(run);
  Page page{spread(show_command(summary.command), Style::Bold, status.text, status.style, look)};
  const auto add_section = [&](const Lines& lines) {
    if (!lines.empty() && !page.body.empty()) page.body.emplace_back();
    page.body.insert(page.body.end(), lines.begin(), lines.end());
  };

  add_section(leading_findings(summary, look));
  for (const LiveHost& host : run.hosts()) {
    Lines gauges = gauge_lines(host, summary, look);
    if (run.hosts().size() > 1) {
      const Status own = status_of(host);
      gauges.insert(gauges.begin(),
                    spread(host.recording().host, Style::Bold, own.text, own.style, look));
    }
    add_section(gauges);
    add_section(process_lines(host, look));
  }
  if (std::ranges::all_of(run.hosts(), &LiveHost::is_over))
    add_section(hot_function_lines(summary));
  add_section(advice_and_notes(summary, look));

  const Window drawn = drawn_stretch(first);
  page.caption = format(
      "{}{} on {}", summary.directory.substr(summary.directory.rfind('/') + 1),
      summary.attempt.number > 1 ? format(", attempt {},", summary.attempt.number) : "",
      run.hosts().size() == 1 ? first.recording().host : count_of(run.hosts().size(), "host"));
  if (drawn.end > drawn.begin) {
    page.caption = format("Graphs: {} {}. {}", first.is_over() ? "all" : "last",
                          show_seconds(to_seconds(drawn.end - drawn.begin)), page.caption);
  }
  return page;
}

}  // namespace rv::top
