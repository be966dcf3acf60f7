#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <utility>

#include "model/format.hpp"
#include "os/warn.hpp"
#include "outputs/files/output_file.hpp"
#include "outputs/monitoring/prometheus/exposition.hpp"
#include "outputs/monitoring/snapshot.hpp"
#include "store/run_directory.hpp"

namespace rv::monitoring {

// A file for node_exporter's textfile collector, which the destructor deletes. A failure is
// reported once.
class TextFile {
 public:
  // In a directory, the file is named after the run and the host.
  explicit TextFile(std::string path) : wanted_(std::move(path)) {}
  TextFile(const TextFile&) = delete;
  TextFile& operator=(const TextFile&) = delete;

  ~TextFile() {
    if (!path_.empty()) unlink(path_.c_str());
  }

  void write(const Snapshot& snapshot) {
    if (path_.empty()) {
      std::string path = file_path(wanted_, snapshot);
      if (!may_replace(path))
        return warn_once(path, "it is not a file of metrics; name a directory or a .prom file");
      make_parent_directory(path);
      path_ = std::move(path);
    }
    if (replace_file(path_, exposition(snapshot))) return;
    warn_once(path_, error_text(errno));
    // Old figures would be mistaken for current ones.
    unlink(path_.c_str());
  }

 private:
  static std::string file_path(const std::string& wanted, const Snapshot& snapshot) {
    struct stat status{};
    const bool is_directory = stat(wanted.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
    if (!is_directory && !wanted.ends_with('/')) return wanted;
    return format("{}/runvitals-{}-{}.prom", wanted, safe_file_name(snapshot.run, "."),
                  safe_file_name(snapshot.host));
  }

  // The file is replaced and then deleted, so it must not be a device or a mistyped script.
  static bool may_replace(const std::string& path) {
    constexpr std::string_view kFirstWords = "# HELP runvitals_";
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0) return true;
    if (!S_ISREG(status.st_mode)) return false;
    if (path.ends_with(".prom") || status.st_size == 0) return true;
    std::string start(kFirstWords.size(), '\0');
    return read(open_to_read(path).get(), start.data(), start.size()) > 0 && start == kFirstWords;
  }

  void warn_once(const std::string& path, const std::string& cause) {
    if (!std::exchange(has_warned_, true))
      warn(format("cannot write metrics to {}: {}. The job is not affected.", path, cause));
  }

  std::string wanted_;
  std::string path_;  // Empty until it is known to be safe to replace.
  bool has_warned_ = false;
};

}  // namespace rv::monitoring
