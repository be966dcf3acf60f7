#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "analysis/pipeline/first_step.hpp"
#include "analysis/pipeline/summary.hpp"
#include "analysis/runs/listing.hpp"
#include "analysis/runs/selection.hpp"
#include "library/marks.hpp"
#include "library/watch.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "model/version.hpp"
#include "outputs/csv/csv.hpp"
#include "outputs/json/documents.hpp"
#include "outputs/profiles/formats.hpp"
#include "outputs/report/report.hpp"
#include "outputs/text/summary.hpp"
#include "runvitals/runvitals.h"

// NOLINTBEGIN(readability-identifier-naming)
struct runvitals_watch : rv::library::Watch {
  using Watch::Watch;
};

struct runvitals_summary : rv::library::SummarizedRun {};
// NOLINTEND(readability-identifier-naming)

namespace rv::library {
namespace {

constexpr auto kSnapshotOptions = std::to_array<std::string_view>({"pid", "gpus"});
constexpr auto kLoadOptions = std::to_array<std::string_view>({"attempt", "since", "until"});
constexpr auto kListOptions = std::to_array<std::string_view>({"tag", "state", "sort"});

thread_local std::array<char, 2048> last_error;
thread_local bool was_wrong_call;

// No exception may cross into C.
template <class Call>
auto guarded(Call call) noexcept -> decltype(call()) {
  last_error[0] = '\0';
  was_wrong_call = false;
  try {
    return call();
  } catch (const std::exception& error) {
    channel::put_text(last_error, error.what());
    was_wrong_call = dynamic_cast<const UsageError*>(&error) != nullptr;
    return decltype(call())();
  }
}

char* copy_of(const std::optional<std::string>& text) {
  return text ? strdup(text->c_str()) : nullptr;
}

template <class Method>
char* text_from(runvitals_watch* watch, Method method) {
  return guarded([&] { return watch == nullptr ? nullptr : copy_of((watch->*method)()); });
}

RunQuery query_for(const char* run, const Options& options) {
  RunQuery query{run == nullptr ? "" : run};
  for (const auto& [name, value] : options) {
    if (name == "since") parse_since(value, query);
    if (name == "until") query.until = parse_duration(value);
    if (name != "attempt") continue;
    query.attempt = parse_integer<int>(value);
    if (query.attempt < 1) throw UsageError(format("attempts count from 1; '{}' is none", value));
  }
  return query;
}

std::vector<RunListing> runs_for(const char* folder, const char* const* entries) {
  RunFilter filter;
  RunOrder order;
  for (; entries != nullptr && *entries != nullptr; ++entries) {
    const auto [name, value] = read_option(*entries, kListOptions);
    if (name == "tag") filter.add_tag(value);
    if (name == "state") filter.add_outcomes(value);
    if (name == "sort") order.set_figure(value);
  }
  std::vector<RunListing> runs = list_runs(folder == nullptr ? "" : folder);
  filter.apply(runs);
  order.apply(runs);
  return runs;
}

const Run& recording_of(const SummarizedRun& summary) {
  if (summary.is_temporary && summary.run.recordings.front().path.segments().empty()) {
    throw UsageError(
        "this watch kept only its summary. Ask for samples or a report before it stops, or leave "
        "out keep.");
  }
  return summary.run;
}

std::string samples_as_csv(const Run& run) {
  OutputFile out = OutputFile::in_memory();
  write_csv(run, out);
  return out.take_bytes();
}

RunProfile profile_of_this_thread(const Run& run) {
  return read_profile(run, {.processes = {std::to_string(getpid())},
                            .threads = {std::to_string(syscall(SYS_gettid))}});
}

std::string thread_as_speedscope(const Run& run) {
  OutputFile out = OutputFile::in_memory();
  write_speedscope(profile_of_this_thread(run), out);
  return out.take_bytes();
}

std::vector<Function> parse_callers(std::string_view text) {
  std::vector<Function> callers;
  for (std::string_view line : split(text, '\n')) {
    const int first_line = parse_integer<int>(take_until(line, '\t')).value_or(0);
    const std::string name(take_until(line, '\t'));
    callers.push_back({name, std::string(line), first_line});
  }
  if (callers.empty()) throw UsageError("a call tree needs at least one caller");
  return callers;
}

}  // namespace
}  // namespace rv::library

using namespace rv::library;

const char* runvitals_version() {
  return rv::kVersion;
}

