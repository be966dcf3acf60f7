"""The time that `list` takes for 1,000 runs, beside reading their summaries one by one."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support.monitors import ROOT, RUNVITALS, build
from support.results import conclude, meets_target, print_heading, print_table, spread

RUNS = 1000
ROUNDS = 5
RUN_SECONDS = 600


def seconds_of(*command: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def main() -> bool:
    build("made_training")
    print_heading(f"Listing {RUNS:,} runs of {RUN_SECONDS // 60} minutes")
    with tempfile.TemporaryDirectory() as folder:
        runs = [Path(folder, str(number)) for number in range(RUNS)]
        seconds_of(ROOT / "build/dev/bin/made_training", runs[0], str(RUN_SECONDS), "1", "1", "1")
        for run in runs[1:]:
            shutil.copytree(runs[0], run)
        first = seconds_of(RUNVITALS, "list", folder)
        later = [seconds_of(RUNVITALS, "list", folder) for _ in range(ROUNDS)]
        each = sum(seconds_of(RUNVITALS, "summary", "--json", run) for run in runs)
    print_table(
        ["Command", "Seconds"],
        [
            ["`list`", spread(later)],
            ["`list`, the first time on runs with no cached listing", spread([first])],
            ["`summary --json` of each", spread([each])],
        ],
    )
    return meets_target("`list` of 1,000 runs, seconds", later, at_most=1)


if __name__ == "__main__":
    conclude(main())
