#include "probes/linux/processes/proc_file.hpp"

#include <sys/resource.h>

namespace rv {

bool may_keep_open(const Fd& file) {
  // The kernel assigns the lowest free number, so the number shows how many are in use.
  rlimit limit{};
  return file && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(file.get()) < limit.rlim_cur / 2;
}

std::optional<std::string_view> ProcFile::read() {
  thread_local std::string buffer;
  if (file_) return read_all(file_, buffer);
  Fd file = open_to_read(path_);
  if (!file) return std::nullopt;
  const auto text = read_all(file, buffer);
  if (text && may_keep_open(file)) file_ = std::move(file);
  return text;
}

}  // namespace rv