void runvitals_free(char* text) {
  std::free(text);
}

const char* runvitals_error() {
  return last_error.data();
}

int runvitals_error_is_wrong_call() {
  return was_wrong_call ? 1 : 0;
}

char* runvitals_snapshot(const char* const* options) {
  return guarded([&] {
    Options wanted = read_options(options, kSnapshotOptions);
    wanted.try_emplace("gpus", "all");
    WatcherProcess watcher(rv::channel::kToTakeSnapshot, wanted);
    offer_allocator_figures();
    return copy_of(watcher.await_reply());
  });
}

int runvitals_watch_accepts(const char* const* options) {
  guarded([&] {
    const Options wanted = WatchOptions::read(options).values;
    if (wanted.empty() || rv::recording_is_disabled()) return;
    WatcherProcess(rv::channel::kToCheckOptions, wanted).end();
  });
  return was_wrong_call ? 0 : 1;
}

runvitals_watch* runvitals_watch_start(const char* const* options) {
  return guarded([&] { return new runvitals_watch(WatchOptions::read(options)); });
}

void runvitals_watch_stop(runvitals_watch* watch) {
  if (watch != nullptr) guarded([&] { watch->stop(); });
}

void runvitals_watch_note_error(runvitals_watch* watch, const char* traceback) {
  if (watch != nullptr && traceback != nullptr) guarded([&] { watch->note_error(traceback); });
}

void runvitals_watch_note_setup(runvitals_watch* watch, const char* entry) {
  if (watch != nullptr && entry != nullptr) guarded([&] { watch->note_setup(entry); });
}

void runvitals_watch_free(runvitals_watch* watch) {
  runvitals_watch_stop(watch);
  // A watch inherited through fork is leaked, because another thread may have been changing it at
  // the fork.
  if (watch != nullptr && !watch->is_inherited()) delete watch;
}

char* runvitals_watch_path(runvitals_watch* watch) {
  return text_from(watch, &Watch::path);
}

char* runvitals_watch_warning(runvitals_watch* watch) {
  return text_from(watch, &Watch::next_warning);
}

char* runvitals_watch_latest(runvitals_watch* watch) {
  return text_from(watch, &Watch::latest);
}

char* runvitals_watch_next(runvitals_watch* watch) {
  return text_from(watch, &Watch::next);
}

char* runvitals_watch_sample(runvitals_watch* watch) {
  return text_from(watch, &Watch::sample);
}

runvitals_summary* runvitals_watch_summary(runvitals_watch* watch) {
  return guarded([&] {
    auto part = watch == nullptr ? std::nullopt : watch->summary();
    return part ? new runvitals_summary{std::move(*part)} : nullptr;
  });
}

char* runvitals_list(const char* folder, const char* const* options) {
  return guarded([&] { return copy_of(rv::runs_as_json(runs_for(folder, options))); });
}

runvitals_summary* runvitals_load(const char* run, const char* const* options) {
  return guarded([&] {
    return new runvitals_summary{
        SummarizedRun(rv::open_window(query_for(run, read_options(options, kLoadOptions))))};
  });
}

char* runvitals_summary_render(const runvitals_summary* summary, const char* form) {
  return guarded([&] {
    const std::string_view name = form == nullptr ? "" : form;
    if (summary == nullptr) throw rv::UsageError("there is no summary to render");
    if (name == "json") return copy_of(rv::summary_as_json(summary->figures));
    if (name == "text") return copy_of(rv::summary_as_text(summary->figures));
    if (name == "csv") return copy_of(samples_as_csv(recording_of(*summary)));
    if (name == "html") return copy_of(rv::report_as_html(recording_of(*summary)));
    if (name == "thread-profile") return copy_of(thread_as_speedscope(recording_of(*summary)));
    throw rv::UsageError(
        rv::format("'{}' is not a form; give json, text, csv, html or thread-profile", name));
  });
}

char* runvitals_summary_call_tree(const runvitals_summary* summary, const char* callers,
                                  const char* hidden_folder) {
  return guarded([&] {
    if (summary == nullptr) throw rv::UsageError("there is no summary to render");
    const auto functions = parse_callers(callers == nullptr ? "" : callers);
    return copy_of(rv::call_tree_as_html(profile_of_this_thread(recording_of(*summary)), functions,
                                         hidden_folder == nullptr ? "" : hidden_folder));
  });
}

void runvitals_summary_free(runvitals_summary* summary) {
  delete summary;
}
