#include "os/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <system_error>

namespace rv {

Fd& Fd::operator=(Fd&& other) noexcept {
  if (this != &other) {
    close();
    fd_ = other.release();
  }
  return *this;
}

void Fd::close() {
  if (fd_ < 0) return;
  const int error = errno;
  ::close(release());
  errno = error;
}

Fd open_to_read(const std::string& path) {
  return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

std::optional<std::string_view> read_all(const Fd& file, std::string& buffer,
                                         std::string_view last_wanted) {
  // /proc returns a long file about a page at a time, cut at the end of a line. So a first read of
  // under half a page has reached the end, and small files need no second call.
  constexpr std::size_t kPage = 4096;
  std::size_t length = 0;
  while (true) {
    if (buffer.size() < length + kPage) buffer.resize(2 * length + kPage);
    const ssize_t count = pread(file.get(), buffer.data() + length, buffer.size() - length,
                                static_cast<off_t>(length));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return std::nullopt;
    length += count;
    const std::string_view text(buffer.data(), length);
    if (count == 0 || length < kPage / 2) return text;
    if (!last_wanted.empty() && text.find('\n', text.find(last_wanted)) != std::string_view::npos)
      return text;
  }
}

std::optional<std::string> read_file(const std::string& path) {
  const Fd file = open_to_read(path);
  if (!file) return std::nullopt;
  std::string content;
  char block[4096];
  while (true) {
    const ssize_t count = read(file.get(), block, sizeof block);
    if (count == 0) return content;
    if (count > 0) content.append(block, count);
    if (count < 0 && errno != EINTR) return std::nullopt;
  }
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

bool is_replaceable(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode);
}

bool is_stream(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

bool overwrite_file(const std::string& path, std::string_view content) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666));
  // Only a regular file can be cut.
  return file && write_all(file.get(), content) &&
         (ftruncate(file.get(), std::ssize(content)) == 0 || errno == EINVAL);
}

bool replace_file(const std::string& path, std::string_view content) {
  if (!is_replaceable(path)) return overwrite_file(path, content);
  const std::string draft = path + ".tmp" + std::to_string(getpid());
  Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (!file) return false;
  // NFS reports a failed write when the file is closed.
  if (write_all(file.get(), content) && ::close(file.release()) == 0 &&
      rename(draft.c_str(), path.c_str()) == 0) {
    return true;
  }
  const int error = errno;
  unlink(draft.c_str());
  errno = error;
  return false;
}

bool make_directories(const std::string& path) {
  if (mkdir(path.c_str(), 0777) == 0) return true;
  if (errno == ENOENT) {
    const std::size_t slash = path.find_last_of('/', path.find_last_not_of('/'));
    if (slash == std::string::npos || slash == 0) return false;
    if (!make_directories(path.substr(0, slash))) return false;
    if (mkdir(path.c_str(), 0777) == 0) return true;
  }
  const int error = errno;
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) return true;
  errno = error == EEXIST ? ENOTDIR : error;
  return false;
}

std::optional<std::vector<std::string>> list_directory(const std::string& path) {
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return std::nullopt;
  std::vector<std::string> names;
  while (const dirent* entry = readdir(directory)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(directory);
  return names;
}

std::optional<std::string> read_link(const std::string& path) {
  char target[PATH_MAX];
  const ssize_t length = readlink(path.c_str(), target, sizeof target);
  if (length < 0) return std::nullopt;
  return std::string(target, length);
}

void allow_many_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string error_text(int error) {
  return std::generic_category().message(error);
}

}  // namespace rv
