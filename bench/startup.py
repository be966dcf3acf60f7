"""The time that recording adds to a job that does nothing."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support.monitors import CONDA_PEERS, ROOT, RUNVITALS
from support.results import conclude, meets_target, print_heading, print_table, spread

ROUNDS = 30
PAUSE_SECONDS = 0.1  # For the CPU's caches to cool.
ALONE, OURS = "`true` alone", "runvitals record -q"


def milliseconds_of(command: list[str | Path]) -> float:
    time.sleep(PAUSE_SECONDS)
    began = time.perf_counter()
    subprocess.run(command, cwd=ROOT, check=True)
    return 1e3 * (time.perf_counter() - began)


def main() -> bool:
    print_heading("Wrapping `true`")
    # In a new clone, git reads every file for each status until its index has been refreshed.
    subprocess.run(["git", "status"], cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
    times: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for number in range(ROUNDS):
            wrappers: dict[str, list[str | Path]] = {
                ALONE: [],
                OURS: [RUNVITALS, "record", "-q", "-o", Path(folder, str(number))],
                "GNU time": [CONDA_PEERS / "time", "-o", Path(folder, "time")],
            }
            for name, wrapper in wrappers.items():
                command = [*wrapper, shutil.which("true") or "true"]
                times.setdefault(name, []).append(milliseconds_of(command))
    print_table(["Command", "Milliseconds"], [[name, spread(own)] for name, own in times.items()])
    added = [ours - alone for ours, alone in zip(times[OURS], times[ALONE])]
    return meets_target("milliseconds added to `true`", added, at_most=30, aim=5)


if __name__ == "__main__":
    conclude(main())
