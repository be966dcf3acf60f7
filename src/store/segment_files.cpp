#include "store/segment_files.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "model/format.hpp"
#include "store/attempts.hpp"
#include "store/encoding/frames.hpp"
#include "store/encoding/messages.hpp"

namespace rv {
namespace {

constexpr int kMostNamesTried = 10'000;

std::optional<std::string> make_run_directory(const RunLocation& location) {
  if (!location.must_be_new) {
    if (!make_directories(location.directory)) return std::nullopt;
    return location.directory;
  }
  if (!make_directories(location.directory.substr(0, location.directory.rfind('/') + 1))) return {};
  for (int copy = 1; copy <= kMostNamesTried; ++copy) {
    std::string name = copy == 1 ? location.directory : format("{}-{}", location.directory, copy);
    if (mkdir(name.c_str(), 0777) == 0) return name;
    if (errno != EEXIST) break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<SegmentFiles> SegmentFiles::create(const RunLocation& location,
                                                 const RunHeader& header, std::int64_t max_size) {
  const auto directory = make_run_directory(location);
  if (!directory) return std::nullopt;

  SegmentFiles files;
  append_frame(files.header_frame_, FrameType::Header, encode(header));
  files.max_size_ = max_size;
  for (int tries = 0; tries < kMostNamesTried; ++tries) {
    RecordingPath next = next_recording(*directory, header.writer.host, header.launch);
    // Never try the same name twice: the listing may be stale on NFS, or may not be permitted.
    if (next.writer == files.path_.writer)
      next.attempt = std::max(next.attempt, files.path_.attempt + 1);
    files.path_ = std::move(next);
    if (files.start_segment(0)) return files;
    if (errno != EEXIST) break;
  }
  return std::nullopt;
}

std::int64_t SegmentFiles::segment_size(std::int64_t max_size) {
  return std::min<std::int64_t>(max_size / 8, 16 << 20);
}

bool SegmentFiles::start_segment(int number) {
  const std::string name = path_.segment(number);
  Fd file(open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666));
  if (!file) return false;
  if (!write_all(file.get(), header_frame_)) {
    const int error = errno;
    unlink(name.c_str());
    errno = error;
    return false;
  }
  file_ = std::move(file);
  index_ = {};
  index_.add(header_frame_, unwritten_);
  unwritten_.clear();
  segments_.push_back({number, static_cast<std::int64_t>(header_frame_.size())});
  return true;
}

bool SegmentFiles::append(std::string_view frames) {
  index_.add(frames, unwritten_);
  while (!unwritten_.empty()) {
    const ssize_t count = write(file_.get(), unwritten_.data(), unwritten_.size());
    if (count < 0) return false;
    unwritten_.erase(0, count);
    segments_.back().size += count;
  }
  return true;
}

bool SegmentFiles::is_deleted() const {
  struct stat status{};
  return fstat(file_.get(), &status) != 0 || status.st_nlink == 0;
}

void SegmentFiles::restore_if_deleted() const {
  if (!is_deleted() || !make_directories(path_.directory)) return;
  const std::string name = path_.segment(segments_.back().number);
  const Fd copy(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  for (off_t offset = 0; copy && sendfile(copy.get(), file_.get(), &offset, 1 << 20) > 0;) {
  }
}

bool SegmentFiles::roll_over_if_due() {
  if (!is_deleted() && segments_.back().size < segment_size(max_size_)) return true;
  index_.finish(unwritten_);
  if (!append({})) return false;
  restore_if_deleted();
  if (!make_directories(path_.directory) || !start_segment(segments_.back().number + 1)) {
    return false;
  }
  keep_to_size();
  return true;
}

void SegmentFiles::publish() const {
  // Closing any copy of a descriptor flushes it on NFS, and costs nothing on a local disk.
  const Fd copy(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
}

void SegmentFiles::keep_to_size() {
  // A file ends only after the chunk that takes it past its size, so the open one may reach twice
  // that size.
  const std::int64_t allowed = max_size_ - 2 * segment_size(max_size_);
  std::int64_t total = 0;
  for (const Segment& segment : segments_) total += segment.size;

  for (std::size_t i = 0; total > allowed && i + 1 < segments_.size(); ++i) {
    total -= segments_[i].size;
    drop_detail(segments_[i]);
    total += segments_[i].size;
  }
  while (total > allowed && segments_.size() > 1) {
    unlink(path_.segment(segments_.front().number).c_str());
    total -= segments_.front().size;
    segments_.pop_front();
  }
}

void SegmentFiles::drop_detail(Segment& segment) const {
  if (!std::exchange(segment.has_detail, false)) return;
  const std::string name = path_.segment(segment.number);
  const std::string draft_name = name + ".tmp";
  Fd draft(open(draft_name.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
  FrameFile original(open_to_read(name));

  IndexWriter index;
  std::string kept;
  std::int64_t size = 0;
  bool copied = static_cast<bool>(draft);
  const auto write_kept = [&] {
    size += std::ssize(kept);
    copied = copied && write_all(draft.get(), std::exchange(kept, {}));
  };
  for (auto frame = original.find(0); frame && copied; frame = original.find(frame->end())) {
    const bool is_dropped = frame->type == FrameType::Detail || is_for_seeking(frame->type);
    const auto payload = is_dropped ? std::nullopt : original.payload(*frame);
    if (!payload) continue;
    std::string bytes;
    append_frame(bytes, frame->type, *payload);
    index.add(bytes, kept);
    write_kept();
  }
  index.finish(kept);
  write_kept();
  if (copied && size > 0 && fsync(draft.get()) == 0 &&
      rename(draft_name.c_str(), name.c_str()) == 0) {
    segment.size = size;
  } else {
    unlink(draft_name.c_str());
  }
}

}  // namespace rv
