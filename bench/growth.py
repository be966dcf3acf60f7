"""Whether the cost grows with the host's other processes, the job's memory or the run's length.

Two runs last for over two minutes, and the other comparisons are made while they wait.
"""

from __future__ import annotations

import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

import psutil
from support.monitors import JOBS, MIB, RUNVITALS, Cost, build
from support.results import (
    conclude,
    figure,
    in_turns,
    meets_target,
    print_heading,
    print_table,
    ratios,
    spread,
)
from support.samplers import (
    MEASURED_SECONDS,
    OURS,
    RSS_LOOP,
    SETTLING_SECONDS,
    Job,
    run_once,
    running,
)
from support.week import judge_week

TIMES = 10
ROUNDS = 2
SCRIPT = JOBS / "forked_workers.py"
# Two rounds of the same job differ by nearly this much.
FLAT = 1.5
USUAL, CROWDED, LARGE = "As usual", "10 times the host's processes", "10 times the job's memory"


@contextmanager
def crowd() -> Iterator[None]:
    reader = ["cat"]
    with subprocess.Popen(reader, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        count = (TIMES - 1) * len(psutil.pids())
        others = [subprocess.Popen(reader, stdin=first.stdout) for _ in range(count)]
        yield
    for other in others:
        other.wait()


def compare_sizes() -> dict[tuple[str, str], list[float]]:
    """The CPU microseconds a sample, by setting and monitor."""
    costs: dict[tuple[str, str], list[float]] = {}
    for setting in in_turns([USUAL, CROWDED], ROUNDS):
        with crowd() if setting == CROWDED else nullcontext():
            for name in (OURS, RSS_LOOP):
                cost = run_once(name, [SCRIPT]).microseconds_a_sample
                costs.setdefault((setting, name), []).append(cost)
    # Touching this much takes long, so it is done once.
    costs[LARGE, OURS] = [run_once(OURS, [SCRIPT, str(TIMES)]).microseconds_a_sample] * ROUNDS
    return costs


def measure_all(jobs: list[Job]) -> list[Cost]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda job: job.measure(MEASURED_SECONDS), jobs))


def main() -> bool:
    build("repeated_run")
    print_heading("Ten times the size")
    with tempfile.TemporaryDirectory() as folder:
        whole, plain = Path(folder, "whole"), Path(folder, "plain")
        with (
            running([RUNVITALS, "record", "-q", "-o", whole], [SCRIPT]) as first,
            running([RUNVITALS, "record", "-q", "-o", plain, "--stack-rate=0"], [SCRIPT]) as second,
        ):
            began = time.monotonic()
            time.sleep(SETTLING_SECONDS)
            early = measure_all([first, second])
            costs = compare_sizes()
            last_start = began + TIMES * (SETTLING_SECONDS + MEASURED_SECONDS)
            time.sleep(max(last_start - time.monotonic(), 0))
            late = measure_all([first, second])
            length = time.monotonic() - began

        print_table(
            ["CPU µs a sample", OURS, RSS_LOOP],
            [
                [
                    one,
                    *(
                        spread(costs[one, name]) if (one, name) in costs else ""
                        for name in (OURS, RSS_LOOP)
                    ),
                ]
                for one in (USUAL, CROWDED, LARGE)
            ],
        )
        ages = {f"{SETTLING_SECONDS + MEASURED_SECONDS} s": early, f"{length:.0f} s": late}
        print_table(
            ["The ten seconds up to", "% of a core", "The same, --stack-rate 0", "Private MiB"],
            [
                [age, *map(figure, (100 * on.cores, 100 * off.cores, on.private_bytes / MIB))]
                for age, (on, off) in ages.items()
            ],
        )
        crowded, large = (ratios(costs[one, OURS], costs[USUAL, OURS]) for one in (CROWDED, LARGE))
        longer = [late[1].cores / early[1].cores]
        private = [late[0].private_bytes / MIB]
        verdicts = [
            meets_target(
                "everything on, after two minutes, % of a core",
                [100 * late[0].cores],
                at_most=0.35,
                aim=0.2,
            ),
            meets_target(
                "cost with 10 times the host's processes, over the usual", crowded, at_most=FLAT
            ),
            meets_target(
                "cost with 10 times the job's memory, over the usual", large, at_most=FLAT
            ),
            meets_target("cost at 10 times the run's length, over the usual", longer, at_most=FLAT),
            meets_target("private memory, MiB", private, at_most=8, aim=4),
            meets_target(
                "its growth at 10 times the run's length, MiB",
                [private[0] - early[0].private_bytes / MIB],
                at_most=0.5,
            ),
            judge_week(whole),
        ]
    return all(verdicts)


if __name__ == "__main__":
    conclude(main())
