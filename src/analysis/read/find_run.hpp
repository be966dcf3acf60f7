#pragma once

#include <string>
#include <vector>

namespace rv {

struct FoundRun {
  std::string directory;
  std::size_t others = 0;  // If a folder of runs was named, how many it has besides this one.
};

// `given` is a run's directory or a file in it, a folder's name in runs_directory(), a folder of
// runs, or a run's name. Of several runs it takes the newest. Throws Error if there is none.
FoundRun find_run(const std::string& given);

// Whether find_run() would find one.
bool names_a_run(const std::string& given);

}  // namespace rv
