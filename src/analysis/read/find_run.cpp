#include "analysis/read/find_run.hpp"

#include <algorithm>
#include <cerrno>

#include "analysis/read/outline.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/file.hpp"
#include "store/listing_file.hpp"

namespace rv {
namespace {

// Returns the last recording of each run in a folder, newest first.
std::vector<RecordingPath> runs_in(const std::string& folder) {
  std::vector<std::pair<Nanos, RecordingPath>> dated;
  for (const std::string& name : list_directory(folder).value_or(std::vector<std::string>())) {
    const auto recordings = list_recordings(format("{}/{}", folder, name));
    if (recordings.empty()) continue;
    dated.emplace_back(read_header(recordings.back()).value_or(RunHeader{}).began_wall,
                       recordings.back());
  }
  std::ranges::sort(dated, std::greater(),
                    [](const auto& one) { return std::tie(one.first, one.second.directory); });
  std::vector<RecordingPath> runs;
  runs.reserve(dated.size());
  for (auto& [began, recording] : dated) runs.push_back(std::move(recording));
  return runs;
}

// One run that cannot be read must not hide the others.
std::string name_of_run(const RecordingPath& last) {
  if (const auto listing = read_listing(last.directory, fingerprint_of_run(last.directory)))
    return listing->labels.name;
  try {
    return read_outline(last).labels.name;
  } catch (const Error&) {
    return "";
  }
}

FoundRun newest_named(const std::string& folder, std::string_view name) {
  for (const RecordingPath& run : runs_in(folder)) {
    if (!name.empty() && name_of_run(run) == name) return {run.directory};
  }
  return {};
}

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

FoundRun search_for_run(const std::string& given) {
  if (given.empty()) {
    const auto runs = runs_in(runs_directory());
    return {runs.empty() ? "" : runs.front().directory};
  }
  std::string path = given;
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (path.ends_with(".vitals") && !list_directory(path) && errno == ENOTDIR)
    path = folder_of(path);
  for (const std::string& folder : {path, format("{}/{}", runs_directory(), path)}) {
    if (!list_recordings(folder).empty()) return {folder};
  }
  if (const auto runs = runs_in(path); !runs.empty())
    return {runs.front().directory, runs.size() - 1};
  FoundRun named = newest_named(runs_directory(), given);
  const bool has_folder = path.find('/') != std::string::npos;
  return named.directory.empty() && has_folder ? newest_named(folder_of(path), base_name(path))
                                               : named;
}

}  // namespace

FoundRun find_run(const std::string& given) {
  if (FoundRun found = search_for_run(given); !found.directory.empty()) return found;
  if (given.empty()) {
    throw Error(
        format("there is no run in {}; make one with `runvitals record COMMAND`, or name "
               "the directory of one",
               runs_directory()));
  }
  const std::string cause = list_directory(given) ? "it has no .vitals file" : error_text(errno);
  throw Error(format(
      "'{}' is not a run ({}); give a name that `runvitals list` shows, or a run's directory",
      given, cause));
}

bool names_a_run(const std::string& given) {
  return !search_for_run(given).directory.empty();
}

}  // namespace rv
