#include <algorithm>

#include "analysis/stacks/python_paths.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "outputs/profiles/formats.hpp"

namespace rv {
namespace {

constexpr double kShownShare = 0.005;
constexpr double kOpenShare = 0.2;
// Browsers flatten elements that are nested some hundreds deep.
constexpr std::size_t kDeepest = 120;

constexpr std::string_view kStyle = R"(<style>
.runvitals-calls { font: 0.85rem/1.7 monospace; overflow-x: auto; white-space: nowrap }
.runvitals-calls details > :not(summary) { margin-left: 1.5ch }
.runvitals-calls summary { cursor: pointer; display: list-item; list-style-position: inside }
.runvitals-calls .leaf { padding-left: 1.06em }
.runvitals-calls b { padding: 0 0.5ch; border-radius: 3px }
.runvitals-calls small { opacity: 0.65 }
</style>)";

struct CallNode {
  const Function* function;
  Nanos time = 0;
  std::vector<CallNode> callees;

  CallNode& callee(const Function& called) {
    const auto found = std::ranges::find(callees, &called, &CallNode::function);
    return found == callees.end() ? callees.emplace_back(CallNode{&called}) : *found;
  }
};

std::string escape_html(std::string_view text) {
  std::string safe;
  for (const char one : text) {
    const bool is_markup = std::string_view("&<>\"'").find(one) != std::string_view::npos;
    safe += is_markup ? format("&#{};", static_cast<int>(one)) : std::string(1, one);
  }
  return safe;
}

std::string node_as_html(CallNode& node, const CallNode& root) {
  const Function& function = *node.function;
  const double share = static_cast<double>(node.time) / root.time;
  const std::string row = format(
      R"html(<b style="background: rgba(255, 110, 60, {:.2f})">{:.3f} s</b> {} )html"
      R"(<small title="{}">{:.0f}% · {}:{}</small>)",
      0.45 * share, to_seconds(node.time), escape_html(function.name), escape_html(function.file),
      100 * share, escape_html(base_name(function.file)), function.first_line);
  std::ranges::stable_sort(node.callees, std::greater(), &CallNode::time);
  std::string below;
  for (CallNode& callee : node.callees) {
    if (callee.time >= kShownShare * root.time) below += node_as_html(callee, root);
  }
  if (below.empty()) return format(R"(<div class="leaf">{}</div>)", row);
  const bool is_open = &node == &root || (share >= kOpenShare && package_of(function.file).empty());
  return format("<details{}><summary>{}</summary>{}</details>", is_open ? " open" : "", row, below);
}

}  // namespace

std::string call_tree_as_html(const RunProfile& profile, const std::vector<Function>& callers,
                              std::string_view hidden_folder) {
  const auto is_same = [&](const Frame& frame, const Function& caller) {
    const Function& function = profile.table.function(frame.function);
    return function.file == caller.file && function.first_line == caller.first_line;
  };
  const auto is_hidden = [&](const Frame& frame) {
    const std::string& file = profile.table.function(frame.function).file;
    return file == format("{}/{}", hidden_folder, base_name(file));
  };
  CallNode root{&callers.back()};
  for (const ThreadProfile& thread : profile.threads) {
    for (const auto& [stack, spent] : thread.stacks) {
      std::vector<Frame> frames = profile.table.frames(stack);
      frames.erase(frames.begin(), std::ranges::mismatch(frames, callers, is_same).in1);
      if (!frames.empty() && is_hidden(frames.front())) continue;
      frames.resize(std::min(frames.size(), kDeepest));
      CallNode* node = &root;
      node->time += spent.time;
      for (const Frame& frame : frames) {
        node = &node->callee(profile.table.function(frame.function));
        node->time += spent.time;
      }
    }
  }
  if (root.time == 0) return "";
  return format(R"({}<div class="runvitals-calls">{}</div>)", kStyle, node_as_html(root, root));
}

}  // namespace rv
