#pragma once

#include <string>

#include "outputs/fleet/snapshot.hpp"

namespace rv::fleet {

// A file for node_exporter's textfile collector, which is there for as long as this is. A failure
// is reported once.
class TextFile {
 public:
  // In a directory, the file is named after the run and the host.
  explicit TextFile(std::string path) : wanted_(std::move(path)) {}
  TextFile(const TextFile&) = delete;
  TextFile& operator=(const TextFile&) = delete;
  ~TextFile();

  void publish(const Snapshot& snapshot);

 private:
  void complain(const std::string& path, const std::string& cause);

  std::string wanted_;
  std::string path_;  // Empty until it is known to be ours to replace.
  bool has_warned_ = false;
};

}  // namespace rv::fleet
