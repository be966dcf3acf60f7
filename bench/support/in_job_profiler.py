"""Usage: in_job_profiler.py CALL_CHAINS SHAPE RATE

Does the same work without pyinstrument and with it, and prints what that added, as JSON.
"""

import json
import resource
import runpy
import sys
import time

from pyinstrument import Profiler

BARE_SECONDS = 0.4


def pauses() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def main() -> None:
    script, shape, rate = sys.argv[1:]
    sys.argv[1:] = ["0"]
    chains = runpy.run_path(script)["define"](shape).__globals__

    def cpu_seconds_of(turns: int) -> float:
        began = time.process_time()
        for _ in range(turns):
            chains["a0"]()
            chains["b0"]()
        return time.process_time() - began

    turns = round(200 * BARE_SECONDS / cpu_seconds_of(200))
    bare = cpu_seconds_of(turns)
    profiler = Profiler(interval=1 / float(rate))
    began, pauses_before = time.monotonic(), pauses()
    profiler.start()
    profiled = cpu_seconds_of(turns)
    records = profiler.stop().frame_records
    stacks = ["".join(";" + frame.split("\0")[0] for frame in stack) for stack, _ in records]
    result = {
        "seconds": time.monotonic() - began,
        "added_cpu_seconds": profiled - bare,
        "pauses": pauses() - pauses_before,
        "stacks": stacks,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
