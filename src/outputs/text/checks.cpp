#include <algorithm>
#include <array>

#include "model/format.hpp"
#include "model/printable.hpp"
#include "outputs/text/layout.hpp"
#include "outputs/text/pages.hpp"

namespace rv {

std::string checks_as_text(const std::vector<Check>& checks) {
  constexpr std::array kVerdicts{"ok", "limited", "missing", "none"};
  std::size_t width = 0;
  for (const Check& check : checks) width = std::max(width, printable(check.topic).size());
  std::string text;
  for (const Check& check : checks) {
    const char* verdict = kVerdicts.at(static_cast<std::size_t>(check.verdict));
    const std::string prefix = format("{:8} {:{}}  ", verdict, printable(check.topic), width);
    text += paragraph(prefix, check.detail);
    if (!check.remedy.empty())
      text += paragraph(std::string(prefix.size(), ' ') + "Fix: ", check.remedy);
  }
  return text;
}

}  // namespace rv
