"""How large a week-long run's report is, and how long it takes to write and to open."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from support.results import (
    conclude,
    in_turns,
    meets_target,
    print_heading,
    print_table,
    ratios,
    spread,
)

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = os.environ.get("RUNVITALS", ROOT / "build/dev/bin/runvitals")
ROUNDS = 5

# Seconds, seconds a tick, and GPUs. Past eight hours a report reads only each minute's rollup, so
# more ticks in a minute would cost it little.
MINUTE, WEEK = "a minute, 8 GPUs", "a week, 8 GPUs"
RUNS = {MINUTE: (60, 1, 8), "a week, 1 GPU": (604_800, 20, 1), WEEK: (604_800, 20, 8)}

# The frame after the page has loaded is the first with charts and a flame graph on the screen.
UNTIL_DRAWN = """new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() =>
    done(document.querySelector("#flame div") && performance.now() / 1000))))"""


def write_report(folder: Path, seconds: int, tick: int, gpus: int) -> float:
    """Returns the CPU time that `runvitals report` took."""
    shape = map(str, (seconds, tick, 1, gpus))
    subprocess.run([ROOT / "build/dev/bin/made_training", folder, *shape], check=True)
    before = os.times()
    subprocess.run([PROGRAM, "report", folder], check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def seconds_to_open(browser: Browser, report: Path) -> tuple[float, float]:
    """On the clock, and in CPU time of the page's thread, which a busy host hardly changes."""
    page = browser.new_page(viewport={"width": 1440, "height": 1000})
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable")
    page.goto(report.as_uri())
    seconds = float(page.evaluate(UNTIL_DRAWN))
    metrics = {one["name"]: one["value"] for one in tools.send("Performance.getMetrics")["metrics"]}
    page.close()
    return seconds, metrics["ThreadTime"]


def main() -> bool:
    subprocess.run([ROOT / "scripts/build", "made_training"], check=True, stdout=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folders = {name: Path(scratch, str(number)) for number, name in enumerate(RUNS)}
        writing = {name: write_report(folders[name], *shape) for name, shape in RUNS.items()}
        sizes = {name: (folders[name] / "report.html").stat().st_size / 1e6 for name in RUNS}
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        opening: dict[str, list[float]] = {name: [] for name in RUNS}
        working: dict[str, list[float]] = {name: [] for name in RUNS}
        for name in in_turns(list(RUNS), ROUNDS):
            seconds, cpu_seconds = seconds_to_open(browser, folders[name] / "report.html")
            opening[name].append(seconds)
            working[name].append(cpu_seconds)
        print_heading(f"The report, in Chromium {browser.version}")

    print_table(
        ["Run", "MB", "CPU seconds to write", "Seconds to open", "Times a minute's", "Page's CPU"],
        [
            [
                name,
                spread([sizes[name]]),
                spread([writing[name]]),
                spread(opening[name]),
                spread(ratios(opening[name], opening[MINUTE])),
                spread(working[name]),
            ]
            for name in RUNS
        ],
    )
    return meets_target("seconds to open a week's report", opening[WEEK], at_most=2)


if __name__ == "__main__":
    conclude(main())
