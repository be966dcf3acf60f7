#include "outputs/check/verdict.hpp"

#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "outputs/json_summary.hpp"
#include "outputs/text_findings.hpp"
#include "outputs/text_layout.hpp"

namespace rv {
namespace {

class Judge {
 public:
  explicit Judge(const Summary& summary) : summary_(summary) {}

  void check_recording() {
    const double end = summary_.start_seconds + summary_.duration_seconds;
    const bool covers_the_end = end >= summary_.attempt.duration_seconds - 1e-3;
    if (summary_.figures.gauges.empty() && summary_.figures.totals.empty()) {
      add(false, "The recording has no samples, so nothing was measured.");
    } else if (covers_the_end && summary_.attempt.status == RunStatus::Interrupted) {
      add(false, format("The recording was interrupted after {}, so the rest of the job was not "
                        "measured. An earlier --until checks only what came before.",
                        show_seconds(end)));
    } else if (covers_the_end && summary_.attempt.status == RunStatus::Running) {
      text_ += format("The job is still running; this covers it up to {}.\n", show_seconds(end));
    }
  }

  void check(const Budget& budget, const std::string& json) {
    for (const auto& [path, value, absence] : budget.path().find_in(json)) {
      if (value) {
        add(budget.allows(*value), format("{} is {}", path, budget.describe(*value)));
      } else {
        add(false, format("{} was not measured{}{}", path, absence.empty() ? "" : ": ", absence));
        lacks_a_figure_ = true;
      }
    }
  }

  void check_findings(Severity least) {
    const int failed_before = failed_;
    for (const Finding& finding : summary_.findings) {
      if (finding.severity < least) continue;
      ++failed_;
      text_ += "FAIL  " + finding_as_text(finding);
    }
    if (failed_ == failed_before) add(true, format("no finding is {} or worse", name_of(least)));
  }

  Verdict finish() {
    // They name every blind spot.
    if (lacks_a_figure_) {
      for (const std::string& notice : summary_.recorder.notices)
        text_ += paragraph("Note: ", notice);
    }
    const std::string all = count_of(passed_ + failed_, "check");
    text_ += format("{}: {}\n", printable(summary_.directory),
                    failed_ == 0 ? all + " passed." : format("{} of {} failed.", failed_, all));
    return {failed_ == 0, std::move(text_)};
  }

 private:
  // One line however long, for those who search a log.
  void add(bool passed, const std::string& line) {
    ++(passed ? passed_ : failed_);
    text_ += format("{}  {}\n", passed ? "ok  " : "FAIL", printable(line));
  }

  const Summary& summary_;
  std::string text_;
  int passed_ = 0;
  int failed_ = 0;
  bool lacks_a_figure_ = false;
};

}  // namespace

Verdict judge(const Summary& summary, const Requirements& requirements) {
  Judge checks(summary);
  checks.check_recording();
  const std::string json = summary_as_json(summary);
  for (const Budget& budget : requirements.budgets) checks.check(budget, json);
  if (requirements.fail_on) checks.check_findings(*requirements.fail_on);
  return checks.finish();
}

}  // namespace rv
