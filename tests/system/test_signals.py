"""Each signal reaches the job exactly once, and the terminal works as it would."""

import fcntl
import os
import pty
import re
import shlex
import signal
import sys
import termios

import pytest
from harness import JOBS, PROGRAM, descendants, python, wait_until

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


class Terminal:
    """An interactive shell on a terminal of its own."""

    def __init__(self, rv):
        self.master, slave = pty.openpty()
        self.unread = ""
        rv.spawn(
            *("bash", "--norc", "--noprofile", "--noediting", "-i"),
            **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
            env={"PS1": "prompt> ", "HISTFILE": ""},
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.expect("prompt> ")

    def type(self, text):
        os.write(self.master, text.encode())

    def record(self, *command):
        self.type(shlex.join(map(str, [PROGRAM, "record", "-q", *command])) + "\n")

    def expect(self, pattern):
        while not (match := re.search(pattern, self.unread)):
            self.unread += os.read(self.master, 4096).decode()
        self.unread = self.unread[match.end() :]
        return match


@pytest.fixture
def terminal(rv):
    one = Terminal(rv)
    yield one
    rv.close()
    os.close(one.master)


def test_ctrl_c_arrives_once(rv, terminal):
    terminal.record(*COUNTS_SIGNALS)
    wrapper = os.getpgid(int(terminal.expect(r"\n(\d+)\r")[1]))
    terminal.type("\x03")
    terminal.expect("SIGINT")
    os.kill(wrapper, signal.SIGRTMAX)
    assert terminal.expect(r"SIG\w+\r")[0] == "SIGRTMAX\r"


def test_ctrl_z_stops_the_job_and_fg_gives_it_the_terminal_again(rv, terminal):
    terminal.record(
        *python("import os; print('tty', os.isatty(0)); print(input().upper()); exit(3)")
    )
    terminal.expect("tty True")
    terminal.type("\x1a")
    terminal.expect(r"(?s)Stopped.*prompt> ")
    terminal.type("fg\nhello\n")
    terminal.expect(r"(?s)HELLO.*prompt> ")
    terminal.type("echo status=$?\n")
    assert terminal.expect(r"status=(\d+)")[1] == "3"
