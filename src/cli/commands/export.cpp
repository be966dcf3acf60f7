#include <array>
#include <cerrno>

#include "analysis/pipeline/summary.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/reading_options.hpp"
#include "cli/options/recording_options.hpp"
#include "cli/options/stack_options.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/warn.hpp"
#include "outputs/csv/csv.hpp"
#include "outputs/profiles/formats.hpp"
#include "outputs/tensorboard/event_file.hpp"
#include "outputs/tensorboard/tensorboard.hpp"

namespace rv {
namespace {

struct ExportOptions {
  std::string output;
  bool per_process = false;
  TensorBoardPace pace;
  StackSelection stacks;
};

void refuse_terminal(const OutputFile& out) {
  if (out.is_terminal()) throw UsageError("this format is not text; say with -o where to write it");
}

void export_csv(const Run& run, const ExportOptions& options) {
  OutputFile out(options.output);
  (options.per_process ? write_process_csv : write_csv)(run, out);
  out.finish();
}

void export_aggregates(const Run& run, const ExportOptions& options) {
  const std::string table = aggregate_csv(summarize(run).gpus);
  OutputFile out(options.output);
  out.write(table);
  out.finish();
}

void export_tensorboard(const Run& run, const ExportOptions& options) {
  const auto write_events = [&](const std::function<void(std::string_view)>& write) {
    const bool has_steps = write_tensorboard_events(run, options.pace, write);
    if (!has_steps && options.pace.axis == TensorBoardAxis::Steps)
      warn("the job marked no steps, so each curve is one point. Leave out --tensorboard-axis.");
  };
  if (options.output.empty() || options.output == "-") {
    OutputFile out(options.output);
    refuse_terminal(out);
    write_events([&](std::string_view bytes) { out.write(bytes); });
    return out.finish();
  }
  Fd file;
  write_events([&](std::string_view bytes) {
    const std::string host = WriterName::of(run.recordings.front().path).host;
    if (!file) file = tensorboard::create_event_file(options.output, host).file;
    if (!write_all(file.get(), bytes))
      throw Error(format("cannot write in {}: {}", options.output, error_text(errno)));
  });
}

template <void (*Write)(const RunProfile&, OutputFile&), bool IsBinary = false>
void export_profile(const Run& run, const ExportOptions& options) {
  const RunProfile profile = read_profile(run, options.stacks);
  OutputFile out(options.output);
  if (IsBinary) refuse_terminal(out);
  Write(profile, out);
  out.finish();
}

void export_trace(const Run& run, const ExportOptions& options) {
  OutputFile out(options.output);
  write_trace(run, options.stacks, out);
  out.finish();
}

struct Format {
  const char* name;
  void (*write)(const Run&, const ExportOptions&);
  bool has_stacks = false;
};

constexpr auto kFormats = std::to_array<Format>({
    {"csv", export_csv},
    {"aggregate-csv", export_aggregates},
    {"tensorboard", export_tensorboard},
    {"folded", export_profile<write_folded>, true},
    {"speedscope", export_profile<write_speedscope>, true},
    {"pprof", export_profile<write_pprof, /*IsBinary=*/true>, true},
    {"trace", export_trace, true},
});

}  // namespace

int export_command(Arguments& arguments) {
  std::vector<std::string> names;
  names.reserve(kFormats.size());
  for (const Format& one : kFormats) names.emplace_back(one.name);
  const Format* chosen = nullptr;
  ExportOptions options;
  RunQuery query;
  arguments.choice("-f,--format", "FORMAT", format("One of {}.", join(names, ", ")), names,
                   [&](std::size_t position) { chosen = &kFormats.at(position); });
  arguments.option("-o,--output", "PATH",
                   "The file to write, or for tensorboard the directory. Default: standard output.",
                   options.output);
  arguments.flag("--per-process", "For csv: a row for each process, in place of the job's.",
                 options.per_process);
  add_log_every(arguments, options.pace.period);
  add_tensorboard_axis(arguments, options.pace.axis);
  add_stack_options(arguments, options.stacks);
  add_phase_option(arguments, options.stacks);
  add_reading_options(arguments, query);
  arguments.examples(
      "runvitals export --format csv -o samples.csv\n"
      "runvitals export --format speedscope --process trainer --on-cpu -o trainer.json\n"
      "runvitals export --format trace --since 10m --until 11m -o trace.json\n"
      "runvitals export runs/baseline --format tensorboard -o logs");
  parse_run(arguments, query);
  if (chosen == nullptr) throw UsageError(format("choose a --format: {}", join(names, ", ")));
  if (options.per_process && chosen->write != export_csv)
    throw UsageError("--per-process is for --format csv");
  if (!chosen->has_stacks && !options.stacks.phases.empty())
    throw UsageError("--phase is for the formats that hold stacks, such as speedscope");
  if (!chosen->has_stacks && (options.stacks.on_cpu || !options.stacks.selects_all_threads()))
    throw UsageError(
        "--process, --thread and --on-cpu are for folded, speedscope, pprof and trace");
  chosen->write(open_window_and_warn(query), options);
  return 0;
}

}  // namespace rv
