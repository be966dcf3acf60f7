#include "analysis/runs/listing.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>

#include "model/error.hpp"
#include "model/format.hpp"
#include "os/file.hpp"
#include "os/parallel.hpp"
#include "store/listing_file.hpp"

namespace rv {
namespace {

using State = RunListing::State;

std::optional<std::int64_t> scaled(std::optional<double> value, double factor) {
  return value ? std::optional(std::llround(*value * factor)) : std::nullopt;
}

std::optional<double> mean_gpu_use(const std::vector<GpuSummary>& gpus) {
  double sum = 0;
  int count = 0;
  for (const GpuSummary& gpu : gpus) {
    const auto use = gpu.figures.stat(gpu.utilization_metric(), &Stats::mean);
    sum += use.value_or(0);
    count += use ? 1 : 0;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

RunListing listing_of(const Summary& summary) {
  RunListing listing{.directory = summary.directory, .state = State::Damaged};
  const auto damage = std::ranges::find_if(summary.gaps, tells_of_damage, &Gap::text);
  if (damage != summary.gaps.end()) listing.problem = damage->text;
  if (!summary.attempt.started_wall || *summary.attempt.started_wall == 0) {
    listing.problem = "Nothing in its recording can be read.";
    return listing;
  }
  const RunStatus status = summary.attempt.status;
  listing.state = status == RunStatus::Finished  ? State::Finished
                  : status == RunStatus::Running ? State::Running
                                                 : State::Interrupted;
  listing.attempts = std::ssize(summary.attempts);
  listing.has_running_attempt =
      std::ranges::count(summary.attempts, RunStatus::Running, &AttemptSummary::status) != 0;
  listing.exit = summary.attempt.exit;
  listing.labels = summary.labels;
  listing.command = summary.command;
  listing.started_wall = summary.attempt.started_wall;
  listing.duration = scaled(summary.duration_seconds, kSecond);
  listing.peak_memory_bytes = scaled(summary.figures.stat(Metric::MemoryBytes, &Stats::max), 1);
  listing.gpu_use = scaled(mean_gpu_use(summary.gpus), 100);
  if (summary.steps.source) listing.steps = summary.steps.count;
  if (summary.steps.seconds) listing.step_time = scaled(summary.steps.seconds->mean, kSecond);
  for (const Finding& one : summary.findings)
    listing.findings.push_back({one.id, name_of(one.severity), one.message, one.advice});
  return listing;
}

RunListing unreadable(const std::string& directory, const std::string& cause) {
  return {.directory = directory, .state = State::Unreadable, .problem = cause};
}

// Empty for a plain file.
std::optional<RunListing> read_entry_of_folder(const std::string& directory) {
  const std::string fingerprint = fingerprint_of_run(directory);
  if (fingerprint.empty()) {
    if (list_directory(directory))
      return RunListing{.directory = directory, .problem = "It holds no recording."};
    if (errno == ENOTDIR || errno == ENOENT) return std::nullopt;
    return unreadable(directory, error_text(errno));
  }
  if (auto listing = read_listing(directory, fingerprint)) return listing;
  try {
    return keep_listing(summarize(open_run(RunQuery{.run = directory})), fingerprint);
  } catch (const std::exception& error) {
    return unreadable(directory, error.what());
  }
}

std::vector<RunListing> read_entries(const std::vector<std::string>& directories) {
  std::vector<RunListing> listings;
  make_in_parallel(
      directories.size(),
      [&](std::size_t index) { return read_entry_of_folder(directories[index]); },
      [&](std::size_t /*index*/, std::optional<RunListing>& entry) {
        if (entry) listings.push_back(std::move(*entry));
      });
  return listings;
}

}  // namespace

RunListing keep_listing(const Summary& summary, const std::string& fingerprint) {
  RunListing listing = listing_of(summary);
  listing.files = fingerprint;
  if (!listing.has_running_attempt && listing.state != State::Damaged) write_listing(listing);
  return listing;
}

std::vector<RunListing> list_runs(const std::string& folder) {
  std::string path = folder.empty() ? runs_directory() : folder;
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  const auto names = list_directory(path);
  if (!names && errno == ENOENT && folder.empty()) return {};
  if (!names) {
    throw Error(
        format("cannot list {}: {}; name a folder that holds runs", path, error_text(errno)));
  }
  std::vector<std::string> directories;
  for (const std::string& name : *names) directories.push_back(format("{}/{}", path, name));
  const bool is_run = !list_recordings(path).empty();
  if (is_run) directories.push_back(path);

  std::vector<RunListing> listings = read_entries(directories);
  if (is_run)
    std::erase_if(listings, [](const RunListing& one) { return one.state == State::NotARun; });
  std::ranges::sort(listings, {}, [](const RunListing& one) {
    return std::pair(one.started_wall.value_or(kForever), std::string_view(one.directory));
  });
  return listings;
}

}  // namespace rv
