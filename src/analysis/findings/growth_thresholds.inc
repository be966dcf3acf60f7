// The rows of thresholds.inc for what grows.

SECTION("`memory-leak`, `descriptor-leak`, `thread-leak` and `mapping-leak`")
THRESHOLD(Time, kShortestLeak, 16 * kSecond, "Growth must last this long")
THRESHOLD(Share, kShortestLeakShare, 0.25, "It must also last for this much of the run")
THRESHOLD(Share, kLongestFinalPause, 0.2, "It may stop for this last part, as for an evaluation")
THRESHOLD(Share, kFinalPauseRise, 0.01,
          "It has stopped once only this much of the later rise is left")
THRESHOLD(Time, kFreeingTime, 2 * kSecond,
          "A fall in this last time is the job's exit, and is left out")
THRESHOLD(Factor, kSlowestGrowth, 0.35,
          "Each sixth of the growth must be this fast, against the whole")
THRESHOLD(Factor, kFastestGrowth, 2.2, "No sixth may be faster than this")
THRESHOLD(Factor, kWarmUpGrowth, 1.25,
          "An early sixth that is faster than this is left out of the rate")
THRESHOLD(Share, kStartUpShare, 0.1,
          "An earlier peak makes it a sawtooth, unless it is in this first part")
THRESHOLD(Time, kCriticalTimeLeft, 600 * kSecond,
          "A leak is critical with less time left to the limit")
THRESHOLD(Time, kWarningTimeLeft, 3 * 86400 * kSecond, "With more time left it is only information")
THRESHOLD(Bytes, kSmallestLeak, 16 << 20, "Memory's lowest readings must grow by this much")
THRESHOLD(Share, kSmallestLeakShare, 0.03, "They must also grow by this share")
THRESHOLD(Time, kProcessStartUp, 2 * kSecond, "A process starts up for this long, besides its imports")
THRESHOLD(Share, kStartUpGrowthShare, 0.5, "Memory is no leak if start-ups explain this much of its growth")
THRESHOLD(Number, kFewestLeakedProcesses, 24, "It still is if this many new processes stay")
THRESHOLD(Share, kTopHolderShare, 0.25, "With `--allocations`, a function is named if it holds this much of the growth")
THRESHOLD(Share, kOtherHolderShare, 0.1, "Two more are named from this share")
THRESHOLD(Number, kFewestLeakedDescriptors, 40, "Descriptors must grow by this many")
THRESHOLD(Number, kFewestLeakedThreads, 20, "Threads must grow by this many")
THRESHOLD(Number, kFewestLeakedMappings, 1000, "Mappings must grow by this many")
THRESHOLD(Number, kMostHeldPerWorker, 6, "So many for each new child are no leak")
THRESHOLD(Share, kNearCountLimit, 0.6, "From this share of their limit, less growth is needed")
THRESHOLD(Time, kShortestLeakNearLimit, 3 * kSecond, "Steady growth for this long is then enough")
THRESHOLD(Share, kClearMakerShare, 0.5, "Their maker is named if it was seen to make more than this share")
THRESHOLD(Number, kMostMappingsForEach, 8, "Leaked threads or descriptors explain this many mappings each")
THRESHOLD(Bytes, kMostMemoryForEach, 32 << 20, "They, or mappings, explain this much memory each")
THRESHOLD(Number, kFewestLeakSteps, 4, "They may also grow in this many even steps, or more")
THRESHOLD(Factor, kLateStep, 1.5, "Growth in steps has stopped after this many times the usual gap")
THRESHOLD(Share, kAtLimit, 0.85, "A failure is put down to a limit from this share of it")
THRESHOLD(Share, kAtAddressSpaceLimit, 0.5, "For the address space, from this share")

SECTION("`disk-full`")
THRESHOLD(Share, kFullVolumeShare, 0.01, "A volume is full with less than this share free")
THRESHOLD(Bytes, kFullVolumeBytes, 16 << 20, "That must also be less than this")
THRESHOLD(Number, kFullVolumeInodes, 2, "It is also full with room for only this many files")
THRESHOLD(Time, kShortestFilling, 3 * kSecond, "It must be seen to fill for this long")
THRESHOLD(Factor, kFillingHorizon, 10, "It must be full within this many times as long, or as many times as it had steps")
THRESHOLD(Share, kJobsShareOfFilling, 0.5, "Others fill it if the job wrote less than this share of the growth")
