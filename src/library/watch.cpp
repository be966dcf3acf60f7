#include "library/watch.hpp"

#include <algorithm>
#include <utility>

#include "library/beside_wrapper.hpp"
#include "library/recorder_connections.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/quantities.hpp"
#include "os/clock.hpp"

namespace rv::library {
namespace {

// The recorders that this process has started, so that nested and parallel watches can share one.
class Sessions {
 public:
  // The parent's lock may have been held at a fork, so each process makes its own.
  static Sessions& of_this_process() {
    static std::atomic<Sessions*> current;
    Sessions* seen = current;
    if (seen != nullptr && seen->generation_ == fork_generation()) return *seen;
    auto made = std::make_unique<Sessions>();
    return current.compare_exchange_strong(seen, made.get()) ? *made.release() : *seen;
  }

  // A watch with no options shares any recorder of this process whose run is kept. A watch with
  // options shares only one that has the same options.
  std::shared_ptr<Session> enter(const WatchOptions& options, bool& is_new) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return !entry.options.values.contains("pid") &&
             (options == entry.options || (options == WatchOptions{} && entry.options.keeps_run));
    });
    is_new = found == entries_.end();
    Entry& entry =
        is_new ? entries_.emplace_back(Entry{options, std::make_shared<Session>(options)}) : *found;
    ++entry.watches;
    return entry.session;
  }

  // True for the last watch of a recorder that this process started.
  bool leave(const std::shared_ptr<Session>& session) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, session, &Entry::session);
    if (found == entries_.end() || --found->watches > 0) return false;
    entries_.erase(found);
    return true;
  }

 private:
  struct Entry {
    WatchOptions options;
    std::shared_ptr<Session> session;
    int watches = 0;
  };

  std::uint32_t generation_ = fork_generation();
  std::mutex mutex_;
  std::vector<Entry> entries_;
};

std::optional<std::string> newest_in(const channel::SampleRing& ring) {
  const auto sample = ring.at(ring.newest());
  return sample ? sample : ring.at(ring.newest());
}

std::optional<std::string> take_next(const channel::SampleRing& ring, std::uint64_t& position,
                                     std::uint64_t last) {
  constexpr std::uint64_t kLength = channel::SampleRing::kLength;
  position = std::max(position, std::max(last, kLength) - kLength + 1);
  while (position <= last) {
    if (auto sample = ring.at(position++)) return sample;
  }
  return std::nullopt;
}

std::optional<std::string> take_first(std::deque<std::string>& texts) {
  if (texts.empty()) return std::nullopt;
  std::string first = std::move(texts.front());
  texts.pop_front();
  return first;
}

}  // namespace

Watch::Watch(const WatchOptions& options) : labels_(options.labels) {
  try {
    if (recording_is_disabled()) return;
    if (Fd wrapper = options.values.contains("pid") ? Fd() : connect_to_wrapper()) {
      join_wrapper(std::move(wrapper), options);
    } else {
      start_recorder(options);
    }
  } catch (const UsageError&) {
    throw;
  } catch (const std::exception& error) {
    warn(format("nothing is recorded: {}", error.what()));
  }
  if (!session_) return;
  if (options.values.contains("log_every"))
    log_every_ = parse_duration(options.values.at("log_every"));
  if (session_->path().attempt != 0) path_ = session_->path();
  is_temporary_ = session_->is_temporary();
  if (directory_.empty() && path_ && !is_temporary_) directory_ = path_->directory;
}

void Watch::start_recorder(const WatchOptions& options) {
  bool is_new = false;
  session_ = Sessions::of_this_process().enter(options, is_new);
  const SamplePosition entry = is_new ? SamplePosition{0, session_->first().ring_position}
                                      : ask(*session_).value_or(SamplePosition{monotonic_now()});
  begin_ = entry.time;
  next_position_ = entry.ring_position;
}

void Watch::join_wrapper(Fd wrapper, const WatchOptions& options) {
  if (!options.values.empty()) WatcherProcess(channel::kToCheckOptions, options.values).end();
  session_ = std::make_shared<Session>(std::move(wrapper));
  begin_ = session_->first().time;
  next_position_ = session_->first().ring_position;

  const auto own = options_beside(*session_, options);
  // A watch with an output of its own is another run. Any other is a part of the wrapper's.
  if (!own || !own->values.contains("output")) {
    directory_ = session_->path().directory;
    if (options.labels != Labels{} && !session_->send_labels(options.labels_as_texts()))
      warn(
          "`runvitals record` is too old to take the name and tags. Install the same version of "
          "both.");
  }
  if (!own) return;
  const std::shared_ptr<Session> joined = session_;
  try {
    start_recorder(*own);
    wrapper_ = joined;
  } catch (const std::exception& error) {
    warn(format(
        "the watch's options have no effect, but `runvitals record` still records the job: {}",
        error.what()));
  }
}

