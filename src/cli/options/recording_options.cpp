#include "cli/options/recording_options.hpp"

#include <charconv>
#include <cstdlib>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

Nanos parse_period(const std::string& text) {
  const Nanos period = parse_duration(text);
  if (period < kShortestInterval || period > kLongestInterval) {
    throw UsageError(format("{} is out of range; give 1ms to 1h", text));
  }
  return period;
}

double parse_stack_rate(const std::string& text) {
  constexpr double kLowestStackRate = 0.001;
  const std::string lower = to_lower(trim(text));
  if (lower == "off" || lower == "none") return 0;
  double rate = -1;
  const char* end = lower.data() + lower.size();
  const std::string_view unit = trim({std::from_chars(lower.data(), end, rate).ptr, end});
  const bool is_in_range = rate == 0 || (rate >= kLowestStackRate && rate <= kHighestStackRate);
  if (!is_in_range || !(unit.empty() || unit == "hz")) {
    throw UsageError(format("'{}' is not a rate from {} to {:.0f} a second; 0 turns stacks off",
                            text, kLowestStackRate, kHighestStackRate));
  }
  return rate;
}

// Splits "a=1,2,b=3" into a=1,2 and b=3.
std::vector<std::string> split_tags(std::string_view text) {
  std::vector<std::string> tags;
  for (const std::string_view piece : split(text, ',')) {
    if (trim(piece).empty()) continue;
    if (tags.empty() || piece.find('=') != std::string_view::npos) {
      tags.emplace_back(piece);
    } else {
      tags.back().append(",").append(piece);
    }
  }
  return tags;
}

// A bad variable gives only a notice, because it may reach a job that never asked for it.
void take_labels_from_environment(RecorderOptions& options) {
  const auto take = [&](const char* variable, void (Labels::*set)(std::string_view),
                        std::string_view text) {
    try {
      (options.labels.*set)(text);
    } catch (const UsageError& error) {
      options.notices.push_back(format("Left out of {}: {}.", variable, error.what()));
    }
  };
  if (const char* name = std::getenv("RUNVITALS_NAME"))
    take("RUNVITALS_NAME", &Labels::set_name, name);
  if (const char* tags = std::getenv("RUNVITALS_TAGS")) {
    for (const std::string& tag : split_tags(tags)) take("RUNVITALS_TAGS", &Labels::add_tag, tag);
  }
}

void add_monitoring_options(Arguments& arguments, monitoring::Options& options) {
  using Text = const std::string&;
  arguments.option(
      "--prometheus", "[HOST:]PORT", "Serve /metrics while the job runs. Default host: 127.0.0.1.",
      [&options](Text text) { options.prometheus = monitoring::parse_listen_address(text); });
  arguments.option("--prometheus-file", "PATH",
                   "Keep the metrics in this file or directory, for node_exporter.",
                   options.prometheus_file);
  arguments.option_or_flag(
      "--otlp", "URL",
      "Push metrics over OTLP/HTTP. Default: $OTEL_EXPORTER_OTLP_ENDPOINT, or localhost:4318.",
      monitoring::looks_like_url, [&options](Text text) {
        options.otlp = text.empty() ? "" : monitoring::parse_http_url(text);
      });
}

}  // namespace

RecordingOptions::RecordingOptions(Arguments& arguments) {
  using Text = const std::string&;
  arguments.option("-o,--output", "RUN",
                   "The run's directory. One that holds a run gains an attempt. Default: a new one "
                   "under $RUNVITALS_DIR or runvitals-runs.",
                   recorder.output);
  take_labels_from_environment(recorder);
  arguments.option("--name", "NAME", "A name to find the run by. Default: $RUNVITALS_NAME.",
                   [this](Text text) { recorder.labels.set_name(text); });
  arguments.option("--tag", "KEY=VALUE",
                   "A label to list runs by. Give it once for each. These add to $RUNVITALS_TAGS.",
                   [this](Text text) { recorder.labels.add_tag(text); });
  arguments.option("-i,--interval", "TIME",
                   "Time between samples, 1ms to 1h. Default: 100ms, or more for a very large job.",
                   [this](Text text) {
                     recorder.interval = parse_period(text);
                     recorder.is_interval_fixed = true;
                   });
  arguments.option("-d,--duration", "TIME", "Stop recording after this long. The job goes on.",
                   [this](Text text) {
                     recorder.duration = parse_duration(text);
                     if (recorder.duration <= 0)
                       throw UsageError("it must be above 0; leave it out to record to the end");
                   });
  arguments.flag("-q,--quiet", "Print no summary at the end.", quiet);
  arguments.option("--gpus", "LIST",
                   "GPUs to record: nvidia-smi's numbers, UUIDs, all or none. Default: the job's.",
                   [this](Text text) { recorder.gpus = parse_gpu_selection(text); });
  arguments.suggest_items({"all", "none"});
  arguments.option(
      "--stack-rate", "HZ",
      "Python stack samples a second, up to 1000; 0 turns them off. Default: adaptive.",
      [this](Text text) { recorder.stack_rate = parse_stack_rate(text); });
  arguments.option("--max-size", "SIZE",
                   "Past this size, the oldest part keeps only its statistics. Default: 2GiB.",
                   [this](Text text) {
                     recorder.max_size = parse_size(text);
                     if (recorder.max_size < kSmallestMaxSize) {
                       throw UsageError(format("{} is too small; give at least 64KiB", text));
                     }
                   });
  arguments.option("--hang-after", "TIME",
                   "Call it a hang after this long with no progress. Default: 5m.",
                   [this](Text text) {
                     recorder.hang_after = parse_duration(text);
                     if (recorder.hang_after < kSecond)
                       throw UsageError(format("{} is too short; give at least 1s", text));
                   });
  recorder.hides_arguments = is_switched_on("RUNVITALS_NO_ARGUMENTS");
  arguments.flag("--no-arguments", "Store no arguments of any process, only its program's name.",
                 recorder.hides_arguments);
  recorder.hides_errors = is_switched_on("RUNVITALS_NO_ERROR_TEXT");
  arguments.flag("--no-error-text", "Store no message of any error, only its type and line.",
                 recorder.hides_errors);
  arguments.option("--status-file", "PATH",
                   "Keep a status of up to 4 KB there, such as /dev/termination-log.",
                   outputs.status_file);
  arguments.option("--tensorboard", "DIR", "Write TensorBoard curves there while the job runs.",
                   outputs.tensorboard);
  arguments.option("--aggregate-csv", "PATH",
                   "Where to keep each GPU's means and maxima. Default: in the run's directory.",
                   outputs.aggregate_csv);
  add_monitoring_options(arguments, outputs.monitoring);
  add_log_every(arguments, outputs.log_every);
  add_tensorboard_axis(arguments, outputs.axis);
}

FollowerMain RecordingOptions::follower() const {
  LiveOutputs live = outputs;
  live.prints_summary = !quiet;
  return [live](const RecordingPath& path, const Fd& writer) { follow(path, writer, live); };
}

void add_log_every(Arguments& arguments, Nanos& period) {
  arguments.option("--log-every", "TIME", "Time between TensorBoard points. Default: 1s.",
                   [&period](const std::string& text) { period = parse_period(text); });
}

void add_tensorboard_axis(Arguments& arguments, TensorBoardAxis& axis) {
  arguments.choice("--tensorboard-axis", "AXIS",
                   "What TensorBoard's steps count: time, or the job's steps. Default: time.",
                   {"time", "steps"}, [&axis](std::size_t chosen) {
                     axis = chosen == 0 ? TensorBoardAxis::Time : TensorBoardAxis::Steps;
                   });
}

}  // namespace rv
