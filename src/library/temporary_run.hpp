#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "model/error.hpp"
#include "model/format.hpp"
#include "os/file.hpp"

namespace rv::library {

// A private directory for a run that is not kept. If this process dies, its watcher removes it.
class TemporaryRun {
 public:
  // Throws Error.
  TemporaryRun() {
    const char* moved = std::getenv("TMPDIR");
    const std::string parent = moved != nullptr && *moved == '/' ? moved : "/tmp";
    directory_ = parent + "/runvitals-XXXXXX";
    if (mkdtemp(directory_.data()) == nullptr)
      throw Error(format("cannot make a folder in {} ({}); set TMPDIR", parent, error_text(errno)));
  }
  TemporaryRun(const TemporaryRun&) = delete;
  ~TemporaryRun() {
    std::error_code ignored;
    std::filesystem::remove_all(directory_, ignored);
  }

  const std::string& directory() const { return directory_; }

 private:
  std::string directory_;
};

}  // namespace rv::library
