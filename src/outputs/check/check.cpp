#include "outputs/check/check.hpp"

#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "outputs/json/documents.hpp"
#include "outputs/text/layout.hpp"
#include "outputs/text/summary.hpp"

namespace rv {

CheckResult check_run(const Summary& summary, const Requirements& requirements) {
  std::string text;
  int checks = 0;
  int failed = 0;
  const auto add_text = [&](bool passed, const std::string& lines) {
    ++checks;
    failed += passed ? 0 : 1;
    text += (passed ? "ok    " : "FAIL  ") + lines;
  };
  // The line is never wrapped, so that it can be found in a log.
  const auto add = [&](bool passed, const std::string& line) {
    add_text(passed, printable(line) + '\n');
  };

  const std::string end = show_seconds(summary.start_seconds + summary.duration_seconds);
  if (summary.figures.gauges.empty() && summary.figures.totals.empty()) {
    add(false, "The recording has no samples, so nothing was measured.");
  } else if (covers_the_end(summary) && summary.attempt.status == RunStatus::Interrupted) {
    add(false, format("The recording was interrupted after {}, so the rest of the job was not "
                      "measured. An earlier --until checks only what came before.",
                      end));
  } else if (covers_the_end(summary) && summary.attempt.status == RunStatus::Running) {
    text += format("The job is still running; this covers it up to {}.\n", end);
  }

  const std::string json = summary_as_json(summary);
  bool lacks_a_figure = false;
  for (const Budget& budget : requirements.budgets) {
    for (const auto& [path, value, reason] : budget.path().find_in(json)) {
      if (value) {
        add(budget.allows(*value), format("{} is {}", path, budget.describe(*value)));
      } else {
        add(false, format("{} was not measured{}{}", path, reason.empty() ? "" : ": ", reason));
        lacks_a_figure = true;
      }
    }
  }

  if (const auto least = requirements.fail_on) {
    const int failed_before = failed;
    for (const Finding& finding : summary.findings) {
      if (finding.severity >= least) add_text(false, finding_as_text(finding));
    }
    if (failed == failed_before) add(true, format("no finding is {} or worse", name_of(*least)));
  }

  // The notices say why a figure could not be measured.
  if (lacks_a_figure) {
    for (const std::string& notice : summary.recorder.notices) text += paragraph("Note: ", notice);
  }
  const std::string all = count_of(checks, "check");
  text += format("{}: {}\n", printable(summary.directory),
                 failed == 0 ? all + " passed." : format("{} of {} failed.", failed, all));
  return {failed == 0, text};
}

}  // namespace rv
