#include "os/proc_file.hpp"

#include <sys/resource.h>

namespace rv {
namespace {

std::optional<std::string_view> read_into_shared_buffer(const Fd& file) {
  thread_local std::string buffer;
  return file ? read_all(file, buffer) : std::nullopt;
}

}  // namespace

bool may_keep_open(const Fd& file) {
  // The kernel assigns the lowest free number, so the number shows how many are in use.
  rlimit limit{};
  return file && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(file.get()) < limit.rlim_cur / 2;
}

std::optional<std::string_view> ProcFile::read() {
  if (file_) return read_into_shared_buffer(file_);
  Fd file = open_to_read(path_);
  const auto text = read_into_shared_buffer(file);
  if (text && may_keep_open(file)) file_ = std::move(file);
  return text;
}

std::optional<std::string_view> ProcFile::read_and_close() {
  const Fd file = file_ ? std::move(file_) : open_to_read(path_);
  return read_into_shared_buffer(file);
}

}  // namespace rv
