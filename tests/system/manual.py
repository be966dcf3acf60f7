"""Reads the pages of the manual, and runs their `console` blocks as a reader would.

In such a block, "$ " starts a command and "> " continues it. The other lines are what it prints,
and "..." stands for lines that are left out.
"""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from gpu_sim import GpuSim, with_queue
from harness import JOBS, PROGRAM, ROOT, Workspace, wait_until

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# These parts of a time budget rest on a few samples, so a busy machine may print others.
BY_CHANCE = re.compile(r"Training \(=\)|  (\||(forward|backward|evaluation|start-up) )")
NUMBER = r"(?<![\w.])(?<!\w-)[-+±]?\d[\d.]*( ?([KMG]i)?B\b| ?m?s\b|x|%|M)?"
# What is left of a line without these must appear as it is printed.
VARYING = [
    r"(?<![\w.>])/[\w./-]*/(?=\w+\.py)",  # The folder of a source file.
    r"\d{8}-\d{6}|[A-Z][a-z]{2} +\d+ \d\d:\d\d",  # When a run started.
    r"(?<=s) on [\w.-]+\.$",  # Its host.
    r"(no limit; )?peak \d+% of .*",
    r"(input-bound|cpu-starved)(?=  +--)",  # In a list, these come and go with the machine's load.
    r"(higher|lower|within noise|unknown)$",  # So does a verdict of `compare`.
    r"mostly |partly ",
    rf"(?<!\.py:)(?<!exit code )(?<!Deleted ){NUMBER}",
]


@dataclass
class Step:
    command: str
    shown: list[str] = field(default_factory=list)


def steps_of(page):
    steps = []
    for language, text in BLOCK.findall(page.read_text()):
        for line in text.splitlines() if language == "console" else []:
            if line.startswith("$ "):
                steps.append(Step(line[2:]))
            elif line.startswith("> "):
                steps[-1].command += "\n" + line[2:]
            elif line not in ("", "..."):
                steps[-1].shown.append(line)
    return steps


def without_figures(text):
    for pattern in VARYING:
        text = re.sub(pattern, "", text, flags=re.MULTILINE)
    return " ".join(text.split())


def missing_lines(step, output):
    """Returns the key lines that the page shows and the output lacks. Both may wrap anywhere."""
    # A figure and its unit may lie on two lines.
    printed = without_figures(re.sub(r"(\d)\n +(?=(m?s|[KMG]iB)\b)", r"\1 ", output))
    key_lines = [line for line in step.shown if not BY_CHANCE.match(line)]
    return [line for line in key_lines if without_figures(line) not in printed]


def workspace_for(page, folder):
    """A folder that stands for the reader's clone."""
    rv = Workspace(folder)
    rv.env["PATH"] = f"{PROGRAM.parent}:{Path(sys.executable).parent}:/usr/bin:/bin"
    for name in ("examples", "tests"):
        (folder / name).symlink_to(ROOT / name)
    if page.name == "gpu-idle.md":
        shutil.copy(JOBS / "idle_gpu.py", folder / "train.py")
        sim = GpuSim.create(folder / "sim")
        sim.add_gpu(**with_queue())
        rv.env |= sim.environment
    return rv


def follow(page, folder):
    """Types the page's commands into one shell. Returns each step with its status and output."""
    rv = workspace_for(page, folder)
    shell = rv.spawn("bash", stderr=subprocess.DEVNULL)
    results = []
    try:
        for number, step in enumerate(steps_of(page)):
            log = folder / f"{number}.log"
            shell.say(f"{{ {step.command}\n}} </dev/null >{log} 2>&1; echo $?")
            status = int(shell.line())
            if step.command.endswith("&"):
                await_output(step, log)
            results.append((step, status, log.read_text()))
    finally:
        rv.close()
    return results


def await_output(step, log):
    try:
        wait_until(lambda: not missing_lines(step, log.read_text()))
    except AssertionError:
        return  # The test says which lines never came.
