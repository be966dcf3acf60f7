#include "outputs/text_stacks.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "analysis/python_paths.hpp"
#include "analysis/ranks.hpp"
#include "analysis/user_code.hpp"
#include "analysis/whereabouts.hpp"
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

bool leads_rank(const ThreadIdentity& thread) {
  return thread.rank && thread.role == Role::Trainer && thread.is_main();
}

// Those with a thread of an odd rank come first.
std::vector<Group> group_threads(const StackSnapshot& snapshot, const std::set<int>& odd) {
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
  const auto is_odd = [&](const Thread* one) {
    return one->identity.is_main() && one->identity.rank && odd.contains(*one->identity.rank);
  };
  std::ranges::stable_sort(groups, std::greater(), [&](const Group& group) {
    const ThreadIdentity& first = group.threads.front()->identity;
    return std::tuple(leads_rank(first), std::ranges::all_of(group.threads, is_odd),
                      first.is_main(), group.user_depth.has_value(),
                      first.rank ? group.threads.size() : 0);
  });
  return groups;
}

// Threads that were last seen well before the latest are shown with their time.
struct Moment {
  std::optional<double> latest;
  bool spans_hosts = false;

  bool is_earlier(const Thread& thread) const {
    // A live recorder on another host may be this far behind.
    const double slack = spans_hosts && !thread.exit.has_failed() ? 12 : 0.5;
    return thread.seconds && latest && *latest - *thread.seconds > slack;
  }
};

std::string condition_of(const Thread& thread, const Moment& moment) {
  constexpr std::array kStates{"in an unknown state", "running", "waiting for a CPU",
                               "waiting for disk", "sleeping"};
  const auto state = static_cast<std::size_t>(thread.state.run_state);
  std::string text = kStates.at(state < kStates.size() ? state : 0);
  if (thread.state.holds_gil) text += ", holding the GIL";
  if (moment.is_earlier(thread)) text += " at " + show_seconds(*thread.seconds);
  if (thread.exit.signal || thread.exit.code.value_or(0) != 0)
    text +=
        format(", then ended {} {}", thread.exit.signal ? "by" : "with", show_exit(thread.exit));
  return text;
}

// Such as " (pids 71, 72)". Very many are left out.
std::string pids_of(std::vector<std::string> pids) {
  constexpr std::size_t kMostShown = 8;
  pids.erase(std::ranges::unique(pids).begin(), pids.end());
  if (pids.size() > kMostShown) return "";
  return format(" (pid{} {})", pids.size() == 1 ? "" : "s", join(pids, ", "));
}

// Threads of one name, in the same condition, in processes of one kind.
struct Alike {
  std::string kind;
  std::string name;
  std::string condition;
  std::vector<int> ranks;
  std::vector<std::string> pids;

  std::string text() const {
    const std::set<int> sorted(ranks.begin(), ranks.end());
    const std::string kinds =
        ranks.empty() ? kind : format("{}, {}", kind, show_ranks({sorted.begin(), sorted.end()}));
    const std::string count = pids.size() == 1 ? "" : format("{} x ", pids.size());
    return paragraph("", format("{}{}, {}{}: {}", kinds, pids_of(pids), count, name, condition));
  }
};

