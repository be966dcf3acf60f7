"""The cost of step() and phase(), beside an empty context manager and a clock reading."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from support.monitors import JOBS, ROOT, RUNVITALS
from support.results import (
    conclude,
    figure,
    in_turns,
    meets_target,
    print_heading,
    print_table,
    spread,
)

BUILD = ROOT / "build/dev"
PYTHON = [sys.executable, str(JOBS / "marked_steps.py")]
JOBS_AND_TARGETS = {
    "Python": ([*PYTHON, "calls"], 2000),
    "C++": ([str(BUILD / "bin/marks_cost")], 200),
}


def run(command: list[str], output: str | None) -> Any:
    recorder = [RUNVITALS, "record", "-q", "--stack-rate=0", "-o", output] if output else []
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    return json.loads(subprocess.check_output([*recorder, *command], env=environment))


def time_calls(folder: str) -> list[bool]:
    cases = [(language, output) for language in JOBS_AND_TARGETS for output in (None, folder)]
    rounds: dict[tuple[str, str | None], list[dict[str, float]]] = {case: [] for case in cases}
    for language, output in in_turns(cases, 5):
        rounds[language, output].append(run(JOBS_AND_TARGETS[language][0], output))
    print_table(
        ["Nanoseconds", "step", "phase", "`nullcontext`, or a clock reading"],
        [
            [f"{language}, {'recorded' if output else 'not recorded'}"]
            + [spread([each[kind] for each in own]) for kind in ("step", "phase", "peer")]
            for (language, output), own in rounds.items()
        ],
    )
    return [
        meets_target(
            f"nanoseconds for a recorded {kind} in {language}",
            [each[kind] for each in rounds[language, folder]],
            at_most=target,
        )
        for language, (_, target) in JOBS_AND_TARGETS.items()
        for kind in ("step", "phase")
    ]


def report_flood(folder: str) -> None:
    seconds = run([*PYTHON, "flood"], folder)
    summary = json.loads(subprocess.check_output([RUNVITALS, "summary", "--json", folder]))
    size = sum(file.stat().st_size for file in Path(folder).glob("*.vitals"))
    print(
        f"At {figure(summary['steps']['count'] / seconds)} steps and phases a second, the recorder "
        f"used {figure(100 * summary['recorder']['cpu_seconds'] / seconds)}% of a core and wrote "
        f"{figure(size / seconds)} bytes a second."
    )


def main() -> bool:
    subprocess.run(
        [ROOT / "scripts/build", "runvitals_python", "marks_cost"], stdout=sys.stderr, check=True
    )
    print_heading("Steps and phases")
    with tempfile.TemporaryDirectory() as folder:
        verdicts = time_calls(f"{folder}/calls")
        percent = 100 * (run([*PYTHON, "training"], f"{folder}/training") - 1)
        verdicts.append(meets_target("percent that marks add to 1 ms steps", [percent], at_most=1))
        report_flood(f"{folder}/flood")
    return all(verdicts)


if __name__ == "__main__":
    conclude(main())
