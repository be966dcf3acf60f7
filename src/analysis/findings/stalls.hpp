#pragma once

#include "analysis/findings/case.hpp"

// What a stall shows of one recording's processes.
namespace rv::findings {

// Of the process's main thread, in the case's table. Empty if it had none then.
StackId stack_during(const Case& run, const Stall& stall, const Process& process);

// Such as "asleep". The process must have had a stack.
const char* doing_during(const Stall& stall, const Process& process);

// A trainer that waits for data is stuck because its worker is. Null if that is not so.
const Process* awaited_worker(const Case& run, const Stall& stall, const Process& trainer);

bool lasted_to_end(const Case& run, const Stall& stall);

}  // namespace rv::findings
