#include "outputs/fleet/text_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "model/format.hpp"
#include "os/warn.hpp"
#include "outputs/fleet/exposition.hpp"
#include "outputs/output_file.hpp"
#include "store/run_directory.hpp"

namespace rv::fleet {
namespace {

std::string file_path(const std::string& wanted, const Snapshot& snapshot) {
  struct stat status{};
  const bool is_directory = stat(wanted.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
  if (!is_directory && !wanted.ends_with('/')) return wanted;
  return format("{}/runvitals-{}-{}.prom", wanted, safe_file_name(snapshot.run, "."),
                safe_file_name(snapshot.host));
}

// The file is replaced and then deleted, so it must not be a device or a mistyped script.
bool may_replace(const std::string& path) {
  constexpr std::string_view kOurs = "# HELP runvitals_";
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return true;
  if (!S_ISREG(status.st_mode)) return false;
  if (path.ends_with(".prom") || status.st_size == 0) return true;
  std::string start(kOurs.size(), '\0');
  return read(open_to_read(path).get(), start.data(), start.size()) > 0 && start == kOurs;
}

}  // namespace

TextFile::~TextFile() {
  if (!path_.empty()) unlink(path_.c_str());
}

void TextFile::publish(const Snapshot& snapshot) {
  if (path_.empty()) {
    std::string path = file_path(wanted_, snapshot);
    if (!may_replace(path))
      return complain(path, "it is not a file of metrics; name a directory or a .prom file");
    make_parent_directory(path);
    path_ = std::move(path);
  }
  if (replace_file(path_, exposition(snapshot))) return;
  complain(path_, error_text(errno));
  // Old figures would pass for current ones.
  unlink(path_.c_str());
}

void TextFile::complain(const std::string& path, const std::string& cause) {
  if (!std::exchange(has_warned_, true))
    warn(format("cannot write metrics to {}: {}. The job is not affected.", path, cause));
}

}  // namespace rv::fleet
