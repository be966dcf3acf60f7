"""A process's peaks, sampled every 10 ms, in place of a benchmark's Monitor thread.

Usage: python examples/peaks_of_a_process.py [COMMAND...]
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from typing import Any

import runvitals

MB = 2**20
WORKLOAD = [sys.executable, "-c", "data = b'x' * 2**27; sum(range(3 * 10**7))"]


def peak(parts: list[Any], metric: str, unit: float = 1) -> float | None:
    """The highest reading in any of these parts of a summary, or None if there was none."""
    peaks = [stats["max"] for part in parts if (stats := part["metrics"][metric])]
    return round(max(peaks) / unit, 1) if peaks else None


with subprocess.Popen(sys.argv[1:] or WORKLOAD) as process:
    monitor = runvitals.watch(pid=process.pid, interval="10ms", stack_rate=0, keep=False).start()
monitor.stop()

summary = monitor.summary()
peaks = {
    "cpu_percent": peak([summary], "cpu_cores", (os.cpu_count() or 1) / 100),
    "memory_mb": peak([summary], "rss_bytes", MB),
    "gpu_percent": peak(summary["gpus"], "job_utilization_percent"),
    "gpu_memory_mb": peak(summary["gpus"], "job_memory_bytes", MB),
}
print(json.dumps(peaks))
