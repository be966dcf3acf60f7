#pragma once

#include <fcntl.h>

#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <utility>

#include "os/file.hpp"

namespace rv::test {

// A temporary folder, which can stand in for /proc and /sys.
class ScratchFolder {
 public:
  using Files = std::initializer_list<std::pair<std::string, std::string>>;

  explicit ScratchFolder(Files files = {})
      : path_((std::filesystem::temp_directory_path() / "runvitals-test-XXXXXX").string()) {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
    for (const auto& [name, content] : files) write(name, content);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

  // Rewrites in place, so that a descriptor held open sees the new content, as in /proc.
  void write(const std::string& name, const std::string& content) const {
    const std::filesystem::path file = path_ + "/" + name;
    std::filesystem::create_directories(file.parent_path());
    const Fd fd(creat(file.c_str(), 0644));
    if (!write_all(fd.get(), content)) throw std::runtime_error("cannot write " + name);
  }

 private:
  std::string path_;
};

}  // namespace rv::test
