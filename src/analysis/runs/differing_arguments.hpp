#pragma once

#include <string>
#include <vector>

namespace rv {

// Returns, for each command, the words that are not the same in all of them. An option stays with
// its value, and may be anywhere. Any other word must be in the same place.
std::vector<std::vector<std::string>> differing_arguments(
    const std::vector<std::vector<std::string>>& commands);

}  // namespace rv
