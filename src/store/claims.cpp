#include "store/claims.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "model/format.hpp"
#include "os/file.hpp"

namespace rv {

Claims::Claims(const RecordingPath& own)
    : seat_(Seat::of(own)),
      folder_(format("{}/claims/{}.{}/", own.directory, own.attempt, seat_.launch)) {}

bool Claims::claim(const std::string& work) const {
  if (is_alone()) return true;
  make_directories(folder_);
  const Fd file(open((folder_ + work).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  // On a full disk there can be no election.
  return file || (errno != EEXIST && seat_.task == 0);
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

void Claims::hand_on(const std::string& work, const std::string& note) const {
  replace_file(format("{}{}.{}.left", folder_, work, seat_.host), note);
}

std::optional<std::string> Claims::take_over(const std::string& work) const {
  const std::string left = format("{}{}.{}.left", folder_, work, seat_.host);
  const std::string taken = format("{}{}.{}.taken", folder_, work, seat_.name());
  return std::rename(left.c_str(), taken.c_str()) == 0 ? read_file(taken) : std::nullopt;
}

}  // namespace rv
