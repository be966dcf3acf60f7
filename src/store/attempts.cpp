#include "store/attempts.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "model/format.hpp"
#include "model/text.hpp"
#include "store/recording_reader.hpp"

namespace rv {
namespace {

constexpr std::size_t kLaunchIdLength = 8;

// No two recordings of an attempt have the same.
using Place = std::pair<std::string, int>;

Place place_of(const Seat& seat) {
  return {seat.is_self_numbered || seat.launch.empty() ? seat.host : "", seat.task};
}

// The recordings that bear one attempt's number and one launch.
struct Party {
  Attempt attempt;
  std::string launch;
  std::size_t tasks = 0;
  std::set<Place> places;

  bool has_room_for(std::size_t more) const { return tasks == 0 || places.size() + more <= tasks; }
};

// Gathered from several disks, two tries of one task may bear one number. Earliest first.
void order_rivals(std::vector<RecordingPath>& rivals) {
  if (rivals.size() < 2) return;
  std::ranges::sort(rivals, {}, [](const RecordingPath& path) {
    return read_header(path).value_or(RunHeader{}).began_wall;
  });
}

std::vector<Party> list_parties(const std::string& directory) {
  std::map<std::tuple<int, std::string, Place>, std::vector<RecordingPath>> by_place;
  for (RecordingPath& path : list_recordings(directory)) {
    const Seat seat = Seat::of(path);
    std::vector<RecordingPath>& rivals = by_place[{path.attempt, seat.launch, place_of(seat)}];
    rivals.push_back(std::move(path));
  }
  std::map<std::tuple<int, std::string, std::size_t>, Party> by_number;
  for (auto& [key, rivals] : by_place) {
    const auto& [number, launch, place] = key;
    order_rivals(rivals);
    for (std::size_t turn = 0; turn < rivals.size(); ++turn) {
      Party& party = by_number[{number, launch, turn}];
      party.attempt.number = number;
      party.launch = launch;
      party.tasks = std::max<std::size_t>(party.tasks, Seat::of(rivals[turn]).tasks);
      party.places.insert(place);
      party.attempt.recordings.push_back(std::move(rivals[turn]));
    }
  }
  std::vector<Party> parties;
  parties.reserve(by_number.size());
  for (auto& [key, party] : by_number) parties.push_back(std::move(party));
  return parties;
}

// The same command may be run again, and must not fill the seats that an earlier try left empty.
bool is_past(const Party& party, const Launch& launch) {
  constexpr Nanos kLongestSilence = 120 * kSecond;
  if (launch.is_unique) return false;
  const Nanos now = disk_time(party.attempt.recordings.front().directory);
  return std::ranges::all_of(party.attempt.recordings, [&](const RecordingPath& member) {
    if (now - member.extent().written_wall > kLongestSilence) return true;
    const auto ending = read_ending(member);
    return ending && (!launch.task || ending->exit.has_failed());
  });
}

bool can_merge(const Party& earlier, const Party& later) {
  return earlier.tasks > 0 && earlier.has_room_for(later.places.size()) &&
         std::ranges::none_of(later.places,
                              [&](const auto& one) { return earlier.places.contains(one); });
}

}  // namespace

Seat Seat::of(const RecordingPath& path) {
  const std::string_view name = path.writer;
  const std::size_t last = name.rfind('_');
  if (last == name.npos || last <= kLaunchIdLength || name[last - kLaunchIdLength - 1] != '_')
    return {path.writer};
  std::string_view numbers = name.substr(last + 1);
  const bool is_self_numbered = numbers.starts_with('n');
  if (is_self_numbered) numbers.remove_prefix(1);
  const auto task = parse_integer<int>(take_until(numbers, 'o'));
  const auto tasks = numbers.starts_with('f') ? parse_integer<int>(numbers.substr(1)) : -1;
  if (!task || !tasks || *task < 0 || *tasks < 0) return {path.writer};
  return {std::string(name.substr(0, last - kLaunchIdLength - 1)),
          std::string(name.substr(last - kLaunchIdLength, kLaunchIdLength)), *task, *tasks,
          is_self_numbered};
}

std::string Seat::name() const {
  if (launch.empty()) return host;
  return format("{}_{}_{}{}of{}", host, launch, is_self_numbered ? "n" : "", task, tasks);
}

RecordingPath next_recording(const std::string& directory, const std::string& host,
                             const Launch& launch) {
  Seat seat{safe_file_name(host), launch.id, launch.task.value_or(0), launch.tasks, !launch.task};
  const std::vector<Party> parties = list_parties(directory);
  const Party* joined = nullptr;
  for (const Party& party : parties) {
    if (!launch.is_shared() || party.launch != launch.id) continue;
    if (launch.task && party.places.contains(place_of(seat))) {
      joined = nullptr;
    } else if (joined == nullptr && party.has_room_for(1) && !is_past(party, launch)) {
      joined = &party;
    }
  }
  if (joined == nullptr) {
    const int next = parties.empty() ? 1 : parties.back().attempt.number + 1;
    return {directory, std::max(next, launch.first_attempt), seat.name()};
  }
  while (joined->places.contains(place_of(seat))) ++seat.task;
  return {directory, joined->attempt.number, seat.name()};
}

std::vector<Attempt> list_attempts(const std::string& directory) {
  std::vector<Party> merged;
  for (Party& party : list_parties(directory)) {
    const auto earlier = std::find_if(merged.rbegin(), merged.rend(),
                                      [&](const Party& one) { return one.launch == party.launch; });
    if (earlier == merged.rend() || !can_merge(*earlier, party)) {
      merged.push_back(std::move(party));
      continue;
    }
    earlier->places.merge(party.places);
    earlier->attempt.number = party.attempt.number;
    std::ranges::move(party.attempt.recordings, std::back_inserter(earlier->attempt.recordings));
  }

  std::map<int, int> bearers;
  for (const Party& party : merged) ++bearers[party.attempt.number];
  std::multimap<std::pair<int, Nanos>, Attempt> ordered;
  for (Party& party : merged) {
    Attempt& attempt = party.attempt;
    const auto header =
        bearers[attempt.number] > 1 ? read_header(attempt.recordings.front()) : std::nullopt;
    ordered.emplace(std::pair{attempt.number, header ? header->began_wall : 0}, std::move(attempt));
  }
  std::vector<Attempt> attempts;
  for (auto& [order, attempt] : ordered) {
    if (!attempts.empty()) attempt.number = std::max(attempt.number, attempts.back().number + 1);
    std::ranges::stable_sort(attempt.recordings, {},
                             [](const RecordingPath& path) { return place_of(Seat::of(path)); });
    attempts.push_back(std::move(attempt));
  }
  return attempts;
}

}  // namespace rv
