#pragma once

#include <string>
#include <string_view>

#include "os/file.hpp"

namespace rv {

// Where an export goes. A file that was there is replaced only once the new one is complete.
// Every call throws Error on failure.
class OutputFile {
 public:
  // An empty path, or "-", is standard output.
  explicit OutputFile(std::string path);
  // This one only collects the bytes, for take_bytes().
  static OutputFile in_memory() { return {}; }
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  bool is_terminal() const;
  void write(std::string_view bytes);
  void finish();
  std::string take_bytes() { return std::move(buffer_); }

 private:
  OutputFile() = default;
  void flush();
  [[noreturn]] void fail() const;

  std::string path_;
  std::string temporary_;
  Fd file_;
  std::string buffer_;
};

// Writes to standard output. Throws Error.
void print(std::string_view text);

// Makes the folder that a file is to go in. False on failure, with the cause in errno.
bool make_parent_directory(const std::string& file);

// From now on, a slow read shows its progress on standard error, if that is a terminal.
void show_read_progress();

// Erases the line and stops showing it. Call it before writing anything else to the terminal.
void end_read_progress();

}  // namespace rv
