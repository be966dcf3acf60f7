"""How the time to read a run, or to record into it, grows with ten times the ranks or attempts."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support.monitors import RUNVITALS
from support.reading import LATE_RANK, made_run, read
from support.results import (
    conclude,
    in_turns,
    meets_target,
    print_heading,
    print_table,
    ratios,
    spread,
)

RANKS = (1024, 10_240)
RANK_SECONDS = 360
ATTEMPTS = (200, 2000)


def judge(claim: str, seconds: dict[int, list[float]], aim: float) -> bool:
    print_table(["Size", "Seconds"], [[f"{size:,}", spread(own)] for size, own in seconds.items()])
    few, many = seconds
    claim = f"{claim}: {many:,} over {few:,}"
    return meets_target(claim, ratios(seconds[many], seconds[few]), at_most=12, aim=aim)


def compare_ranks() -> bool:
    print_heading("Ten times the ranks, for six minutes")
    seconds: dict[int, list[float]] = {ranks: [] for ranks in RANKS}
    with made_run(RANK_SECONDS, RANKS[0]) as narrow, made_run(RANK_SECONDS, RANKS[1]) as wide:
        for ranks in in_turns(RANKS, 3):
            summary = read("summary", narrow if ranks == RANKS[0] else wide, "--json")
            if summary.ranks_blamed("straggler") != [LATE_RANK]:
                raise AssertionError(f"the straggler among {ranks:,} ranks was not named")
            seconds[ranks].append(summary.seconds)
    return judge("`summary`, by ranks", seconds, aim=10)


def seconds_to_record(run: Path) -> float:
    """That includes the summary which `record` prints."""
    began = time.monotonic()
    subprocess.run([RUNVITALS, "record", "-o", run, "true"], stderr=subprocess.DEVNULL, check=True)
    return time.monotonic() - began


def compare_attempts() -> bool:
    print_heading("Ten times the attempts")
    recording: dict[int, list[float]] = {attempts: [] for attempts in ATTEMPTS}
    reading: dict[int, list[float]] = {attempts: [] for attempts in ATTEMPTS}
    with tempfile.TemporaryDirectory() as folder:
        for attempts in ATTEMPTS:
            run = Path(folder, str(attempts))
            seconds_to_record(run)
            (first,) = run.glob("*.vitals")
            for number in range(2, attempts + 1):
                shutil.copy(first, run / first.name.replace("attempt-1.", f"attempt-{number}."))
        for attempts in in_turns(ATTEMPTS, 5):
            run = Path(folder, str(attempts))
            recording[attempts].append(seconds_to_record(run))
            reading[attempts].append(read("summary", run, "--json").seconds)
    verdicts = [
        judge("`record`, by attempts", recording, aim=1),
        judge("`summary`, by attempts", reading, aim=1),
    ]
    return all(verdicts)


if __name__ == "__main__":
    outcomes = [compare_attempts(), compare_ranks()]
    conclude(all(outcomes))
