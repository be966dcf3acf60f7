"""The usual home-made monitor: psutil_loop.py rss|pss RESULT COMMAND...

Runs the command, and adds up its tree's CPU time and memory ten times a second. It keeps nothing
but the peak, and reads no host figures, limits, I/O or descriptors.
"""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import psutil

INTERVAL = 0.1


def sample(root: psutil.Process, kind: str) -> tuple[float, int]:
    cpu_seconds, memory_bytes = 0.0, 0
    for process in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess), process.oneshot():
            cpu_seconds += sum(process.cpu_times()[:2])
            memory = process.memory_full_info() if kind == "pss" else process.memory_info()
            memory_bytes += getattr(memory, kind)
    return cpu_seconds, memory_bytes


def main() -> None:
    kind, result, *command = sys.argv[1:]
    job = subprocess.Popen(command)
    root = psutil.Process(job.pid)
    times, peak_bytes = [], 0
    due = time.monotonic()
    while job.poll() is None:
        times.append(time.monotonic())
        peak_bytes = max(peak_bytes, sample(root, kind)[1])
        due = max(due + INTERVAL, time.monotonic())
        time.sleep(max(0.0, due - time.monotonic()))
    Path(result).write_text(json.dumps({"times": times, "peak_bytes": peak_bytes}))


if __name__ == "__main__":
    main()
