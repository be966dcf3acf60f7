#pragma once

#include "outputs/follow/live_aggregates.hpp"

namespace rv {

// Prints the summary once a follower's recording has ended. Of several tasks only one does, for all
// of them, and it also writes the final aggregates.
void summarize_job(const Run& own_run, const FoldedRecording& own, bool prints_summary,
                   LiveAggregates& aggregates);

}  // namespace rv
