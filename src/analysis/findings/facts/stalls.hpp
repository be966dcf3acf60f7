#pragma once

#include "analysis/findings/facts/recording_facts.hpp"

// What a stall shows of one recording's processes.
namespace rv::findings {

enum class ThreadCondition { Asleep, UsingCpu, AwaitingStorage, Stopped };

// The process must have had a stack during the stall.
ThreadCondition condition_during(const Stall& stall, const ProcessFacts& process);

// If the trainer waits for data, returns a worker of its that is stuck at work. Otherwise null.
const ProcessFacts* awaited_worker(const RecordingFacts& run, const Stall& stall,
                                   const ProcessFacts& trainer);

// Returns whether the worker was in the middle of a task during the stall.
bool is_stuck_at_work(const RecordingFacts& run, const Stall& stall, const ProcessFacts& worker);

bool lasted_to_end(const RecordingFacts& run, const Stall& stall);

}  // namespace rv::findings
