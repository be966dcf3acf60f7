#include <algorithm>

#include "analysis/stacks/python_paths.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/text.hpp"
#include "outputs/text/labels.hpp"
#include "outputs/text/layout.hpp"
#include "outputs/text/summary.hpp"

namespace rv {
namespace {

constexpr double kSmallestShare = 0.02;
// A call with this share gets its own row, so that the parts of a training loop show separately.
constexpr double kLargeCallShare = 0.05;

struct Row {
  const HotFunction* hot;
  HotFunction::Call call;
};

void subtract(StackTime& whole, const StackTime& part) {
  whole += {-part.time, -part.samples, -part.on_cpu, -part.cpu_wait, -part.disk_wait};
}

std::vector<Row> rows_of(const RoleProfile& role, std::size_t most) {
  std::vector<Row> rows;
  for (const HotFunction& hot : role.functions) {
    HotFunction::Call rest{.spent = hot.spent};
    const HotFunction::Call* longest_of_rest = nullptr;
    for (const HotFunction::Call& call : hot.calls) {
      if (!call.name.empty() && role.share_of(call.spent.time) >= kLargeCallShare) {
        rows.push_back({&hot, call});
        subtract(rest.spent, call.spent);
      } else if (longest_of_rest == nullptr) {
        longest_of_rest = &call;
      }
    }
    if (longest_of_rest == nullptr) continue;
    rest.line = longest_of_rest->line;
    if (longest_of_rest->spent.time > rest.spent.time * 3 / 4) rest.name = longest_of_rest->name;
    rows.push_back({&hot, rest});
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const Row& row) { return row.call.spent.time; });
  while (rows.size() > most ||
         (rows.size() > 1 && role.share_of(rows.back().call.spent.time) < kSmallestShare)) {
    rows.pop_back();
  }
  return rows;
}

std::string title_of(const RoleProfile& role, bool is_only_role) {
  if (role.role) {
    return role.processes == 1 ? format("Time in the {}", name_of(*role.role))
                               : "Time in " + count_of(role.processes, name_of(*role.role));
  }
  if (is_only_role && role.processes == 1) return "Time in Python";
  return "Time in " + (is_only_role ? count_of(role.processes, "process", "processes")
                                    : count_of(role.processes, "other process", "other processes"));
}

// The file's name alone, after its package if it has one.
std::string location_of(const Row& row) {
  const std::string_view file = row.hot->function.file;
  const std::string_view name = base_name(file);
  const std::string_view package = package_of(file);
  const bool is_in_folder = !package.empty() && import_path(file) != name;
  const std::string shown = is_in_folder ? format("{} {}", package, name) : std::string(name);
  return show_place(shorten(shown, 26), row.call.line);
}

// Drops the first parts of a qualified name until it fits, since the last part says the most.
std::string fit_name(std::string_view name, std::size_t width) {
  while (display_width(printable(name)) > width && name.find('.') != std::string_view::npos)
    name.remove_prefix(name.find('.') + 1);
  if (name.starts_with("<locals>.")) name.remove_prefix(name.find('.') + 1);
  return shorten(name, width);
}

std::string percent(double share) {
  return share < 0.005 ? "-" : format("{:.0f}%", 100 * share);
}

std::vector<std::string> cells_of(const RoleProfile& role, const Row& row) {
  const StackTime& spent = row.call.spent;
  const Nanos waiting = spent.time - spent.on_cpu;
  std::string cause;
  if (role.share_of(waiting) >= kSmallestShare) {
    if (spent.cpu_wait > waiting / 2) cause = "for a CPU";
    if (spent.disk_wait > waiting / 2) cause = "for disk";
  }
  std::string call = fit_name(row.call.name, 28);
  if (!call.empty() && cause.empty()) call = "in " + call;
  if (!cause.empty()) call = call.empty() ? cause : format("{}, in {}", cause, call);
  return {"  " + fit_name(row.hot->function.name, 22), location_of(row),
          percent(role.share_of(spent.on_cpu)), percent(role.share_of(waiting)), call};
}

}  // namespace

std::string hot_functions_as_text(const StackSummary& stacks) {
  Nanos awake = 0;
  for (const RoleProfile& role : stacks.roles) awake += role.spent.awake();
  Table table("llrrl");
  for (const RoleProfile& role : stacks.roles) {
    const bool is_first = table.empty();
    if (!is_first && !role.role && role.spent.awake() < awake / 4) continue;
    std::vector<std::string> heading{title_of(role, stacks.roles.size() == 1)};
    if (is_first) heading.insert(heading.end(), {"", "on CPU", "waiting"});
    table.add(std::move(heading));
    for (const Row& row : rows_of(role, is_first ? 4 : 3)) table.add(cells_of(role, row));
  }
  return table.text();
}

}  // namespace rv
