"""Hard jobs and bad luck: the job finishes unharmed, and the recording opens."""

import collections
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

RUNS_ONCE = ("sh", "-c", "echo $$; read line; echo ended; exit 42")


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
    for number, delay in enumerate(delays):
        run = rv.folder / f"run{number}"
        wrapper = rv.start("record", "-q", "-i", "1ms", "-o", run, *RUNS_ONCE)
        recorder = first_child(wrapper.pid)
        if delay is None:
            rv.wait_for_summary(lambda live: True, run)
        elif delay:
            time.sleep(delay)
        os.kill(recorder, blow)
        pid = int(wrapper.line())
        helpers = descendants(wrapper.pid)
        done = wrapper.finish()
        assert (done.returncode, done.stdout) == (42, "ended\n"), (delay, done.stderr)
        wait_until(lambda helpers=helpers: not any(map(is_alive, helpers)))
        was_killed = blow == signal.SIGKILL
        # Killed before its first write, it leaves nothing.
        if was_killed and delay is not None and not any(run.glob("*.vitals")):
            continue
        summary = rv.summary(run)
        # The kill can fall between making the file and writing its header.
        has_header = any(file.stat().st_size for file in run.glob("*.vitals"))
        assert summary["command"] == (list(RUNS_ONCE) if has_header else [])
        pids = [process["pid"] for process in summary["processes"]]
        if was_killed:
            assert (summary["state"], summary["exit"]["code"]) == ("interrupted", None)
            assert pids == [pid] or (pids == [] and delay is not None)
        else:
            assert (summary["state"], summary["exit"]["code"], pids) == ("finished", 42, [pid])


def private_bytes(pid):
    memory = psutil.Process(pid).memory_info()
    return memory.rss - memory.shared


def kernels_account(pid):
    """CPU seconds and minor faults: the process's own, then those of the children it reaped."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    own_faults, reaped_faults, _, _, *ticks = map(int, fields[7:15])
    tick = 1 / os.sysconf("SC_CLK_TCK")
    return (sum(ticks[:2]) * tick, own_faults), (sum(ticks[2:]) * tick, reaped_faults)


def test_thousands_of_short_processes_are_all_paid_for_and_leave_nothing_behind(rv):
    # The shell only forks, which is as fast as processes can come. A third of them are orphans.
    flood = "read line; for _ in $(seq 3000); do (:); (: &); done; echo $$; read line; exit 7"
    wrapper = rv.start("record", "-q", "-i", "10ms", "dash", "-c", flood)
    rv.wait_for_summary(lambda live: True)
    recorder = psutil.Process(wrapper.helper("rv-recorder"))
    # Its children are the job and a witness.
    wait_until(lambda: len(recorder.children()) == 2)
    # With the first fork, it opens the cgroup's memory.stat.
    descriptors = recorder.num_fds() + 1
    _, helpers = kernels_account(recorder.pid)
    wrapper.say()
    shell = int(wrapper.line())
    wait_until(lambda: len(recorder.children()) == 2 and recorder.num_fds() <= descriptors)
    assert private_bytes(recorder.pid) < 8 * MIB
    _, orphans = kernels_account(recorder.pid)
    seconds, faults = map(sum, zip(*kernels_account(shell), orphans))
    assert wrapper.finish().returncode == 7
    totals = rv.summary()["totals"]
    # Each of the kernel's times is rounded down to 10 ms, and the shell has yet to exit.
    assert totals["cpu_seconds"] == pytest.approx(seconds - helpers[0], abs=0.08)
    assert totals["minor_faults"] == pytest.approx(faults - helpers[1], abs=50)


def with_1024_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


def test_2000_processes_that_all_send_marks_are_seen_with_1024_descriptors(rv):
    crowd = """if True:
        import os, runvitals
        ready, tell = os.pipe()
        for _ in range(2000):
            if os.fork() == 0:
                runvitals.step()
                os.write(tell, b"x")
                os.read(0, 1)
                os._exit(0)
        for _ in range(2000):
            os.read(ready, 1)
        print(os.getpid(), flush=True)
        os.read(0, 1)
        os._exit(7 + sum(os.wait()[1] for _ in range(2000)))
    """
    options = {"preexec_fn": with_1024_descriptors}
    wrapper = rv.start("record", "-q", "-i", "1s", sys.executable, "-Sc", crowd, **options)
    parent = psutil.Process(int(wrapper.line()))
    family = [parent, *parent.children()]
    truth = {
        "processes": 2001,
        "threads": 2001,
        "descriptors": sum(one.num_fds() for one in family),
        "rss_bytes": pytest.approx(sum(one.memory_info().rss for one in family), rel=0.01),
    }

    def figures():
        metrics = rv.wait_for_summary(lambda live: True)["metrics"]
        return {name: (metrics[name] or {}).get("final") for name in truth}

    wait_until(lambda: figures() == truth)
    assert wrapper.finish().returncode == 7
    summary = rv.summary()
    assert (summary["state"], summary["steps"]["count"]) == ("finished", 1)
    assert any("later ones are not recorded" in text for text in summary["recorder"]["notices"])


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
    assert summary["steps"]["count"] == 10_000
    kept = {phase["name"]: phase["count"] for phase in summary["phases"]}
    workers = collections.Counter(name.split()[0] for name in kept)
    # Whichever workers came first, their first names are kept, cut to 200 bytes.
    first = [f"{one} {number} " * 30 for one, count in workers.items() for number in range(count)]
    assert len(first) == 256
    assert kept == {name[:200]: 1 for name in first}
    assert any("more than 256 names" in text for text in summary["recorder"]["notices"])
    assert sum(file.stat().st_size for file in rv.folder.glob("run/*.vitals")) < MIB
