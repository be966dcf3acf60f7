"""How long an hour of 1,024 ranks on 128 nodes takes to read, beside only reading its bytes."""

from __future__ import annotations

import subprocess
import tempfile
import time
from pathlib import Path

from support.monitors import ROOT, build, bytes_in
from support.reading import LATE_RANK, Reading, made_run, read
from support.results import (
    conclude,
    figure,
    in_turns,
    meets_target,
    print_heading,
    print_table,
    spread,
)

SECONDS, RANKS, ROUNDS = 3600, 1024, 3
HUNG_SECONDS = 390
DELAY_MICROSECONDS = 1000
# Off a terminal, `top` prints its first screen and ends.
VIEWS = {"summary": ["--json"], "top": [], "stacks": [], "report": ["-o", "-"]}
MUST_AND_AIM = {"summary": (6, 2), "top": (3, 1), "stacks": (3, 1), "report": (15, 5)}


def time_views(run: Path) -> dict[str, list[Reading]]:
    began = time.monotonic()
    subprocess.run(["cat", *run.glob("*.vitals")], stdout=subprocess.DEVNULL, check=True)
    cat_seconds = time.monotonic() - began
    readings: dict[str, list[Reading]] = {view: [] for view in VIEWS}
    for view in in_turns(list(VIEWS), ROUNDS):
        readings[view].append(read(view, run, *VIEWS[view]))
    rows = [
        [
            f"`{view}`",
            spread([one.seconds for one in own]),
            spread([one.cpu_seconds for one in own]),
            spread([one.mebibytes for one in own]),
        ]
        for view, own in readings.items()
    ]
    rows.append([f"`cat` of all {figure(bytes_in(run) / 1e9)} GB", figure(cat_seconds), "", ""])
    print_table(["Command", "Seconds", "CPU seconds", "Peak RSS, MiB"], rows)
    return readings


def count_calls(run: Path) -> float:
    """Returns the percentage of the run's bytes that `summary` reads."""
    rows, percents = [], {}
    for view in ("summary", "top", "stacks"):
        with tempfile.NamedTemporaryFile() as counts:
            slow_disk = {
                "LD_PRELOAD": str(ROOT / "build/dev/libslow_disk.so"),
                "SLOW_DISK_COUNTS": counts.name,
                "SLOW_DISK_MICROSECONDS": str(DELAY_MICROSECONDS),
            }
            seconds = read(view, run, environment=slow_disk).seconds
            *calls, size = map(int, counts.read().split())
        percents[view] = 100 * size / bytes_in(run)
        rows.append(
            [f"`{view}`", *(f"{one:,}" for one in calls), *map(figure, (percents[view], seconds))]
        )
    delayed = f"Seconds with {DELAY_MICROSECONDS / 1000:g} ms added to each"
    print_table(
        ["Command", "Opens", "Reads", "Lookups", "Listings", "Bytes read, %", delayed], rows
    )
    return percents["summary"]


def names_the_rank(summary: Reading, finding: str, shape: str) -> bool:
    blamed = summary.ranks_blamed(finding)
    claim = f"`{finding}` names rank {LATE_RANK} alone, {shape}"
    return meets_target(claim, [float(blamed == [LATE_RANK])], at_least=1)


def is_in_time(readings: dict[str, list[Reading]], view: str, shape: str) -> bool:
    must, aim = MUST_AND_AIM[view]
    seconds = [one.seconds for one in readings[view]]
    return meets_target(f"seconds for `{view}`, {shape}", seconds, at_most=must, aim=aim)


def main() -> bool:
    build("slow_disk")
    shape = "a recorder for each rank"
    print_heading(f"{RANKS:,} ranks for an hour, {shape}")
    with made_run(SECONDS, RANKS) as run:
        readings = time_views(run)
        percent = count_calls(run)
        # A window that cuts a file's total leaves each minute's rollup to be read.
        print(f"`summary --since 10m`: {figure(read('summary', run, '--since=10m').seconds)} s\n")
    summary = readings["summary"][0]
    verdicts = [
        names_the_rank(summary, "straggler", shape),
        *(is_in_time(readings, view, shape) for view in VIEWS),
        meets_target(
            "% of the bytes that `summary` reads", [percent], at_least=1e-3, at_most=5, aim=1
        ),
        meets_target("MiB for `summary`", [summary.mebibytes], at_most=1024),
    ]
    for shape, each, hung_seconds, finding in (
        ("hung and not ended", "rank", HUNG_SECONDS, "hang"),
        ("a recorder for each node", "node", 0, "straggler"),
    ):
        print_heading(f"The same, {shape}")
        with made_run(SECONDS, RANKS, each, hung_seconds) as run:
            readings = time_views(run)
        verdicts.append(names_the_rank(readings["summary"][0], finding, shape))
        verdicts.extend(is_in_time(readings, view, shape) for view in VIEWS)
    return all(verdicts)


if __name__ == "__main__":
    conclude(main())
