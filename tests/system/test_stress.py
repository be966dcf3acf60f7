"""Hard jobs and bad luck: the job finishes unharmed, and the recording opens."""

import os
import random
import resource
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
from harness import MIB, PROGRAM, descendants, is_alive, wait_until
from inside import hear, job

RUNS_ONCE = ("sh", "-c", "echo started; read line; echo ended; exit 42")


def first_child(pid):
    """It does not pause, so as to catch the recorder in its first microseconds."""
    listing = Path(f"/proc/{pid}/task/{pid}/children")
    while not (children := listing.read_text().split()):
        assert is_alive(pid)
    return int(children[0])


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_recorder_is_killed_or_stopped_at_random_moments(rv, blow):
    moments = random.Random(blow)
    delays = [0] * 4 + [10 ** moments.uniform(-4, -1) for _ in range(30)] + [None]
    opened = 0
    for number, delay in enumerate(delays):
        run = rv.folder / f"run{number}"
        wrapper = rv.start("record", "-q", "-i", "1ms", "-o", run, *RUNS_ONCE)
        recorder = first_child(wrapper.pid)
        if delay is None:
            rv.wait_for_summary(lambda live: True, run)
        elif delay:
            time.sleep(delay)
        os.kill(recorder, blow)
        assert wrapper.line() == "started"
        helpers = descendants(wrapper.pid)
        done = wrapper.finish()
        assert (done.returncode, done.stdout) == (42, "ended\n"), (delay, done.stderr)
        wait_until(lambda helpers=helpers: not any(map(is_alive, helpers)))
        if any(run.glob("*.vitals")):
            expected = "finished" if blow == signal.SIGSTOP else "interrupted"
            assert rv.summary(run)["state"] == expected
            opened += 1
    assert opened > 0


def private_bytes(pid):
    memory = psutil.Process(pid).memory_info()
    return memory.rss - memory.shared


def test_thousands_of_short_processes_are_all_paid_for_and_leave_nothing_behind(rv):
    # The shell only forks, which is as fast as processes can come. A third of them are orphans.
    flood = "read line; for _ in $(seq 3000); do (:); (: &); done; times; read line; exit 7"
    wrapper = rv.start("record", "-q", "-i", "10ms", "dash", "-c", flood)
    rv.wait_for_summary(lambda live: True)
    recorder = psutil.Process(wrapper.helper("rv-recorder"))
    descriptors = recorder.num_fds()
    wrapper.say()
    times = f"{wrapper.line()} {wrapper.line()}".split()
    without_orphans = sum(float(one.rstrip("s").removeprefix("0m")) for one in times)
    wait_until(lambda: len(recorder.children()) == 1 and recorder.num_fds() <= descriptors)
    assert private_bytes(recorder.pid) < 8 * MIB
    assert wrapper.finish().returncode == 7
    summary = rv.summary()
    assert without_orphans < summary["totals"]["cpu_seconds"] < 3 * without_orphans
    assert summary["totals"]["minor_faults"] > 9000 * 5


def with_1024_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


def test_2000_processes_that_all_send_marks_are_seen_with_1024_descriptors(rv):
    crowd = """if True:
        import os, runvitals
        for _ in range(2000):
            if os.fork() == 0:
                runvitals.step()
                os.read(0, 1)
                os._exit(0)
        print(flush=True)
        os.read(0, 1)
        os._exit(7 + sum(os.wait()[1] for _ in range(2000)))
    """
    options = {"preexec_fn": with_1024_descriptors}
    wrapper = rv.start("record", "-q", "-i", "1s", sys.executable, "-Sc", crowd, **options)
    wrapper.line()

    def counts_all(live):
        return (live["metrics"]["processes"] or {}).get("final") == 2001

    live = rv.wait_for_summary(counts_all)
    # Each has at least its three streams and a MiB of its parent's pages.
    assert live["metrics"]["descriptors"]["final"] >= 2001 * 3
    assert live["metrics"]["rss_bytes"]["final"] > 2001 * MIB
    assert wrapper.finish().returncode == 7
    summary = rv.summary()
    assert (summary["state"], summary["steps"]["count"]) == ("finished", 1)
    assert any("later ones are not heard" in text for text in summary["recorder"]["notices"])


def test_a_flood_of_distinct_names_from_many_processes_costs_little(rv):
    flood = """
        for worker in range(20):
            if os.fork() == 0:
                for number in range(10_000):
                    with runvitals.phase(f"{worker} {number} " * 30):
                        runvitals.report_gpu_memory(f"GPU-{worker}-{number}", 1, 2)
                        runvitals.step()
                os._exit(0)
        tell([os.wait()[1] for _ in range(20)])
        input()
    """
    wrapper = rv.spawn(PROGRAM, "record", "-q", "-o", "run", *job(flood))
    assert hear(wrapper) == [[0] * 20]
    rv.wait_for_summary(lambda live: live["steps"]["count"] == 10_000, "run")
    assert private_bytes(wrapper.helper("rv-recorder")) < 8 * MIB
    wrapper.say()
    assert wrapper.finish().returncode == 0
    summary = rv.summary("run")
    assert len(summary["phases"]) == 256
    assert any("more than 256 names" in text for text in summary["recorder"]["notices"])
    assert sum(file.stat().st_size for file in rv.folder.glob("run/*.vitals")) < MIB
