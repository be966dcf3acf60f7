#include "probes/linux/volumes/space_reader.hpp"

#include <sys/statfs.h>

#include <condition_variable>
#include <mutex>
#include <set>
#include <utility>

#include "os/background_thread.hpp"
#include "os/clock.hpp"

namespace rv {
namespace {

std::optional<VolumeSpace> read_space(const std::string& path) {
  // A file system with no size, such as an unlimited tmpfs, reports no blocks.
  struct statfs space{};
  if (statfs(path.c_str(), &space) != 0 || space.f_blocks == 0) return std::nullopt;
  const auto block = static_cast<double>(space.f_frsize > 0 ? space.f_frsize : space.f_bsize);
  const VolumeSpace found{
      static_cast<double>(space.f_bavail) * block, static_cast<double>(space.f_blocks) * block,
      space.f_files > 0 && space.f_ffree < 1ULL << 60 ? std::optional<double>(space.f_ffree)
                                                      : std::nullopt};
  // Object stores make up sizes that no figure can hold.
  return std::max(found.total_bytes, found.free_bytes) < 0x1p62 ? std::optional(found)
                                                                : std::nullopt;
}

}  // namespace

struct SpaceReader::State {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::string, std::string> questions;
  std::set<std::string> unanswered;  // Those that a thread is asking now.
  Answers answers;
  int thread_in_charge = 0;  // The others end when their call returns.
  bool has_thread = false;
  std::optional<Nanos> asking_since;

  void answer_questions(int own_number) {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return thread_in_charge != own_number || !questions.empty(); });
      if (thread_in_charge != own_number) return;
      const auto question = questions.extract(questions.begin());
      unanswered.insert(question.key());
      asking_since = monotonic_now();
      lock.unlock();
      const auto space = read_space(question.mapped());
      lock.lock();
      unanswered.erase(question.key());
      answers[question.key()] = space;
      if (thread_in_charge == own_number) asking_since.reset();
      if (questions.empty()) changed.notify_all();
    }
  }
};

SpaceReader::SpaceReader() : state_(std::make_shared<State>()) {}

SpaceReader::~SpaceReader() {
  const std::scoped_lock lock(state_->mutex);
  ++state_->thread_in_charge;
  state_->changed.notify_all();
}

void SpaceReader::ask(const std::map<std::string, std::string>& paths) {
  constexpr Nanos kStuck = 500 * kMillisecond;
  State& state = *state_;
  std::unique_lock lock(state.mutex);
  for (const auto& [name, path] : paths) {
    if (!state.unanswered.contains(name)) state.questions[name] = path;
  }
  if (state.asking_since && monotonic_now() - *state.asking_since > kStuck) {
    state.has_thread = false;
    state.asking_since.reset();
    ++state.thread_in_charge;
  }
  if (!state.has_thread && !state.questions.empty()) {
    state.has_thread = run_in_background(
        [shared = state_, number = state.thread_in_charge] { shared->answer_questions(number); });
    // The job may have used up the threads that it shares with the recorder.
    if (!state.has_thread) state.questions.clear();
  }
  lock.unlock();
  state.changed.notify_all();
}

SpaceReader::Answers SpaceReader::collect(Nanos patience) {
  State& state = *state_;
  std::unique_lock lock(state.mutex);
  if (patience > 0) {
    state.changed.wait_for(lock, std::chrono::nanoseconds(patience),
                           [&] { return state.questions.empty() && !state.asking_since; });
  }
  return std::exchange(state.answers, {});
}

}  // namespace rv
