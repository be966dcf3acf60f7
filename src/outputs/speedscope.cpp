#include "outputs/speedscope.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "model/text.hpp"
#include "model/version.hpp"
#include "outputs/json_text.hpp"
#include "outputs/stack_labels.hpp"

namespace rv {
namespace {

// speedscope tells frames apart by their index, so one frame a function keeps its lines together.
void write_frames(const StackTable& table, OutputFile& out) {
  for (FunctionId id = 0; id < table.function_count(); ++id) {
    const Function& function = table.function(id);
    out.write(format(R"({}{{"name":{},"file":{},"line":{}}})", id == 0 ? "\n" : ",\n",
                     json::quoted(function.name), json::quoted(function.file),
                     function.first_line));
  }
}

void write_thread(const StackTable& table, const MergedThreads& threads, OutputFile& out) {
  out.write(format(R"({{"type":"sampled","name":{},"unit":"seconds","samples":[)",
                   json::quoted(format("{}: {}", threads.process, threads.thread))));
  std::vector<std::string> weights;
  Nanos total = 0;
  for (const auto& [stack, spent] : threads.stacks) {
    std::vector<std::string> frames;
    for (const Frame& frame : table.frames(stack)) frames.push_back(format("{}", frame.function));
    out.write(format("{}[{}]", weights.empty() ? "\n" : ",\n", join(frames, ",")));
    weights.push_back(format("{}", to_seconds(spent.time)));
    total += spent.time;
  }
  out.write(format(R"(],"weights":[{}],"startValue":0,"endValue":{}}})", join(weights, ","),
                   to_seconds(total)));
}

Nanos time_awake(const MergedThreads& threads) {
  Nanos awake = 0;
  for (const auto& [stack, spent] : threads.stacks) awake += spent.awake();
  return awake;
}

}  // namespace

void write_speedscope(const RunProfile& profile, OutputFile& out) {
  const std::vector<MergedThreads> all = merge_alike(profile);
  out.write(format(R"({{"$schema":"https://www.speedscope.app/file-format-schema.json",)"
                   R"("exporter":"runvitals@{}","activeProfileIndex":{},"shared":{{"frames":[)",
                   kVersion, std::ranges::max_element(all, {}, time_awake) - all.begin()));
  write_frames(profile.table, out);
  out.write(R"(]},"profiles":[)");
  for (const MergedThreads& threads : all) {
    out.write(&threads == all.data() ? "\n" : ",\n");
    write_thread(profile.table, threads, out);
  }
  out.write("]}\n");
}

}  // namespace rv