std::string members_of(const Group& group, const Moment& moment) {
  constexpr std::size_t kMostLines = 6;
  std::vector<Alike> lines;
  std::size_t left_out = 0;
  for (const Thread* thread : group.threads) {
    ThreadIdentity identity = thread->identity;
    const std::optional<int> rank = std::exchange(identity.rank, std::nullopt);
    const Alike wanted{kind_of_process(identity), thread_label(identity),
                       condition_of(*thread, moment)};
    auto line = std::ranges::find_if(lines, [&](const Alike& one) {
      return one.kind == wanted.kind && one.name == wanted.name &&
             one.condition == wanted.condition;
    });
    if (line == lines.end() && lines.size() == kMostLines) {
      ++left_out;
      continue;
    }
    if (line == lines.end()) line = lines.insert(line, wanted);
    if (rank) line->ranks.push_back(*rank);
    line->pids.push_back(
        format("{}{}", identity.pid, moment.spans_hosts ? " on " + identity.host : ""));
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

std::string who_is_at(const Whereabouts& place, const Moment& moment) {
  const bool names_host = moment.spans_hosts && place.hosts.size() == 1;
  return show_ranks(place.ranks) +
         (names_host ? " on " + shorten(printable(place.hosts[0]), 20) : "");
}

// Where the trainers are, in a line for each place. It notes which ranks are odd.
std::string overview_of(const StackSnapshot& snapshot, const Moment& moment, std::set<int>& odd) {
  constexpr std::size_t kMostPlaces = 12;
  std::vector<RankStack> latest;
  std::vector<int> earlier;
  for (const Thread& thread : snapshot.threads) {
    const ThreadIdentity& who = thread.identity;
    if (!leads_rank(who)) continue;
    latest.push_back({who.rank.value_or(0), who.host, thread.state.stack});
    if (moment.is_earlier(thread)) earlier.push_back(latest.back().rank);
  }
  std::vector<Whereabouts> places = group_ranks(snapshot.table, latest);
  if (places.empty()) return "";
  for (const Whereabouts& place : places) {
    if (place.is_odd) odd.insert(place.ranks.begin(), place.ranks.end());
  }
  const std::size_t left_out = places.size() - std::min(places.size(), kMostPlaces);
  if (left_out > 0) places.erase(places.begin() + kMostPlaces / 2, places.end() - kMostPlaces / 2);
  Table table("lll");
  table.add({count_of(latest.size(), "rank"), "are in"});
  for (const Whereabouts& place : places) {
    table.add({"  " + who_is_at(place, moment),
               shorten(printable(place.site + (place.call.empty() ? "" : " in " + place.call)), 56),
               place.is_odd ? "<- odd" : ""});
  }
  if (left_out > 0) table.add_heading("  and " + count_of(left_out, "more place"));
  std::ranges::sort(earlier);
  if (!earlier.empty())
    table.add_heading(format("  Last seen before the others: {}.", show_ranks(earlier)));
  if (2 * earlier.size() <= latest.size()) odd.insert(earlier.begin(), earlier.end());
  return '\n' + table.text();
}

// Of many ranks, a few stacks of each kind of thread. Returns how many it left out.
std::size_t keep_a_few(std::vector<Group>& groups, const std::set<int>& odd) {
  constexpr int kMostOfKind = 3;
  std::map<std::tuple<bool, std::optional<Role>, bool>, int> seen;
  const std::size_t count = groups.size();
  std::vector<Group> kept;
  for (Group& group : groups) {
    const ThreadIdentity& first = group.threads.front()->identity;
    const bool is_odd = first.rank && odd.contains(*first.rank);
    if (++seen[{is_odd, first.role, first.is_main()}] <= kMostOfKind)
      kept.push_back(std::move(group));
  }
  groups = std::move(kept);
  return count - groups.size();
}

}  // namespace

std::string stacks_as_text(const StackSnapshot& snapshot) {
  constexpr std::size_t kMostRanksInFull = 8;
  std::set<std::pair<std::string_view, int>> processes;
  std::set<std::optional<int>> ranks{std::nullopt};
  Moment moment{.spans_hosts = snapshot.has_several_hosts};
  for (const Thread& thread : snapshot.threads) {
    processes.emplace(thread.identity.host, thread.identity.pid);
    ranks.insert(thread.identity.rank);
    moment.latest = std::max(moment.latest, thread.seconds);
  }
  std::string text = paragraph(
      "", format("{} in {}{}. Innermost calls come first; > marks your code.",
                 count_of(snapshot.threads.size(), "thread"),
                 count_of(processes.size(), "process", "processes"),
                 moment.latest ? format(", as recorded at {}", show_seconds(*moment.latest)) : ""));
  std::set<int> odd;
  text += overview_of(snapshot, moment, odd);
  std::vector<Group> groups = group_threads(snapshot, odd);
  const std::size_t left_out = ranks.size() - 1 > kMostRanksInFull ? keep_a_few(groups, odd) : 0;
  for (const Group& group : groups)
    text += '\n' + members_of(group, moment) + frames_of(group, snapshot.table);
  if (left_out == 0) return text;
  return format("{}\nAnd {}. --process rank{} shows all those of one rank.\n", text,
                count_of(left_out, "rarer stack"), odd.empty() ? 0 : *odd.begin());
}

}  // namespace rv
