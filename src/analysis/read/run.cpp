#include "analysis/read/run.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/read/find_run.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/quantities.hpp"

namespace rv {
namespace {

// Finds the hosts whose wall clocks are wrong, and by how much. A job's hosts begin and end
// together, so a host that is far off at both times has a wrong clock. Before they end, the start
// alone is trusted only under Slurm and MPI, which start all tasks within moments.
std::map<std::string, Nanos> clock_skews(const std::vector<RunHeader>& headers,
                                         const std::vector<std::optional<RunEnding>>& endings) {
  constexpr Nanos kLongestLaunch = 10 * kSecond;
  const auto start_of = [&](std::size_t task) { return headers[task].began_wall; };
  const auto end_of = [&](std::size_t task) -> std::optional<Nanos> {
    const auto& ending = endings[task];
    return ending ? std::optional(start_of(task) + ending->time - headers[task].began)
                  : std::nullopt;
  };
  std::set<std::string_view> hosts;
  std::vector<std::size_t> first_tasks;  // The first task of each host.
  for (std::size_t task = 0; task < headers.size(); ++task) {
    const RunHeader& header = headers[task];
    if (header.launch.tasks > 0 && !header.attached && start_of(task) != 0 &&
        hosts.insert(header.writer.host).second)
      first_tasks.push_back(task);
  }
  // The host with the median start is taken to be right, or of two hosts the first task's.
  if (first_tasks.size() > 2) std::ranges::sort(first_tasks, {}, start_of);
  std::map<std::string, Nanos> skews;
  for (const std::size_t task : first_tasks) {
    const std::size_t median = first_tasks[(first_tasks.size() - 1) / 2];
    const Nanos skew = start_of(task) - start_of(median);
    if (std::abs(skew) <= kLongestLaunch) continue;
    const auto end = end_of(task);
    const auto median_end = end ? end_of(median) : std::nullopt;
    const bool is_wrong = end && median_end
                              ? std::abs(*end - *median_end - skew) < std::abs(*end - *median_end)
                              : headers[task].launch.starts_together;
    if (is_wrong) skews[headers[task].writer.host] = skew;
  }
  return skews;
}

Run make_run(const Attempt& chosen, std::vector<Attempt> all, const RunQuery& query) {
  std::erase_if(all, [&](const Attempt& one) { return one.number == chosen.number; });
  Run run{chosen.recordings.front().directory,
          chosen.number,
          {},
          std::move(all),
          query.ignored_findings};
  std::vector<RunHeader> headers(chosen.recordings.size());
  std::vector<std::optional<RunEnding>> endings(headers.size());
  run_in_parallel(headers.size(), [&](std::size_t i) {
    auto [header, ending] = read_header_and_ending(chosen.recordings[i]);
    headers[i] = header ? std::move(*header) : read_outline(chosen.recordings[i]).header;
    endings[i] = ending;
  });
  std::map<std::string, Nanos> skews = clock_skews(headers, endings);
  const auto start_of = [&](const RunHeader& one) {
    return one.began_wall - skews[one.writer.host];
  };
  Nanos began_wall = kForever;
  for (const RunHeader& header : headers) {
    if (header.began_wall > 0) began_wall = std::min(began_wall, start_of(header));
  }
  for (std::size_t i = 0; i < headers.size(); ++i) {
    const RunHeader& header = headers[i];
    const WriterName writer = WriterName::of(chosen.recordings[i]);
    const Nanos origin = header.began - std::max<Nanos>(start_of(header) - began_wall, 0);
    run.recordings.push_back(
        {.path = chosen.recordings[i],
         .host = header.writer.host.empty() ? writer.host : header.writer.host,
         .origin = origin,
         .window = {query.since > 0 ? origin + *query.since : 0,
                    query.until ? origin + *query.until : kForever},
         .index = i,
         .task = writer.launch.empty()
                     ? std::nullopt
                     : std::optional(writer.is_self_numbered ? static_cast<int>(i) : writer.task),
         .clock_lead = skews[header.writer.host],
         .interval = header.interval});
    // An elastic job may run on fewer nodes than its files' names allow for.
    const int tasks =
        writer.is_self_numbered ? fewest_torchrun_nodes(header.command) : writer.tasks;
    run.expected_tasks = std::max(run.expected_tasks, tasks);
  }
  run.has_succeeded = std::ssize(endings) >= run.expected_tasks &&
                      std::ranges::all_of(endings, [](const auto& ending) {
                        return ending && ending->exit.code == 0 && !ending->stop_signal;
                      });
  return run;
}

[[noreturn]] void throw_deleted(const std::string& directory) {
  throw Error(format("{} was deleted while it was being read", directory));
}

std::size_t count_hosts(const Run& run) {
  std::set<std::string_view> hosts;
  for (const Recording& recording : run.recordings) hosts.insert(recording.host);
  return hosts.size();
}

}  // namespace

bool Run::has_several_hosts() const {
  return count_hosts(*this) > 1;
}

bool Run::has_shared_host() const {
  return count_hosts(*this) < recordings.size();
}

Run open_run(const RunQuery& query) {
  if (query.until && *query.until <= query.since.value_or(0)) {
    throw UsageError("--until must be later than --since; both count from the start of the run");
  }
  const auto [directory, others] = find_run(query.run);
  const std::vector<Attempt> attempts = list_attempts(directory);
  if (attempts.empty()) throw_deleted(directory);
  const int last = attempts.back().number;
  const auto chosen = std::ranges::find(attempts, query.attempt.value_or(last), &Attempt::number);
  if (chosen == attempts.end()) {
    throw Error(
        format("{} has no attempt {}; its last is attempt {}", directory, *query.attempt, last));
  }
  Run run = make_run(*chosen, attempts, query);
  run.runs_passed_over = others;
  return run;
}

Run open_run(const RecordingPath& path) {
  // Listing attempts reads every task's files, which is too slow to do in each of many tasks.
  const bool is_alone = WriterName::of(path).launch.empty();
  Run run = make_run({path.attempt, {path}},
                     is_alone ? list_attempts(path.directory) : std::vector<Attempt>(), {});
  run.expected_tasks = 0;
  return run;
}

Run open_run(const Attempt& attempt) {
  return make_run(attempt, {}, {});
}

Run open_attempt_of(const RecordingPath& path, const RunQuery& query) {
  const std::vector<Attempt> attempts = list_attempts(path.directory);
  for (const Attempt& attempt : attempts) {
    if (std::ranges::count(attempt.recordings, path) != 0)
      return make_run(attempt, attempts, query);
  }
  throw_deleted(path.directory);
}

bool is_too_much_to_replay(const Run& run, double seconds, double whole_seconds) {
  constexpr double kMostBytes = 128 << 20;
  constexpr double kSecondsOfFewChunks = 300;
  if (run.recordings.size() < 2 || seconds <= kSecondsOfFewChunks) return false;
  double bytes = 0;
  for (const Recording& recording : run.recordings) bytes += recording.path.extent().bytes;
  return bytes * seconds > kMostBytes * whole_seconds;
}

Outline read_recording(const Recording& recording, RecordingSink& sink) {
  TimeWindow window(recording.window, sink);
  OutlineReader collector(window);
  RecordingReader reader(recording.path);
  collector.read(reader);
  const Outline& outline = collector.outline();
  // It is no error if one task of several ended before the window.
  if (recording.window.begin > outline.last_time && !recording.task) {
    throw Error(format("--since {} is past the end of the recording, which covers {}",
                       show_seconds(recording.elapsed(recording.window.begin)),
                       show_seconds(recording.elapsed(outline.last_time))));
  }
  return outline;
}

}  // namespace rv
