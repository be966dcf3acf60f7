// The C++17 interface of runvitals: a header-only wrapper over runvitals.h.
#pragma once

#include <runvitals/runvitals.h>

#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <locale>
#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace runvitals {

// A name and a value, such as {"interval", "10ms"} or {"tag", "lr=0.01"}.
using Option = std::pair<std::string, std::string>;
using Options = std::vector<Option>;

// Figures by name, such as "memory_bytes". One that could not be read is absent.
using Sample = std::map<std::string, double>;

namespace detail {

using Text = std::unique_ptr<char, decltype(&runvitals_free)>;

inline std::string take(char* text) {
  const Text owned(text, runvitals_free);
  return text == nullptr ? "" : text;
}

inline Sample take_sample(char* json) {
  std::istringstream in(take(json));
  in.imbue(std::locale::classic());
  Sample sample;
  std::string name;
  double value = 0;
  // Each figure starts with "{" or ",", followed by "name":number.
  while (in.ignore(2) && std::getline(in, name, '"') && in.ignore(1) >> value) sample[name] = value;
  return sample;
}

template <class Call>
auto with_options(const Options& options, Call call) {
  std::vector<std::string> texts;
  std::vector<const char*> entries;
  texts.reserve(options.size());
  entries.reserve(options.size() + 1);
  for (const Option& option : options) {
    entries.push_back(texts.emplace_back(option.first + '=' + option.second).c_str());
  }
  entries.push_back(nullptr);
  return call(entries.data());
}

template <class Result>
Result* checked(Result* result) {
  if (result != nullptr) return result;
  if (runvitals_error_is_wrong_call() != 0) throw std::invalid_argument(runvitals_error());
  throw std::runtime_error(runvitals_error());
}

inline void warn(const char* text) noexcept {
  if (*text != '\0') std::fprintf(stderr, "runvitals: %s\n", text);
}

}  // namespace detail

// Ends a step. The second form also gives the job's own number for it.
inline void step() noexcept {
  runvitals_step();
}

inline void step(std::int64_t number) noexcept {
  runvitals_step_numbered(number);
}

// Marks a named phase of the job, from its construction to its destruction.
class Phase {
 public:
  [[nodiscard]] explicit Phase(const char* name) noexcept : phase_(runvitals_phase_begin(name)) {}
  [[nodiscard]] explicit Phase(const std::string& name) noexcept : Phase(name.c_str()) {}
  Phase(const Phase&) = delete;
  Phase& operator=(const Phase&) = delete;
  ~Phase() { runvitals_phase_end(phase_); }

 private:
  std::uint64_t phase_;
};

// Says what this process's allocator holds on "cuda:N" or a UUID. A negative figure is unknown.
inline void report_gpu_memory(const std::string& device, std::int64_t allocated_bytes,
                              std::int64_t reserved_bytes = -1,
                              std::int64_t peak_allocated_bytes = -1,
                              std::int64_t ooms = -1) noexcept {
  runvitals_report_gpu_memory(device.c_str(), allocated_bytes, reserved_bytes, peak_allocated_bytes,
                              ooms);
}

// What a run, or one block of it, used. Every form is empty if nothing was recorded.
class Summary {
 public:
  // Takes ownership of `summary`.
  explicit Summary(runvitals_summary* summary) : summary_(summary, runvitals_summary_free) {}

  std::string text() const { return render("text"); }
  std::string json() const { return render("json"); }
  // Reads the recording again, and returns its samples.
  std::string csv() const { return render("csv"); }
  // The page that `runvitals report` writes.
  std::string html() const { return render("html"); }

 private:
  std::string render(const char* form) const {
    if (!summary_) return "";
    return detail::take(detail::checked(runvitals_summary_render(summary_.get(), form)));
  }

  std::shared_ptr<runvitals_summary> summary_;
};

// Records from its construction to stop() or its destruction. Wrong options throw
// std::invalid_argument; any other failure is reported once on standard error.
class Watch {
 public:
  [[nodiscard]] explicit Watch(const Options& options = {})
      : watch_(detail::checked(detail::with_options(options, runvitals_watch_start))) {
    print_warnings();
  }
  [[nodiscard]] Watch(std::initializer_list<Option> options) : Watch(Options(options)) {}
  Watch(Watch&& other) noexcept : watch_(std::exchange(other.watch_, nullptr)) {}
  Watch& operator=(Watch other) noexcept {
    std::swap(watch_, other.watch_);
    return *this;
  }
  ~Watch() {
    stop();
    runvitals_watch_free(watch_);
  }

  void stop() noexcept {
    runvitals_watch_stop(watch_);
    print_warnings();
  }

  // The run's directory; empty if nothing is recorded or kept.
  std::string path() const { return detail::take(runvitals_watch_path(watch_)); }

  // latest() returns the newest sample. next() returns each sample in turn, or an empty one when
  // there is no new one. Neither waits.
  Sample latest() const { return detail::take_sample(runvitals_watch_latest(watch_)); }
  Sample next() { return detail::take_sample(runvitals_watch_next(watch_)); }

  // Records a reading now.
  Sample sample() {
    Sample figures = detail::take_sample(runvitals_watch_sample(watch_));
    print_warnings();
    return figures;
  }

  // What the block has used: so far, or in all once it has stopped.
  Summary summary() {
    Summary figures(runvitals_watch_summary(watch_));
    detail::warn(runvitals_error());
    print_warnings();
    return figures;
  }

 private:
  void print_warnings() noexcept {
    while (char* text = runvitals_watch_warning(watch_)) {
      detail::warn(text);
      runvitals_free(text);
    }
  }

  runvitals_watch* watch_;
};

// Takes one sample without recording a run. It accepts the options `pid` and `gpus`, and fails as a
// Watch does.
inline Sample snapshot(const Options& options = {}) {
  char* json = detail::with_options(options, runvitals_snapshot);
  if (runvitals_error_is_wrong_call() != 0) detail::checked(json);
  detail::warn(runvitals_error());
  return detail::take_sample(json);
}

inline Sample snapshot(std::initializer_list<Option> options) {
  return snapshot(Options(options));
}

// Summarises any run, finished or live; by default the newest. It accepts the options `attempt`,
// `since` and `until`, and throws std::runtime_error if the run cannot be read.
inline Summary load(const std::string& run = "", const Options& options = {}) {
  return Summary(detail::checked(detail::with_options(
      options, [&](const char* const* entries) { return runvitals_load(run.c_str(), entries); })));
}

}  // namespace runvitals
