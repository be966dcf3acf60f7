"""Checks that a long recording at 100 Hz leaves every process of runvitals as large as it was."""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import psutil

from support.monitors import JOBS, RUNVITALS, summary_of
from support.results import figure, meets_target, print_heading, print_table

MIB = 1 << 20
PARTS = 6
READINGS_A_PART = 60
# The first parts fill the caches and tables, which are bounded.
SETTLED_PART = 2


@dataclass(frozen=True)
class Reading:
    private_mebibytes: float
    descriptors: int


def read(process: psutil.Process) -> Reading:
    # Pages of the program's file come and go with the page cache, so they are left out.
    status = Path(f"/proc/{process.pid}/status").read_text()
    kibibytes = int(status.partition("RssAnon:")[2].split()[0])
    return Reading(kibibytes * 1024 / MIB, process.num_fds())


def watch(wrapper: psutil.Process, seconds: float) -> dict[str, list[list[Reading]]]:
    """The readings of each of our processes, for each part of the time."""
    parts: dict[str, list[list[Reading]]] = defaultdict(lambda: [[] for _ in range(PARTS)])
    start = time.monotonic()
    total = PARTS * READINGS_A_PART
    for number in range(total):
        time.sleep(max(start + seconds * (number + 1) / total - time.monotonic(), 0))
        for process in (wrapper, *wrapper.children(recursive=True)):
            try:
                if process is wrapper or process.name().startswith("rv-"):
                    parts[process.name()][number // READINGS_A_PART].append(read(process))
            except psutil.NoSuchProcess:
                continue
    return parts


def is_flat(parts: dict[str, list[list[Reading]]], seconds: float) -> bool:
    rows, verdicts = [], []
    growth: dict[str, tuple[float, float]] = {}
    for name, own in parts.items():
        memory = [statistics.median(one.private_mebibytes for one in part) for part in own]
        # More are open while the job has a child, so a leak shows in the fewest.
        descriptors = [min(one.descriptors for one in part) for part in own]
        rows.append([name, *(f"{size:.2f}, {count}" for size, count in zip(memory, descriptors))])
        growth[name] = (
            memory[-1] - memory[SETTLED_PART],
            descriptors[-1] - descriptors[SETTLED_PART],
        )
    ends = [f"To {figure(seconds * (part + 1) / PARTS / 60)} min" for part in range(PARTS)]
    print_table(["MiB, descriptors", *ends], rows)
    for name, (mebibytes, count) in growth.items():
        verdicts.append(meets_target(f"growth of {name}, MiB", [mebibytes], at_most=0.25))
        verdicts.append(meets_target(f"growth of {name}, descriptors", [count], at_most=0))
    return all(verdicts)


def main(minutes: float) -> bool:
    print_heading(f"A soak of {minutes:g} minutes at 100 Hz")
    seconds = minutes * 60
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        # The size is small enough for files to roll over and be thinned.
        options = f"-q -o {run} -i 10ms --stack-rate 100 --max-size 4MiB".split()
        outputs = f"--tensorboard {folder}/board --status-file {folder}/status".split()
        job = [sys.executable, str(JOBS / "changing_job.py"), str(seconds + 5)]
        command = [RUNVITALS, "record", *options, *outputs, *job]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrapper:
            parts = watch(psutil.Process(wrapper.pid), seconds)
            steps = int(wrapper.communicate()[0].split()[-1])
        summary = summary_of(run)
        size = sum(file.stat().st_size for file in run.glob("*.vitals"))

    recorder = summary["recorder"]
    print(
        f"{recorder['samples']:,} samples, {recorder['stack_samples']:,} stack samples and "
        f"{steps:,} steps, in {figure(size / MIB)} MiB.",
        *recorder["notices"],
        sep="\n",
        end="\n\n",
    )
    # The counts cover only the files that --max-size has left, so they are not divided by the time.
    taken = recorder["samples"] / (recorder["samples"] + recorder["missed_samples"])
    verdicts = [
        is_flat(parts, seconds),
        meets_target("the job's exit code", [wrapper.returncode], at_least=0, at_most=0),
        meets_target("samples taken, % of those due", [100 * taken], at_least=90),
        meets_target("stack samples a second", [recorder["stack_rate_hz"]], at_least=90),
        meets_target("seconds in the summary", [summary["duration_seconds"]], at_least=seconds),
    ]
    return all(verdicts) and summary["state"] == "finished"


if __name__ == "__main__":
    sys.exit(0 if main(float(sys.argv[1]) if sys.argv[1:] else 60) else 1)
