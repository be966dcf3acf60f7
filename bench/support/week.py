"""Long recordings, which are made by repeating the second minute of a real one."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.monitors import CONDA_PEERS, ROOT, RUNVITALS, bytes_in
from support.results import meets_target, print_heading, print_table, spread

DAYS = 7
SECONDS = DAYS * 24 * 3600
ROUNDS = 3
REPEAT = ROOT / "build/dev/bin/repeated_run"
DEFAULT_MAX_SIZE = 2 << 30


def summarize(run: Path) -> tuple[float, float]:
    """Returns the seconds and the MiB that it took."""
    command = [CONDA_PEERS / "time", "--format=%e %M", RUNVITALS, "summary", "--json", run]
    done = subprocess.run(list(map(str, command)), capture_output=True, check=True)
    summary = json.loads(done.stdout)
    if summary["duration_seconds"] < SECONDS or summary["recorder"]["notices"]:
        sys.exit(f"The week's recording is not whole: {summary['recorder']['notices']}")
    seconds, kib = map(float, done.stderr.split())
    return seconds, kib / 1024


def most_on_disk(recording: Path, max_size: int) -> float:
    """While a day is written, as a share of the limit."""
    most = 0
    with tempfile.TemporaryDirectory() as folder:
        command = [REPEAT, recording, folder, SECONDS // DAYS, max_size]
        with subprocess.Popen(list(map(str, command))) as writer:
            while writer.poll() is None:
                with contextlib.suppress(FileNotFoundError):
                    most = max(most, bytes_in(Path(folder)))
                time.sleep(0.002)
    if writer.returncode != 0:
        raise subprocess.CalledProcessError(writer.returncode, writer.args)
    return most / max_size


def judge_week(recording: Path) -> bool:
    print_heading("A week's recording")
    with tempfile.TemporaryDirectory() as folder:
        week = Path(folder)
        subprocess.run([REPEAT, recording, week, str(SECONDS), str(DEFAULT_MAX_SIZE)], check=True)
        day_bytes = bytes_in(week) // DAYS
        megabytes = [day_bytes / 1e6]
        seconds, mebibytes = zip(*(summarize(week) for _ in range(ROUNDS)))
    print_table(
        ["MB a day", "Seconds for its summary", "MiB for its summary"],
        [[spread(megabytes), spread(seconds), spread(mebibytes)]],
    )
    verdicts = [
        meets_target("a day's recording, MB", megabytes, at_most=100, aim=25),
        meets_target("summary of a week, seconds", seconds, at_most=10, aim=1),
        meets_target("summary of a week, MiB", mebibytes, at_most=200),
        meets_target(
            "most on disk over `--max-size`, with 10 times that written",
            [most_on_disk(recording, day_bytes // 10)],
            at_most=1,
        ),
    ]
    return all(verdicts)
