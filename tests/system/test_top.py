"""`runvitals top` in a real terminal, tmux's, and the progress of slow reads."""

import contextlib
import os
import pty
import re
import shutil
import signal
import subprocess
import sys

import pytest
from harness import GIB, PROGRAM, wait_until, with_clock
from tmux_pane import Pane

JOB = """
import os, runvitals, sys, time

def fetch():
    time.sleep(600)

def train():
    for _ in range(50):
        runvitals.step()
    input()

def save():
    input()

save.__code__ = save.__code__.replace(co_name="\\x1b[2J保存", co_qualname="\\x1b[2J保存")
worker = os.fork()
if worker == 0:
    fetch()
print("ready", flush=True)
train()
save()
os.kill(worker, 9)
os.wait()
sys.exit(3)
"""


@pytest.fixture
def pane(rv):
    started = Pane(rv)
    yield started
    started.tmux("kill-server")


def start_job(rv, *options):
    (rv.folder / "job.py").write_text(JOB)
    job = rv.start("record", "-qo", "run", *options, sys.executable, "job.py")
    job.line()
    rv.wait_for_summary(lambda live: True, "run")
    return job


def test_it_follows_a_job_to_its_end(rv, machine, pane):
    gpu = machine.driver().add_gpu(utilization=80, memory_unlisted=8 * GIB)
    job = start_job(rv, "--gpus", "0")
    pane.type("runvitals top run", "Enter")
    pane.wait_for(
        r"python.* job\.py +running for",
        r"^Steps +[1-9].* 50 in all",
        r"^CPU +[■·]{10} [\d.]+ of \d+ core",
        r"^Memory .* MiB of ",
        r"^GPU0 +■{8}·· 80%, 100 W, 40 °C .*▆$",
        r"^  memory .* 8.00 GiB of 32.0 GiB",
        r"job\.py +train job\.py:10 in input$",
        r"└ python\S* +fetch job\.py:5 in time\.sleep$",
    )
    gpu.set(utilization=10)
    job.say()
    pane.wait_for(r"\\x1b\[2J保存 job\.py:13 in input$", r"^GPU0 .* 10%.*▆.*▂$")
    job.say()
    job.finish()
    pane.wait_for(
        "ended with exit code 3", r"^critical: failed: ", r"^Memory .* peak ", r"└ python.* SIGKILL"
    )
    pane.type("q")
    pane.assert_restored()


def test_it_fits_any_size_and_scrolls(rv, pane):
    start_job(rv)
    pane.type("runvitals top run", "Enter")
    pane.wait_for("fetch job")
    for columns, rows in ((1, 1), (200, 50), (3, 2), (12, 40)):
        pane.resize(columns, rows)
        pane.wait_for(r"\A\S")
    pane.resize(40, 6)
    screen = pane.wait_for(r"\A.*running for .*\nSteps", r"4/\d+, arrows scroll, q quits\n\Z")
    assert "fetch" not in screen
    pane.type("Down")
    pane.wait_for(r"\A.*running for .*\nCPU", r"5/\d+, arrows")
    pane.resize(120, 30)
    pane.wait_for(r"^Steps", r"^CPU.{116}[▁-▇]$", "fetch job", r"^Graphs.{100,}q quits\n\Z")


def test_every_way_out_restores_the_terminal(rv, pane):
    rv.run("record", "-q", "true")
    for leave, status in (
        (lambda: pane.type("C-c"), 0),
        (lambda: os.kill(pane.top(), signal.SIGTERM), 143),
    ):
        pane.type("runvitals top </dev/null; echo status $?", "Enter")
        pane.wait_for("q quits")
        leave()
        pane.wait_for(f"status {status}$")
        pane.assert_restored()

    pane.type("runvitals top", "Enter")
    pane.wait_for("q quits")
    pane.type("C-z")
    pane.assert_restored()
    pane.type("fg", "Enter")
    pane.wait_for("ended with exit code 0", "q quits")
    pane.type("q")
    pane.assert_restored()


def test_without_a_terminal_it_prints_once_from_the_recording_alone(rv):
    job = start_job(rv)
    wait_until(lambda: "fetch job.py:5" in rv.run("top", "run").stdout)
    shutil.copytree(rv.folder / "run", rv.folder / "copy")
    job.say("\n")
    job.finish()
    text = rv.run("top", "copy", env={"LC_ALL": "C"}).stdout
    assert re.search(r"interrupted after(.|\n)*`-python\S* +fetch job.py:5", text)
    assert not re.search("[\x1b■▁└]", text)
    assert "past the end" in rv.run("top", "run", "--since", "1h", status=1).stderr


def on_terminal(rv, *command):
    """What a command writes to standard error when that is a terminal."""
    ours, theirs = pty.openpty()
    subprocess.run(command, cwd=rv.folder, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    os.close(theirs)
    written = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while piece := terminal.read(4096):
            written += piece
    return written.decode()


@pytest.mark.parametrize(
    "words", ["summary run", "export run -f csv", "compare run run", "check run --fail-on critical"]
)
def test_only_a_slow_read_on_a_terminal_shows_progress(rv, words):
    rv.run("record", "-qo", "run", "true")
    command = (PROGRAM, *words.split())
    # To this clock, every read is slow or none is.
    slow, fast = (with_clock(f"+0 x{rate}", monotonic_too=True) for rate in (1000000, 0.001))
    shown = on_terminal(rv, *slow, *command)
    assert re.fullmatch(r"(\rrunvitals: reading attempt 1 on \S+: \d+% *\r\r +\r)+", shown)
    assert on_terminal(rv, *fast, *command) == ""
    assert rv.spawn(*slow, *command).finish().stderr == ""
