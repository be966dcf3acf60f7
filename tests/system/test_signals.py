"""Each signal reaches the job exactly once. test_differences.py covers the terminal."""

import contextlib
import os
import signal
import sys

import pytest
from harness import JOBS, descendants, wait_until

COUNTS_SIGNALS = (sys.executable, JOBS / "count_signals.py")
# Real-time signals queue, so a duplicate cannot hide by merging with the first.
SIGNALS = [signal.SIGTERM, signal.SIGUSR1, signal.SIGRTMIN]


def received(job):
    """What the job has had so far: the wrapper relays the highest signal after all the others."""
    job.send_signal(signal.SIGRTMAX)
    return list(iter(job.line, "SIGRTMAX"))


def start(rv, *options):
    job = rv.start("record", "-q", *options, *COUNTS_SIGNALS)
    return job, int(job.line())


@pytest.mark.parametrize("number", [*SIGNALS, signal.SIGINT, signal.SIGHUP])
def test_a_signal_to_the_wrapper_alone_is_passed_on(rv, number):
    job, _ = start(rv)
    job.send_signal(number)
    assert received(job) == [number.name]


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_to_the_group_is_not_doubled(rv, number):
    job, _ = start(rv)
    os.killpg(job.pid, number)
    assert received(job) == [number.name]


@pytest.mark.parametrize(
    "order", [sorted, lambda pids: sorted(pids, reverse=True)], ids=["up", "down"]
)
@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_to_every_process_as_slurm_sends_is_not_doubled(rv, number, order):
    job, _ = start(rv, "--gpus", "none")
    job.helper("rv-follower")
    for pid in order([job.pid, *descendants(job.pid)]):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
    assert received(job) == [number.name]
    assert rv.wait_for_summary(lambda live: True)["state"] == "running"


def test_always_passes_on_even_what_the_job_got(rv):
    job, _ = start(rv, "--forward-signals", "always")
    os.killpg(job.pid, signal.SIGRTMIN)
    assert received(job) == ["SIGRTMIN", "SIGRTMIN"]


def test_never_passes_nothing_on(rv):
    job, pid = start(rv, "--forward-signals", "never")
    job.send_signal(signal.SIGTERM)
    wait_until(lambda: "ShdPnd:\t0000000000000000" in status_of(job.pid))
    os.kill(pid, signal.SIGRTMAX)
    assert job.line() == "SIGRTMAX"


def test_signals_are_still_passed_on_when_the_recorder_is_dead(rv):
    job, _ = start(rv)
    os.kill(job.helper("rv-recorder"), signal.SIGKILL)
    job.send_signal(signal.SIGTERM)
    assert received(job) == ["SIGTERM"]


def status_of(pid):
    with open(f"/proc/{pid}/status") as status:
        return status.read()
