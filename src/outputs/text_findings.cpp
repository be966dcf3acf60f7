#include "outputs/text_findings.hpp"

#include <algorithm>

#include "analysis/python_paths.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/stack_labels.hpp"
#include "outputs/text_layout.hpp"

namespace rv {
namespace {

// The innermost frames say what it was doing, and the user's own say on whose behalf.
std::string stack_as_text(const std::vector<Evidence>& frames) {
  constexpr std::size_t kInnermost = 2;
  constexpr std::size_t kMostShown = 5;
  std::string text;
  std::size_t shown = 0;
  for (auto frame = frames.rbegin(); frame != frames.rend() && shown < kMostShown; ++frame) {
    if (shown >= kInnermost && !*frame->find<bool>("user_code")) continue;
    const std::string place = show_place(import_path(*frame->find<std::string>("file")),
                                         static_cast<int>(*frame->find<std::int64_t>("line")));
    const std::string line = format("    {} {} ({})", shown++ == 0 ? "in  " : "from",
                                    *frame->find<std::string>("function"), place);
    text += shorten(printable(line), kPageWidth) + '\n';
  }
  return text;
}

}  // namespace

std::string finding_as_text(const Finding& finding) {
  const std::string when =
      finding.active ? "" : format(" (until {})", show_seconds(finding.end_seconds));
  std::string text = format("{}: {}{}\n", name_of(finding.severity), finding.id, when);
  text += paragraph("  ", finding.message);
  if (const auto* stack = finding.evidence.find<std::vector<Evidence>>("stack"))
    text += stack_as_text(*stack);
  return text + paragraph("  -> ", finding.advice);
}

std::string findings_as_text(const std::vector<Finding>& findings) {
  constexpr std::size_t kMostInFull = 3;
  std::string text;
  std::vector<std::string> rest;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    if (i < kMostInFull) {
      text += finding_as_text(findings[i]);
    } else if (std::ranges::count(rest, findings[i].id) == 0) {
      rest.push_back(findings[i].id);
    }
  }
  if (rest.empty()) return text;
  return text + paragraph("Also: ", join(rest, ", ") + ". `runvitals report` shows every finding.");
}

}  // namespace rv
