#include <algorithm>

#include "analysis/stacks/python_paths.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/text.hpp"
#include "outputs/text/labels.hpp"
#include "outputs/text/layout.hpp"
#include "outputs/text/summary.hpp"
#include "outputs/text/time_budget.hpp"

namespace rv {
namespace {

constexpr double kSmallestShare = 0.02;
constexpr double kNotableWait = 0.1;

// The functions of some threads, as shares of `whole`.
struct HotList {
  std::string title;
  const RoleProfile* profile;
  Nanos whole = profile->spent.time;

  double share_of(Nanos time) const { return 1.0 * time / whole; }
};

std::string title_of_main_threads(const StackSummary& stacks, bool stands_alone) {
  const RoleProfile& main = stacks.main_threads;
  if (main.processes > 1)
    return "Time in " + count_of(main.processes, main.role ? "trainer" : "main thread");
  if (main.role) return "Time in the trainer";
  return stands_alone ? "Time in Python" : "Time in the main thread";
}

std::vector<HotList> hot_lists(const Summary& summary) {
  const StackSummary& stacks = summary.stacks;
  const RoleProfile& main = stacks.main_threads;
  const RoleProfile& threads = stacks.other_threads;
  Nanos at_work = main.at_work + threads.at_work;
  for (const RoleProfile& others : stacks.other_processes) at_work += others.at_work;

  std::vector<HotList> lists;
  const bool run_own_code = !threads.functions.empty() && threads.functions.front().is_user_code;
  if (threads.at_work > main.spent.time / 10 || (run_own_code && threads.at_work > at_work / 4))
    lists.push_back({"Time in " + count_of(threads.threads, "working thread"), &threads});
  for (const RoleProfile& others : stacks.other_processes) {
    // A loader may start new workers each epoch, so their number would mislead.
    if (others.role) {
      lists.push_back(
          {format("Time in the {}{}", name_of(*others.role), others.processes > 1 ? "s" : ""),
           &others});
    } else if (others.at_work > at_work / 4) {
      lists.push_back(
          {"Time in " + count_of(others.processes, "other process", "other processes"), &others});
    }
  }

  if (is_worth_showing(summary.time_budget)) {
    // The budget has told the rest, and the first function of this part.
    const auto other = stacks.activities.find(TimeUse::Other);
    if (other == stacks.activities.end()) return lists;
    const HotList list{"Where `other` went", &other->second, main.spent.time};
    const auto& functions = other->second.functions;
    if (functions.size() > 1 && list.share_of(functions[1].spent.time) >= kSmallestShare)
      lists.insert(lists.begin(), list);
  } else if (main.spent.time > 0) {
    // The main thread of a server or a pool only waits for those that work.
    const bool follows = run_own_code && !lists.empty() && lists.front().profile == &threads &&
                         threads.at_work > main.at_work;
    lists.insert(lists.begin() + (follows ? 1 : 0),
                 {title_of_main_threads(stacks, lists.empty()), &main});
  }
  return lists;
}

// The file's name alone, after its package if it has one and both fit.
std::string file_of(const Function& function) {
  constexpr std::size_t kWidest = 26;
  const std::string name = shown_file(function.file);
  const std::string_view package = package_of(function.file);
  const bool is_in_folder = !package.empty() && import_path(function.file) != name;
  const bool fits = package.size() + name.size() < kWidest;
  return shorten(is_in_folder && fits ? format("{} {}", package, name) : name, kWidest);
}

std::string percent(double share) {
  return share < 0.005 ? "-" : format("{:.0f}%", 100 * share);
}

std::vector<std::string> cells_of(const HotList& list, const HotFunction& hot) {
  const StackTime& spent = hot.spent;
  const Nanos waiting = spent.time - spent.on_cpu;
  const Nanos at_line = hot.lines.at(hot.line);
  const bool has_sole_line = at_line >= kShareOfASoleLine * spent.time;
  std::vector<std::string> remarks;
  if (!has_sole_line && hot.line > 0)
    remarks.push_back(format("{:.0f}% at line {}", 100 * list.share_of(at_line), hot.line));
  const auto call = std::ranges::find(hot.calls, hot.line, &HotFunction::Call::line);
  if (call != hot.calls.end() && !call->name.empty() && call->spent.time > at_line * 3 / 4)
    remarks.push_back("calling " + fit_name(call->name, 24));
  // A little waiting for a CPU is normal, and nothing to act on.
  if (list.share_of(spent.cpu_wait) >= kNotableWait && spent.cpu_wait > waiting / 2)
    remarks.emplace_back("short of CPUs");
  if (list.share_of(spent.disk_wait) >= kSmallestShare && spent.disk_wait > waiting / 2)
    remarks.emplace_back("waits for disk");
  return {"  " + fit_name(hot.function.name, 22),
          show_place(file_of(hot.function), has_sole_line ? hot.line : 0),
          percent(list.share_of(spent.on_cpu)), percent(list.share_of(waiting)),
          join(remarks, ", ")};
}

}  // namespace

std::string hot_functions_as_text(const Summary& summary) {
  Table table("llrrl");
  for (const HotList& list : hot_lists(summary)) {
    const bool is_first = table.empty();
    std::vector<std::string> heading{list.title};
    if (is_first) heading.insert(heading.end(), {"", "on CPU", "waiting"});
    table.add(std::move(heading));
    const std::vector<HotFunction>& functions = list.profile->functions;
    for (std::size_t i = 0; i < std::min<std::size_t>(functions.size(), is_first ? 4 : 3); ++i) {
      if (i == 0 || list.share_of(functions[i].spent.time) >= kSmallestShare)
        table.add(cells_of(list, functions[i]));
    }
  }
  return table.text();
}

}  // namespace rv
