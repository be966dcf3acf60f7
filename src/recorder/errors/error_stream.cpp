#include "recorder/errors/error_stream.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "model/format.hpp"
#include "os/clock.hpp"

namespace rv {

namespace {

// Opens it as a place only, which no reader or writer of a pipe can notice.
Fd open_place(const std::string& path, struct stat& status) {
  Fd place(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (place && fstat(place.get(), &status) != 0) place.close();
  return place;
}

std::string path_of(const Fd& place) {
  return format("/proc/self/fd/{}", place.get());
}

}  // namespace

ErrorStream::~ErrorStream() {
  if (watch_ >= 0) inotify_rm_watch(inotify_, watch_);
}

Fd ErrorStream::find_file() const {
  for (const std::string& path : paths_) {
    struct stat status{};
    Fd place = open_place(path, status);
    if (place && id_ == FileId{status.st_dev, status.st_ino}) return place;
  }
  return {};
}

std::size_t ErrorStream::measure(Nanos now) {
  constexpr Nanos kHistory = 10 * kSecond;
  struct stat status{};
  if (const Fd place = find_file(); !place || fstat(place.get(), &status) != 0) return size();
  while (sizes_.size() > 1 && sizes_[1].first < now - kHistory) sizes_.pop_front();
  if (!sizes_.empty() && std::cmp_equal(size(), status.st_size)) return size();
  // A watched file is measured soon after each write, whatever its server's clock says.
  const Nanos age = wall_now() - (status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec);
  sizes_.emplace_back(now - std::clamp<Nanos>(age, 0, watch_ >= 0 ? kSecond : kHistory),
                      status.st_size);
  return size();
}

Nanos ErrorStream::time_of(std::size_t size) const {
  const auto found =
      std::ranges::find_if(sizes_, [&](const auto& one) { return one.second >= size; });
  return found == sizes_.end() ? 0 : found->first;
}

const std::vector<PrintedError>& ErrorStream::last_errors() {
  constexpr std::size_t kTail = 64 << 10;
  const std::size_t size = this->size();
  if (size == parsed_size_) return errors_;
  const Fd file = open_to_read(path_of(find_file()));
  const auto read_from = [&](std::size_t start) {
    std::string text(size - start, '\0');
    const ssize_t count = pread(file.get(), text.data(), text.size(), static_cast<off_t>(start));
    text.resize(std::max<ssize_t>(count, 0));
    return text;
  };
  const std::size_t start = size - std::min(size, kTail);
  // Most output holds no error, and is far quicker to search than to parse.
  const std::size_t known = std::exchange(parsed_size_, size);
  const std::string added = read_from(known > size ? start : std::max(start, known));
  const auto is_added = [&](const char* sign) { return added.find(sign) != std::string::npos; };
  if (std::ranges::none_of(
          std::array{"  File ", "Error", "Exception", "what():", "terminate called"}, is_added))
    return errors_;
  errors_ = parse_errors(read_from(start));
  for (PrintedError& one : errors_) one.end += start;
  return errors_;
}

std::shared_ptr<ErrorStream> ErrorStreams::find(int pid, int fd) {
  const std::string link = format("/proc/{}/fd/{}", pid, fd);
  // Every program on the host writes to /dev/null.
  struct stat status{};
  const auto is_null = [&] { return S_ISCHR(status.st_mode) && major(status.st_rdev) == 1; };
  // Nearly always it is a known stream, which one call shows.
  if (stat(link.c_str(), &status) != 0 || is_null()) return nullptr;
  if (const auto known = streams_.find({status.st_dev, status.st_ino}); known != streams_.end()) {
    if (auto stream = known->second.lock()) return stream;
  }
  const Fd place = open_place(link, status);
  if (!place || is_null()) return nullptr;
  const FileId id{status.st_dev, status.st_ino};
  std::erase_if(streams_, [](const auto& one) { return one.second.expired(); });
  if (auto stream = streams_[id].lock()) return stream;
  std::vector<std::string> paths;
  if (S_ISREG(status.st_mode)) paths = {link, read_link(link).value_or("")};
  if (fd == 2 && !inotify_) inotify_ = Fd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  const int watch =
      fd == 2 ? inotify_add_watch(inotify_.get(), path_of(place).c_str(), IN_MODIFY) : -1;
  auto stream = std::make_shared<ErrorStream>(id, std::move(paths), inotify_.get(), watch);
  streams_[id] = stream;
  return stream;
}

std::vector<std::shared_ptr<ErrorStream>> ErrorStreams::logs_of(int pid) {
  // Logs are opened early, and so get low numbers.
  constexpr int kHighestLog = 15;
  std::vector<std::shared_ptr<ErrorStream>> logs;
  // Since Linux 6.2 the folder's size is the number of open files.
  struct stat folder{};
  const bool is_counted =
      stat(format("/proc/{}/fd", pid).c_str(), &folder) == 0 && folder.st_size > 0;
  off_t left = is_counted ? folder.st_size : kHighestLog + 1;
  for (int fd = 0; fd <= kHighestLog && left > 0; ++fd) {
    const std::string link = format("/proc/{}/fd/{}", pid, fd);
    const std::string path = read_link(link).value_or("");
    if (!path.empty()) --left;
    if (fd == 0) continue;
    const bool is_log = fd == 1 || path.ends_with(".log") || path.ends_with("log.txt");
    struct stat mode{};
    if (!is_log || !path.starts_with('/') || lstat(link.c_str(), &mode) != 0 ||
        (mode.st_mode & S_IWUSR) == 0)
      continue;
    if (auto log = find(pid, fd); log && log->is_file()) logs.push_back(std::move(log));
  }
  return logs;
}

std::vector<int> ErrorStreams::take_written() {
  // An event of a file has no name after it, so all have one size.
  std::array<int, 256 * sizeof(inotify_event) / sizeof(int)> words{};
  const ssize_t bytes = read(inotify_.get(), words.data(), sizeof words);
  std::vector<int> watches;
  for (ssize_t at = 0; at < bytes; at += sizeof(inotify_event))
    watches.push_back(words.at(at / sizeof(int)));
  return watches;
}

}  // namespace rv
