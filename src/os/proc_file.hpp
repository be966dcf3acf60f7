#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "os/file.hpp"

namespace rv {

// Whether a new descriptor may stay open. Half of the descriptor limit is kept for the recorder's
// other work.
bool may_keep_open(const Fd& file);

// A file that is read again and again. It stays open while descriptors are plentiful, which halves
// the cost of a read and ties it to one process even if the pid is reused.
class ProcFile {
 public:
  explicit ProcFile(std::string path) : path_(std::move(path)) {}

  // Empty on failure, with the cause in errno. Valid until any ProcFile is read on this thread.
  std::optional<std::string_view> read();
  // The same, for a file that may not be needed again soon, and so is not kept open.
  std::optional<std::string_view> read_and_close();

 private:
  std::string path_;
  Fd file_;
};

}  // namespace rv