void Watch::note_error(std::string_view traceback) {
  for (const auto& session : all_sessions()) session->send_error(traceback);
}

void Watch::note_setup(const std::string& entry) {
  for (const auto& session : all_sessions()) session->send_labels({entry});
}

void Watch::stop() {
  if (is_inherited()) return;
  const std::scoped_lock once(stopping_);
  const auto session = running_session();
  if (!session) return;
  const channel::SampleRing& ring = session->ring();
  SamplePosition exit{kForever};
  if (Sessions::of_this_process().leave(session)) {
    session->end();
    exit.ring_position = ring.newest();
  } else {
    exit = ask(*session).value_or(SamplePosition{monotonic_now(), ring.newest()});
  }
  for (const std::string& text : session->take_warnings()) warn(text);
  std::optional<SummarizedRun> last_summary;
  try {
    if (is_temporary_ && path_) last_summary = summarize_until(exit.time);
  } catch (const std::exception& error) {
    warn(format("cannot read the recording: {}", error.what()));
  }

  const std::scoped_lock lock(mutex_);
  last_summary_ = std::move(last_summary);
  end_ = exit.time;
  last_sample_ = ring.at(exit.ring_position);
  if (log_every_ > 0) next_position_ = std::max(next_position_, exit.ring_position);
  while (auto sample = take_next(ring, next_position_, exit.ring_position)) {
    unread_samples_.push_back(std::move(*sample));
  }
  session_.reset();
  wrapper_.reset();
}

std::vector<std::shared_ptr<Session>> Watch::all_sessions() {
  if (is_inherited()) return {};
  const std::scoped_lock lock(mutex_);
  std::vector sessions{session_, wrapper_};
  std::erase(sessions, nullptr);
  return sessions;
}

std::shared_ptr<Session> Watch::running_session() {
  if (is_inherited()) return nullptr;
  const std::scoped_lock lock(mutex_);
  return session_;
}

std::optional<SamplePosition> Watch::ask(Session& session) {
  const auto sampled = session.sample();
  if (sampled || (path_ && read_outline(*path_).ending)) return sampled;
  warn("the recorder does not answer, so the figures may end early. The job is not affected.");
  return std::nullopt;
}

void Watch::warn(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  if (warnings_given_.insert(text).second) warnings_.push_back(text);
}

std::optional<std::string> Watch::path() const {
  return directory_.empty() ? std::nullopt : std::optional(directory_);
}

std::optional<std::string> Watch::next_warning() {
  if (is_inherited()) return std::nullopt;
  if (const auto session = running_session()) {
    for (const std::string& text : session->take_warnings()) warn(text);
  }
  const std::scoped_lock lock(mutex_);
  return take_first(warnings_);
}

std::optional<std::string> Watch::latest() {
  if (is_inherited()) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  return session_ ? newest_in(session_->ring()) : last_sample_;
}

std::optional<std::string> Watch::next() {
  if (is_inherited()) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  if (!session_) return take_first(unread_samples_);
  const channel::SampleRing& ring = session_->ring();
  const Nanos now = monotonic_now();
  if (now < next_due_) return std::nullopt;
  if (log_every_ > 0) next_position_ = std::max(next_position_, ring.newest());
  auto sample = take_next(ring, next_position_, ring.newest());
  if (sample) next_due_ = now + log_every_;
  return sample;
}

std::optional<std::string> Watch::sample() {
  const auto session = running_session();
  const auto sampled = session ? ask(*session) : std::nullopt;
  return sampled ? session->ring().at(sampled->ring_position) : std::nullopt;
}

std::optional<SummarizedRun> Watch::summary() {
  if (!path_ || is_inherited()) return std::nullopt;
  // Holding the session keeps a temporary run in place while it is read.
  const auto session = running_session();
  const auto now = session ? ask(*session) : std::nullopt;
  std::unique_lock lock(mutex_);
  if (is_temporary_ && !session_) return last_summary_;
  const Nanos end = now ? std::min(now->time, end_) : end_;
  lock.unlock();
  return summarize_until(end);
}

SummarizedRun Watch::summarize_until(Nanos end) const {
  Run run = open_run(*path_);
  run.directory = directory_;
  run.recordings.front().window = {begin_, end};
  SummarizedRun summary(std::move(run), !is_temporary_);
  // The run keeps the first labels that it was given, but a block's summary has its own.
  const Labels of_run = std::exchange(summary.figures.labels, labels_);
  summary.figures.labels.update(of_run);
  return summary;
}

}  // namespace rv::library
