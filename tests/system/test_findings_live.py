"""What a replay cannot show: live alerts, and that the recorder notes what the rules need.

No test here depends on how fast the job runs. Each waits until the recording holds what it needs.
"""

import os
import signal

import pytest
from findings import Planted, ids, line_of, planted, the
from harness import MIB, python, wait_until

IN_A_SHELL = ("sh", "-c", '"$@"; exit $?', "-")
IN_A_PIPE = ("sh", "-c", '"$@" | cat', "-")


def await_stack(rv, function):
    wait_until(lambda: function in rv.run("stacks", "run", status=None).stdout)


def test_a_hang_is_said_at_once_and_kept_in_the_status_file(rv):
    options = ("--hang-after=2s", "--status-file=status")
    run = Planted(rv, "run", *planted("hang"), options=options)
    assert run.job.stderr.readline() == "runvitals: critical: hang\n"
    assert any("in   wait_for_peer (" in line for line in iter(run.job.stderr.readline, ""))
    evidence = run.finding("hang")["evidence"]
    assert (evidence["function"], evidence["line"]) == ("wait_for_peer", line_of("one.recv(1)"))

    status = rv.folder / "status"
    wait_until(lambda: status.exists() and "critical: hang" in status.read_text())
    inode = status.stat().st_ino
    run.job.terminate()
    assert ids(run.finish()) == ["hang", "terminated"]
    assert run.printed.rindex("critical: hang") < run.printed.index("CPU cores")
    assert "Ended by SIGTERM" in status.read_text()
    assert (status.stat().st_ino, status.stat().st_size <= 4096) == (inode, True)


@pytest.mark.parametrize("wrapper", [(), IN_A_SHELL], ids=["alone", "in a shell"])
def test_a_kill_is_recorded_with_the_last_stack(rv, wrapper):
    run = Planted(rv, "run", *wrapper, *planted("wait_to_die"))
    pid = int(run.job.line())
    await_stack(rv, "wait_to_die")
    os.kill(pid, signal.SIGKILL)
    evidence = the(run.finish(), "killed")["evidence"]
    assert (evidence["pid"], evidence["signal"], evidence["function"]) == (pid, 9, "wait_to_die")


def test_an_exit_code_that_a_pipe_hides_is_recorded(rv):
    run = Planted(rv, "run", *IN_A_PIPE, *planted("fail_when_told"))
    pid = int(run.job.line())
    await_stack(rv, "check_batch")
    evidence = the(run.finish(), "failed")["evidence"]
    assert (evidence["pid"], evidence["exit_code"]) == (pid, 1)


def test_a_request_to_stop_is_recorded_though_the_job_catches_it(rv):
    run = Planted(rv, "run", *planted("stop_on_request", 1))
    run.job.line()
    run.job.terminate()
    summary = run.finish()
    assert (summary["exit"]["code"], ids(summary)) == (1, ["terminated"])


def test_a_survivor_is_recorded(rv):
    job = python("""
        from subprocess import DEVNULL, Popen
        print(Popen(["sleep", "600"], stdout=DEVNULL, stderr=DEVNULL).pid)
    """)
    survivor = int(rv.run("record", "-q", *job).stdout)
    os.kill(survivor, signal.SIGKILL)
    assert [one["pid"] for one in the(rv.summary(), "survivors")["evidence"]["processes"]] == [
        survivor
    ]


def test_the_memory_that_was_asked_of_slurm_is_recorded(rv):
    run = Planted(rv, "run", "cat", env={"SLURM_JOB_ID": "7", "SLURM_MEM_PER_NODE": "512"})
    run.after(1.5)
    assert the(run.finish(), "oversized-request")["evidence"]["limit_bytes"] == 512 * MIB


def test_far_more_threads_than_cpus_are_found(rv):
    # A thread that waits for a CPU counts as runnable, so other work on this one changes nothing.
    one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    run = Planted(rv, "run", *one_cpu, *planted("spinners", 12))
    evidence = run.finding("cpu-oversubscribed")["evidence"]
    assert (evidence["limit_cores"], evidence["function"]) == (1, "compute")
