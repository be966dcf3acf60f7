#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rv {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  // Leaves errno as it was.
  void close();

 private:
  int fd_ = -1;
};

// The functions below fail with an empty or false result, and leave the cause in errno. Descriptors
// are closed on exec.

Fd open_to_read(const std::string& path);

// Reads an open file from its start to its end, ignoring the size that it reports, as /proc needs.
// The result points into `buffer`, which is grown as needed and worth reusing. It may stop early
// once it has the whole line that holds `last_wanted`.
std::optional<std::string_view> read_all(const Fd& file, std::string& buffer,
                                         std::string_view last_wanted = {});
std::optional<std::string> read_file(const std::string& path);

bool write_all(int fd, std::string_view bytes);

// False for a link, a pipe or a device, which must be written through.
bool is_replaceable(const std::string& path);
// Whether it leads to a pipe or a device, whose reader would get every version that is written.
bool is_stream(const std::string& path);
// Writes in place, and never waits for a pipe's reader.
bool overwrite_file(const std::string& path, std::string_view content);
// Readers see the old content or the new, never a mixture. What is not replaceable is overwritten.
bool replace_file(const std::string& path, std::string_view content);

bool make_directories(const std::string& path);
std::optional<std::vector<std::string>> list_directory(const std::string& path);
std::optional<std::string> read_link(const std::string& path);

// Raises this process's soft limit on open descriptors, which is usually 1,024.
void allow_many_descriptors();

// Returns the system's message for an errno value.
std::string error_text(int error);

}  // namespace rv
