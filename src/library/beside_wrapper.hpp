#pragma once

#include <optional>

#include "library/options.hpp"
#include "library/session.hpp"

namespace rv::library {

// `runvitals record` cannot change its options while it runs. So a watch that asks for more starts
// a recorder of its own beside it, with the options that this returns. Empty if the wrapper already
// does all that is asked.
std::optional<WatchOptions> options_beside(const Session& wrapper, WatchOptions asked);

}  // namespace rv::library
