"""How long an hour of 1,024 ranks on 128 nodes takes to read, and in how much memory."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from support.results import conclude, figure, meets_target, print_heading, print_table

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = os.environ.get("RUNVITALS", ROOT / "build/dev/bin/runvitals")
SECONDS, NODES, RANKS_ON_NODE, LATE_RANK = 3600, 128, 8, 517
VIEWS = {"summary": ["--json"], "report": ["-o", "-"], "top": [], "stacks": []}


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    mebibytes: float
    output: bytes


def measure(*arguments: str | Path) -> Cost:
    began = time.monotonic()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([PROGRAM, *arguments], stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            sys.exit(f"runvitals {arguments[0]} ended with {process.returncode}")
        output.seek(0)
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Cost(time.monotonic() - began, cpu_seconds, usage.ru_maxrss / 1024, output.read())


def stragglers(summary: Cost) -> list[int]:
    findings = json.loads(summary.output)["findings"]
    return [one["evidence"]["rank"] for one in findings if one["id"] == "straggler"]


def measure_shape(each: str) -> bool:
    """`each` is what has a recorder. Returns whether the summary met its targets."""
    with tempfile.TemporaryDirectory() as folder:
        shape = map(str, (SECONDS, NODES, RANKS_ON_NODE, each, LATE_RANK))
        subprocess.run([ROOT / "build/dev/bin/made_ranks", folder, *shape], check=True)
        size = sum(file.stat().st_size for file in Path(folder).iterdir())
        costs = {view: measure(view, folder, *options) for view, options in VIEWS.items()}

    print_heading(f"A recorder for each {each}: {figure(size / 1e9)} GB")
    print_table(
        ["Command", "Seconds", "CPU seconds", "Peak RSS, MiB", "Output, kB"],
        [
            [view, *map(figure, (c.seconds, c.cpu_seconds, c.mebibytes, len(c.output) / 1e3))]
            for view, c in costs.items()
        ],
    )
    summary = costs["summary"]
    shape_name = f"a recorder a {each}"
    is_named = stragglers(summary) == [LATE_RANK]
    print(
        f"{'Met' if is_named else 'MISSED'}: the summary names rank {LATE_RANK} as the straggler."
    )
    is_quick = meets_target(f"seconds to summarise, {shape_name}", [summary.seconds], at_most=60)
    is_small = meets_target(f"MiB to summarise, {shape_name}", [summary.mebibytes], at_most=1024)
    return is_named and is_quick and is_small


def main() -> bool:
    subprocess.run([ROOT / "scripts/build", "made_ranks"], check=True, stdout=sys.stderr)
    verdicts = [measure_shape(each) for each in ("node", "rank")]
    return all(verdicts)


if __name__ == "__main__":
    conclude(main())
