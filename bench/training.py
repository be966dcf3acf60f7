"""How much a recording at defaults slows a PyTorch loop that keeps every CPU busy, beside TraceML.

A machine's speed drifts by far more than the cost that is sought. So one process trains in pairs of
turns of 50 ms, with the monitor on and off in random order, until the mean is known to within 1%.
"""

from __future__ import annotations

import json
import math
import statistics
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from support.monitors import JOBS, PEERS, RUNVITALS, summary_of
from support.results import conclude, figure, meets_target, print_heading, print_table

FEWEST_ROUNDS, MOST_ROUNDS = 2, 10
WANTED_ERROR = 0.9
JOB = JOBS / "timed_training.py"
OURS, TRACEML, NOTHING = "runvitals", f"TraceML {version('traceml-ai')}", "None, as a control"


def slowdowns_in_round(monitor: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "slowdowns.json")
        commands: dict[str, list[str | Path]] = {
            OURS: [sys.executable, JOB, output, RUNVITALS],
            TRACEML: [PEERS / "traceml", "run", JOB, "--args", output, "traceml"],
            NOTHING: [sys.executable, JOB, output, "nothing"],
        }
        subprocess.run(commands[monitor], check=True, cwd=folder, stdout=subprocess.DEVNULL)
        if monitor == OURS and not summary_of(Path(folder, "run"))["recorder"]["stack_samples"]:
            sys.exit("runvitals read no stacks; see `runvitals doctor`.")
        percents: list[float] = json.loads(output.read_text())
        return percents


def error_of(percents: list[float]) -> float:
    """Half the width of the mean's 95% interval."""
    return 1.96 * statistics.stdev(percents) / math.sqrt(len(percents))


def with_error(percents: list[float]) -> str:
    return f"{figure(statistics.mean(percents))} ± {figure(error_of(percents))}"


def main() -> bool:
    print_heading("A PyTorch training loop")
    slowdowns: dict[str, list[float]] = {OURS: [], TRACEML: [], NOTHING: []}
    for number in range(MOST_ROUNDS):
        for monitor, own in slowdowns.items():
            if number < FEWEST_ROUNDS or error_of(own) > WANTED_ERROR:
                own += slowdowns_in_round(monitor)
                print(f"round {number + 1}: {monitor}: {with_error(own)}", file=sys.stderr)
    print_table(
        ["Monitor", "Slowdown, %", "Pairs of turns"],
        [[monitor, with_error(own), str(len(own))] for monitor, own in slowdowns.items()],
    )
    ours = slowdowns[OURS]
    verdicts = [
        meets_target("slowdown of a PyTorch loop, %", [statistics.mean(ours)], at_most=2, aim=0.5),
        meets_target("the error of that figure, points", [error_of(ours)], at_most=1),
    ]
    return all(verdicts)


if __name__ == "__main__":
    conclude(main())
