#include "store/disk_writer.hpp"

#include <malloc.h>

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "model/format.hpp"

namespace rv {
namespace {

// This holds hours of an ordinary job's recording.
constexpr std::size_t kLargestQueue = std::size_t{2} << 20;
constexpr std::chrono::seconds kRetryDelay{1};

struct Batch {
  std::string frames;
  bool starts_chunk = false;
  bool ends_attempt = false;
  std::unique_ptr<RunHeader> next_attempt;
};

}  // namespace

struct DiskWriter::State {
  DiskOptions options;

  std::mutex mutex;
  std::condition_variable work_changed;
  std::condition_variable progressed;
  std::deque<Batch> queue;
  std::size_t queued_bytes = 0;
  bool opened = false;
  bool retry_now = false;
  bool closing = false;
  unsigned failures = 0;

  std::optional<SegmentFiles> open(const RunHeader& header) const;
  bool write(SegmentFiles& files, Batch& batch) const;
  void run(std::optional<SegmentFiles> files);
};

std::optional<SegmentFiles> DiskWriter::State::open(const RunHeader& header) const {
  std::string failure;
  for (const RunLocation& location : options.locations) {
    auto files = SegmentFiles::create(location, header, options.max_size);
    if (files) {
      if (!failure.empty()) {
        options.warn(format("{}; recording in {} instead.", failure, files->path().directory));
      }
      options.created(&files->path());
      return files;
    }
    failure += format("{} {} ({})", failure.empty() ? "cannot write to" : " or to",
                      location.directory, error_text(errno));
  }
  options.warn(failure + "; nothing is recorded. Name a writable folder with -o.");
  options.created(nullptr);
  return std::nullopt;
}

bool DiskWriter::State::write(SegmentFiles& files, Batch& batch) const {
  if (batch.ends_attempt) files.restore_if_deleted();
  // If a new file cannot be created, writing continues in the old one.
  if (const auto header = std::move(batch.next_attempt)) {
    if (auto next = SegmentFiles::create({files.path().directory}, *header, options.max_size)) {
      files = std::move(*next);
      options.created(&files.path());
    }
  }
  if (std::exchange(batch.starts_chunk, false)) {
    files.roll_over_if_due();
    malloc_trim(0);  // Ending and indexing the last chunk took memory that is now free.
  }
  if (files.append(std::exchange(batch.frames, {}))) {
    files.publish();
    return true;
  }
  if (failures == 0) {
    options.warn(
        format("cannot write to {} ({}). The job goes on; samples wait in memory until "
               "writing works again.",
               files.path().directory, error_text(errno)));
  }
  return false;
}

void DiskWriter::State::run(std::optional<SegmentFiles> files) {
  std::unique_lock lock(mutex);
  opened = true;
  while (true) {
    progressed.notify_all();
    work_changed.wait(lock, [&] { return closing || !queue.empty(); });
    if (closing) return;
    // A deque's elements stay in place while others are added behind them.
    Batch& batch = queue.front();
    const std::size_t size = batch.frames.size();
    lock.unlock();
    const bool written = !files || write(*files, batch);
    lock.lock();
    queued_bytes -= size;
    if (written) {
      queue.pop_front();
    } else {
      ++failures;
      progressed.notify_all();
      work_changed.wait_for(lock, kRetryDelay, [&] { return closing || retry_now; });
      retry_now = false;
    }
  }
}

DiskWriter::DiskWriter(DiskOptions options, RunHeader header) : state_(std::make_shared<State>()) {
  state_->options = std::move(options);
  std::thread([state = state_, header = std::move(header)] {
    state->run(state->open(header));
  }).detach();
}

DiskWriter::~DiskWriter() {
  const std::scoped_lock lock(state_->mutex);
  state_->closing = true;
  state_->work_changed.notify_one();
}

bool DiskWriter::offer(std::string frames, bool starts_chunk) {
  {
    const std::scoped_lock lock(state_->mutex);
    if (state_->queued_bytes >= kLargestQueue) return false;
    state_->queued_bytes += frames.size();
    state_->queue.push_back({std::move(frames), starts_chunk});
  }
  state_->work_changed.notify_one();
  return true;
}

void DiskWriter::end_attempt() {
  const std::scoped_lock lock(state_->mutex);
  state_->queue.push_back({.ends_attempt = true});
}

void DiskWriter::begin_attempt(RunHeader header) {
  const std::scoped_lock lock(state_->mutex);
  state_->queue.push_back({.next_attempt = std::make_unique<RunHeader>(std::move(header))});
}

bool DiskWriter::drain(Nanos timeout) {
  std::unique_lock lock(state_->mutex);
  const unsigned failures_before = state_->failures;
  const auto is_drained = [&] { return state_->opened && state_->queue.empty(); };
  state_->retry_now = true;
  state_->work_changed.notify_one();
  state_->progressed.wait_for(lock, std::chrono::nanoseconds(timeout),
                              [&] { return is_drained() || state_->failures != failures_before; });
  return is_drained();
}

}  // namespace rv
