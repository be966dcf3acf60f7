#include "store/run_directory.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "os/file.hpp"

namespace rv {
namespace {

struct SegmentName {
  RecordingPath recording;
  int number = 0;

  auto order() const { return std::tie(recording.attempt, recording.writer, number); }
};

std::optional<SegmentName> parse_name(const std::string& directory, std::string_view name) {
  constexpr std::string_view kPrefix = "attempt-";
  constexpr int kLargestNumber = 1'000'000'000;
  const auto parts = split(name, '.');
  if (parts.size() != 4 || !parts[0].starts_with(kPrefix) || parts[3] != "vitals") return {};
  const auto attempt = parse_integer<int>(parts[0].substr(kPrefix.size()));
  const auto number = parse_integer<int>(parts[2]);
  if (!attempt || *attempt < 1 || *attempt > kLargestNumber || !number || *number < 0 ||
      *number > kLargestNumber)
    return {};
  return SegmentName{{directory, *attempt, std::string(parts[1])}, *number};
}

std::vector<SegmentName> list_segments(const std::string& directory, std::string_view prefix = "") {
  std::vector<SegmentName> segments;
  for (const std::string& name : list_directory(directory).value_or(std::vector<std::string>())) {
    if (!name.starts_with(prefix)) continue;
    if (auto segment = parse_name(directory, name)) segments.push_back(std::move(*segment));
  }
  std::ranges::sort(segments, {}, &SegmentName::order);
  return segments;
}

}  // namespace

std::string RecordingPath::segment(int number) const {
  return format("{}/attempt-{}.{}.{:04}.vitals", directory, attempt, writer, number);
}

std::vector<int> RecordingPath::segments() const {
  const auto exists = [&](int number) { return access(segment(number).c_str(), F_OK) == 0; };
  if (!listed.empty() && exists(listed.back())) {
    std::vector<int> numbers = listed;
    while (exists(numbers.back() + 1)) numbers.push_back(numbers.back() + 1);
    return numbers;
  }
  std::vector<int> numbers;
  for (const SegmentName& name :
       list_segments(directory, format("attempt-{}.{}.", attempt, writer))) {
    numbers.push_back(name.number);
  }
  return numbers;
}

RecordingPath::Extent RecordingPath::extent() const {
  Extent extent;
  const auto add = [&](int number) {
    struct stat status{};
    if (stat(segment(number).c_str(), &status) != 0) return false;
    extent.bytes += status.st_size;
    extent.written_wall = status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec;
    return true;
  };
  // Files are tried in order, because listing a directory of a thousand tasks is slow, and files
  // are seldom missing.
  int count = 0;
  while (add(count)) ++count;
  if (count == 0) std::ranges::for_each(segments(), add);
  return extent;
}

std::vector<RecordingPath> list_recordings(const std::string& directory) {
  std::vector<RecordingPath> recordings;
  for (const SegmentName& name : list_segments(directory)) {
    if (recordings.empty() || recordings.back() != name.recording) {
      recordings.push_back(name.recording);
    }
    recordings.back().listed.push_back(name.number);
  }
  return recordings;
}

std::vector<std::string> list_recording_files(const std::string& directory) {
  std::vector<std::string> names = list_directory(directory).value_or(std::vector<std::string>());
  std::erase_if(names, [&](const std::string& name) { return !parse_name(directory, name); });
  std::ranges::sort(names);
  return names;
}

Nanos disk_time(const std::string& directory) {
  struct stat status{};
  const bool is_touched = utimensat(AT_FDCWD, directory.c_str(), nullptr, 0) == 0 &&
                          stat(directory.c_str(), &status) == 0;
  return is_touched ? status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec : wall_now();
}

std::string runs_directory() {
  const char* moved = std::getenv("RUNVITALS_DIR");
  return moved != nullptr && *moved != '\0' ? moved : "runvitals-runs";
}

bool recording_is_disabled() {
  return is_switched_on("RUNVITALS_DISABLE");
}

bool is_switched_on(const char* name) {
  const char* variable = std::getenv(name);
  const std::string value = to_lower(trim(variable == nullptr ? "" : variable));
  return !value.empty() && value != "0" && value != "false" && value != "no" && value != "off";
}

std::string safe_file_name(std::string_view text, std::string_view also) {
  constexpr std::size_t kLongest = 64;
  std::string name(text.substr(0, kLongest));
  for (char& c : name) {
    const bool is_safe = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
                         (c >= '0' && c <= '9') || c == '_' || also.find(c) != also.npos;
    if (!is_safe) c = '-';
  }
  return name;
}

}  // namespace rv
