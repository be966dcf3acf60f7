"""The cost of recording 8 ranks, with 8 workers and 30 threads each, on 8 simulated GPUs."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from gpus import GPUS, watch
from support.monitors import MIB, RUNVITALS, build, bytes_in, summary_of
from support.results import conclude, in_turns, meets_target, print_heading, print_table, spread

ROUNDS = 3
PROCESSES = 73
PERCENT, PRIVATE = "% of a core", "Private MiB"


def run_once(folder: Path) -> dict[str, float]:
    run = folder / "run"
    cost = watch([RUNVITALS, "record", "-q", "-o", run, "--"], folder, "training_ranks.py")
    summary = summary_of(run)
    if (len(summary["gpus"]), len(summary["processes"])) != (GPUS, PROCESSES):
        sys.exit(f"runvitals did not record all {GPUS} GPUs and {PROCESSES} processes.")
    seconds = summary["duration_seconds"]
    return {
        PERCENT: 100 * cost.cores,
        "Samples a second": summary["recorder"]["samples"] / seconds,
        "Stack samples a second": summary["recorder"]["stack_samples"] / seconds,
        PRIVATE: cost.private_bytes / MIB,
        "KB written a second": bytes_in(run) / 1e3 / seconds,
    }


def main() -> bool:
    build("nvml_sim")
    print_heading("8 ranks with 8 workers and 30 threads each, on 8 simulated GPUs")
    rounds = []
    for _ in in_turns([RUNVITALS], ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            rounds.append(run_once(Path(folder)))
    columns = {name: [each[name] for each in rounds] for name in rounds[0]}
    print_table(list(columns), [list(map(spread, columns.values()))])
    return meets_target("8 ranks on 8 GPUs, % of a core", columns[PERCENT], at_most=1.5, aim=1)


if __name__ == "__main__":
    conclude(main())
