#include "analysis/run.hpp"

#include <algorithm>
#include <cerrno>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/quantities.hpp"
#include "os/file.hpp"

namespace rv {
namespace {

RunHeader header_of(const RecordingPath& path) {
  const auto header = read_header(path);
  return header ? *header : read_outline(path).header;
}

// Empty if the folder holds no run.
std::string newest_run_in(const std::string& folder) {
  std::pair<Nanos, std::string> newest;
  for (const std::string& name : list_directory(folder).value_or(std::vector<std::string>())) {
    const auto recordings = list_recordings(format("{}/{}", folder, name));
    if (recordings.empty()) continue;
    const Nanos began = read_header(recordings.back()).value_or(RunHeader{}).began_wall;
    newest = std::max(newest, {began, recordings.back().directory});
  }
  return newest.second;
}

std::string find_run(std::string name) {
  if (name.empty()) {
    if (std::string newest = newest_run_in(runs_directory()); !newest.empty()) return newest;
    throw Error(
        format("there is no run in {}; make one with `runvitals record COMMAND`, or name "
               "the directory of one",
               runs_directory()));
  }
  while (name.size() > 1 && name.ends_with('/')) name.pop_back();
  if (name.ends_with(".vitals") && !list_directory(name) && errno == ENOTDIR) {
    const std::size_t slash = name.rfind('/');
    name = slash == std::string::npos ? "." : name.substr(0, slash);
  }
  for (const std::string& folder : {name, format("{}/{}", runs_directory(), name)}) {
    if (!list_recordings(folder).empty()) return folder;
  }
  if (std::string newest = newest_run_in(name); !newest.empty()) return newest;
  const std::string cause = list_directory(name) ? "it has no .vitals file" : error_text(errno);
  throw Error(
      format("'{}' is not a run ({}); name a directory that `runvitals record` made, or "
             "none for the newest",
             name, cause));
}

Run assemble(const std::vector<RecordingPath>& chosen, const RunQuery& query) {
  Run run{chosen.front().directory, chosen.front().attempt};
  run.ignored_findings = query.ignored_findings;
  for (const RecordingPath& path : list_recordings(run.directory)) {
    if (path.attempt != run.attempt) run.other_attempts.push_back(path);
  }
  std::vector<RunHeader> headers;
  Nanos began_wall = kForever;
  for (const RecordingPath& path : chosen) {
    headers.push_back(header_of(path));
    if (headers.back().began_wall > 0) began_wall = std::min(began_wall, headers.back().began_wall);
  }
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const RunHeader& header = headers[i];
    const Nanos origin = header.began - std::max<Nanos>(header.began_wall - began_wall, 0);
    run.recordings.push_back(
        {.path = chosen[i],
         .host = header.writer.host.empty() ? chosen[i].host : header.writer.host,
         .origin = origin,
         .window = {query.since > 0 ? origin + *query.since : 0,
                    query.until ? origin + *query.until : kForever}});
  }
  return run;
}

}  // namespace

Run open_run(const RunQuery& query) {
  if (query.until && *query.until <= query.since.value_or(0)) {
    throw UsageError("--until must be later than --since; both count from the start of the run");
  }
  const std::string directory = find_run(query.run);
  auto recordings = list_recordings(directory);
  if (recordings.empty()) throw Error(format("{} was deleted while it was being read", directory));
  const int last = recordings.back().attempt;
  const int attempt = query.attempt.value_or(last);
  std::erase_if(recordings, [&](const RecordingPath& path) { return path.attempt != attempt; });
  if (recordings.empty()) {
    throw Error(format("{} has no attempt {}; its last is attempt {}", directory, attempt, last));
  }
  return assemble(recordings, query);
}

Run open_run(const RecordingPath& path) {
  return assemble({path}, {});
}

Outline read_recording(const Recording& recording, RecordingSink& sink) {
  TimeWindow window(recording.window, sink);
  OutlineTaker taker(window);
  RecordingReader reader(recording.path);
  taker.read(reader);
  const Outline& outline = taker.outline();
  if (recording.window.begin > outline.last_time) {
    throw Error(format("--since {} is past the end of the recording, which covers {}",
                       show_seconds(recording.elapsed(recording.window.begin)),
                       show_seconds(recording.elapsed(outline.last_time))));
  }
  return outline;
}

}  // namespace rv
