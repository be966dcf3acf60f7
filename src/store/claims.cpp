#include "store/claims.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "model/format.hpp"
#include "os/file.hpp"

namespace rv {

Claims::Claims(const RecordingPath& own)
    : writer_name_(WriterName::of(own)),
      folder_(format("{}/claims/{}.{}/", own.directory, own.attempt, writer_name_.launch)) {}

bool Claims::claim(const std::string& work, std::string_view text) const {
  if (is_alone()) return true;
  make_directories(folder_);
  const Fd file(open((folder_ + work).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  // A claim that cannot say who holds it would block the others for ever.
  if (file && !write_all(file.get(), text)) unlink((folder_ + work).c_str());
  // If the file cannot be created, as on a full disk, task 0 does the work.
  return file || (errno != EEXIST && writer_name_.task == 0);
}

bool Claims::claim_anew(const std::string& work, Nanos age) const {
  for (int turn = 1;; ++turn) {
    const std::string name = format("{}.{}", work, turn);
    if (claim(name)) return true;
    struct stat status{};
    if (stat((folder_ + name).c_str(), &status) != 0) return false;
    if (disk_time(folder_) - status.st_mtim.tv_sec * kSecond < age) return false;
  }
}

std::set<std::string> Claims::made() const {
  const auto names = list_directory(folder_).value_or(std::vector<std::string>());
  return {names.begin(), names.end()};
}

void Claims::delete_all() const {
  if (is_alone()) return;
  for (const std::string& work : made()) unlink((folder_ + work).c_str());
  const std::string own = folder_.substr(0, folder_.size() - 1);
  if (rmdir(own.c_str()) == 0) rmdir(own.substr(0, own.rfind('/')).c_str());
}

std::string Claims::text_of(const std::string& work) const {
  return read_file(folder_ + work).value_or("");
}

void Claims::rewrite(const std::string& work, std::string_view text) const {
  if (!is_alone()) replace_file(folder_ + work, text);
}

}  // namespace rv
