#include "outputs/text_stacks.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "analysis/python_paths.hpp"
#include "analysis/user_code.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/stack_labels.hpp"
#include "outputs/text_layout.hpp"
#include "outputs/text_summary.hpp"

namespace rv {
namespace {

using Thread = StackSnapshot::Thread;

struct Group {
  std::vector<Frame> frames;  // Innermost first, without those inherited at a fork.
  std::optional<std::size_t> user_depth;
  std::vector<const Thread*> threads;
};

std::vector<Group> group_threads(const StackSnapshot& snapshot) {
  const UserCode code(snapshot.table);
  std::vector<Group> groups;
  std::map<std::vector<std::pair<FunctionId, int>>, std::size_t> positions;
  for (const Thread& thread : snapshot.threads) {
    Group group;
    std::vector<std::pair<FunctionId, int>> key;
    const StackId user = code.innermost(thread.state.stack);
    const StackId inherited = code.inherited(thread.state.stack);
    for (StackId rest = thread.state.stack; rest != inherited;) {
      if (rest == user) group.user_depth = group.frames.size();
      const Frame& frame = group.frames.emplace_back(snapshot.table.frame(rest));
      key.emplace_back(frame.function, frame.line);
      rest = frame.caller;
    }
    const auto [position, is_new] = positions.try_emplace(std::move(key), groups.size());
    if (is_new) groups.push_back(std::move(group));
    groups[position->second].threads.push_back(&thread);
  }
  std::ranges::stable_sort(groups, std::greater(), [](const Group& group) {
    return std::pair(group.threads.front()->identity.is_main(), group.user_depth.has_value());
  });
  return groups;
}

std::string condition_of(const Thread& thread, std::optional<double> latest) {
  constexpr std::array kStates{"in an unknown state", "running", "waiting for a CPU",
                               "waiting for disk", "sleeping"};
  const auto state = static_cast<std::size_t>(thread.state.run_state);
  std::string text = kStates.at(state < kStates.size() ? state : 0);
  if (thread.state.holds_gil) text += ", holding the GIL";
  if (thread.seconds && latest && *latest - *thread.seconds > 0.5)
    text += " at " + show_seconds(*thread.seconds);
  if (thread.exit.signal || thread.exit.code.value_or(0) != 0)
    text +=
        format(", then ended {} {}", thread.exit.signal ? "by" : "with", show_exit(thread.exit));
  return text;
}

// Such as "rank 3" or "pids 71, 72".
std::string first_few_of(std::string_view what, std::vector<std::string> items) {
  items.erase(std::ranges::unique(items).begin(), items.end());
  return format("{}{} {}", what, items.size() == 1 ? "" : "s", join(items, ", "));
}

// Threads of one name, in the same condition, in processes of one kind.
struct Alike {
  std::string kind;
  std::string name;
  std::string condition;
  std::vector<std::string> ranks;
  std::vector<std::string> pids;

  std::string text() const {
    const std::string kinds =
        ranks.empty() ? kind : format("{}, {}", kind, first_few_of("rank", ranks));
    const std::string count = pids.size() == 1 ? "" : format("{} x ", pids.size());
    return paragraph(
        "", format("{} ({}), {}{}: {}", kinds, first_few_of("pid", pids), count, name, condition));
  }
};

std::string members_of(const Group& group, std::optional<double> latest, bool with_host) {
  constexpr std::size_t kMostLines = 6;
  std::vector<Alike> lines;
  std::size_t left_out = 0;
  for (const Thread* thread : group.threads) {
    ThreadIdentity identity = thread->identity;
    const std::optional<int> rank = std::exchange(identity.rank, std::nullopt);
    const Alike wanted{kind_of_process(identity), thread_label(identity),
                       condition_of(*thread, latest)};
    auto line = std::ranges::find_if(lines, [&](const Alike& one) {
      return one.kind == wanted.kind && one.name == wanted.name &&
             one.condition == wanted.condition;
    });
    if (line == lines.end() && lines.size() == kMostLines) {
      ++left_out;
      continue;
    }
    if (line == lines.end()) line = lines.insert(line, wanted);
    if (rank) line->ranks.push_back(format("{}", *rank));
    line->pids.push_back(format("{}{}", identity.pid, with_host ? " on " + identity.host : ""));
  }
  std::string text;
  for (const Alike& line : lines) text += line.text();
  return left_out == 0 ? text : format("{}and {}\n", text, count_of(left_out, "more thread"));
}

std::string frames_of(const Group& group, const StackTable& table) {
  constexpr std::size_t kNameWidth = 48;
  std::string text;
  if (std::ranges::any_of(group.threads, [](const Thread* one) { return one->state.shortened; }))
    text += "    (inner calls changed too fast to be read)\n";
  const auto& frames = group.frames;
  for (std::size_t depth = 0; depth < frames.size();) {
    const Frame& frame = frames[depth];
    std::size_t end = depth + 1;
    while (end < frames.size() && frames[end].function == frame.function &&
           frames[end].line == frame.line) {
      ++end;
    }
    const Function& function = table.function(frame.function);
    std::string name = printable(function.name);
    if (end - depth > 1) name += format(" ({} times)", end - depth);
    name.append(kNameWidth - std::min(display_width(name), kNameWidth), ' ');
    text += format("  {} {}  {}\n", depth == group.user_depth ? '>' : ' ', name,
                   printable(show_place(import_path(function.file), frame.line)));
    depth = end;
  }
  return text;
}

}  // namespace

std::string stacks_as_text(const StackSnapshot& snapshot) {
  std::set<std::pair<std::string_view, int>> processes;
  std::optional<double> latest;
  for (const Thread& thread : snapshot.threads) {
    processes.emplace(thread.identity.host, thread.identity.pid);
    latest = std::max(latest, thread.seconds);
  }
  std::string text =
      paragraph("", format("{} in {}{}. Innermost calls come first; > marks your code.",
                           count_of(snapshot.threads.size(), "thread"),
                           count_of(processes.size(), "process", "processes"),
                           latest ? format(", as recorded at {}", show_seconds(*latest)) : ""));
  for (const Group& group : group_threads(snapshot)) {
    text += '\n' + members_of(group, latest, snapshot.has_several_hosts) +
            frames_of(group, snapshot.table);
  }
  return text;
}

}  // namespace rv
