#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

// What launchers say, in the environment and on the command line, of a job's tasks and ranks.
namespace rv {

using Variables = std::map<std::string, std::string>;

// One recorder's place among those that record a job together.
struct Launch {
  std::string id;           // Eight hex digits that all of them share. Empty for one that is alone.
  std::optional<int> task;  // Empty if the launcher hands out numbers only later.
  int tasks = 0;            // The most that there can be; 0 if that is unknown.
  bool starts_together = false;  // The launcher starts every task at one moment.
  bool may_span_hosts = false;
  bool may_share_host = false;

  // The rest is not stored.
  std::string run_name;    // For a run that neither -o nor a scheduler names.
  bool is_unique = false;  // Running the job again gives another id.
  int first_attempt = 1;
  Variables marks;  // By which the processes of the other tasks can be known.

  bool is_shared() const { return !id.empty(); }
  bool operator==(const Launch&) const = default;
};

Launch find_launch(const Variables& environment, const std::vector<std::string>& command);

// Who numbered a process. One launcher may start another, and the innermost, which comes later
// here, numbers the ranks. Stored in recordings.
enum class RankSource : std::uint8_t { Local = 0, Slurm = 1, Mpi = 2, Variable = 3, Torchrun = 4 };

struct Rank {
  int number = 0;
  RankSource source = RankSource::Local;
};

std::optional<Rank> rank_in(const Variables& environment);

}  // namespace rv
