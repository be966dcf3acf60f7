"""CPU time, I/O and the other counters, against jobs that know their own."""

import os
import subprocess
import sys

import pytest
from harness import JOBS, LIBFAKETIME, MIB, PROGRAM, python

SHAPES = (sys.executable, "-S", JOBS / "cpu_shapes.py")


def truth(rv):
    lines = (rv.folder / "truth").read_text().splitlines()
    return {int(pid): float(seconds) for pid, seconds in map(str.split, lines)}


@pytest.mark.parametrize("shape", ["workers", "short_children", "nested", "daemons", "threads"])
def test_total_cpu_time_is_within_3_percent(rv, shape):
    summary = rv.record(*SHAPES, shape, input="\n")
    assert summary["totals"]["cpu_seconds"] == pytest.approx(sum(truth(rv).values()), rel=0.03)


def test_a_child_that_nobody_reaps_still_counts(rv):
    job = rv.start("record", "-q", *SHAPES, "unreaped")
    job.say()
    assert [job.line(), job.line()] == ["ready", "spun"]
    rv.wait_for_summary(lambda live: live["totals"]["cpu_seconds"] >= 1)
    job.say()
    job.finish()
    assert rv.summary()["totals"]["cpu_seconds"] == pytest.approx(sum(truth(rv).values()), rel=0.03)


def test_each_process_has_its_own_cpu_time_and_parent(rv):
    summary = rv.record(*SHAPES, "workers", input="\n")
    parent, *workers = summary["processes"]
    assert [worker["parent_pid"] for worker in workers] == [parent["pid"]] * 2
    assert parent["cpu_seconds"] < 0.2
    for worker in workers:
        # Its parent may reap it before its last moments are read.
        assert (
            truth(rv)[worker["pid"]] - 0.15
            < worker["cpu_seconds"]
            < truth(rv)[worker["pid"]] + 0.02
        )
    cores = summary["totals"]["cpu_seconds"] / summary["duration_seconds"]
    assert summary["metrics"]["cpu_cores"]["mean"] == pytest.approx(cores, rel=0.01)


def test_threads_that_share_one_cpu_wait_for_it(rv):
    cpu = min(os.sched_getaffinity(0))
    summary = rv.record("taskset", "-c", cpu, *SHAPES, "workers", input="\n")
    assert summary["limits"]["cpu_cores"] == summary["metrics"]["allowed_cpus"]["final"] == 1
    assert summary["metrics"]["cpu_cores"]["p50"] <= 1
    assert summary["totals"]["cpu_wait_seconds"] > 0.6


def test_threads_descriptors_and_faults_are_counted(rv):
    job = rv.start("record", "-q", *python("""
        import mmap, os, resource, threading
        for _ in range(6):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        files = [open(os.devnull) for _ in range(50)]
        pages = mmap.mmap(-1, 5000 * mmap.PAGESIZE)
        pages.write(bytes(len(pages)))
        print(len(os.listdir("/proc/self/fd")) - 1)
        input()
        print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt)
        os._exit(0)
    """))  # fmt: skip
    descriptors = int(job.line())
    live = rv.wait_for_summary(lambda live: live["metrics"]["descriptors"]["final"] == descriptors)
    assert live["metrics"]["threads"]["final"] == live["processes"][0]["peak_threads"] == 7
    job.say()
    faults = int(job.line())
    job.finish()
    assert rv.summary()["totals"]["minor_faults"] == pytest.approx(faults, rel=0.02)


def test_storage_io_of_reaped_children_counts_once(rv):
    file_system = subprocess.check_output(["stat", "-fc%T", rv.folder], text=True).strip()
    if file_system in ("tmpfs", "ramfs"):
        pytest.skip("the temporary folder is in memory, where nothing counts as storage I/O")
    job = """
        dd if=/dev/zero of=data bs=1M count=32 conv=fsync status=none
        dd if=data iflag=nocache count=0 status=none
        cat data data >/dev/null; rm data
    """
    totals = rv.record("sh", "-c", job)["totals"]
    assert totals["written_bytes"] == pytest.approx(32 * MIB, rel=0.03)
    assert totals["read_bytes"] == pytest.approx(32 * MIB, rel=0.03)


def test_the_recorders_own_processes_are_not_the_jobs(rv):
    job = rv.start("record", "-q", "cat")
    rv.wait_for_summary(lambda live: live["recorder"]["samples"] > 5)
    job.finish()
    summary = rv.summary()
    assert [process["name"] for process in summary["processes"]] == ["cat"]
    assert summary["totals"]["cpu_seconds"] < summary["recorder"]["cpu_seconds"]


def test_a_step_of_the_wall_clock_changes_nothing(rv):
    offset = rv.folder / "offset"
    offset.write_text("+0")
    faked = {
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "LD_PRELOAD": LIBFAKETIME,
    }
    job = rv.spawn(
        PROGRAM, "record", "-q", "env", "-u", "LD_PRELOAD", *SHAPES, "workers", env=faked
    )
    job.line()
    rv.wait_for_summary(lambda live: True)
    offset.write_text("-3600")
    job.say()
    job.finish()
    summary = rv.summary()
    assert len(summary["processes"]) == 3
    assert 0.6 < summary["duration_seconds"] < 600
    assert summary["metrics"]["cpu_cores"]["min"] >= 0


def test_ten_milliseconds_gives_a_hundred_ticks_a_second(rv):
    job = rv.start("record", "-q", "-i", "10ms", "cat")
    rv.wait_for_summary(lambda live: live["duration_seconds"] > 1)
    job.finish()
    summary = rv.summary()
    ticks = summary["recorder"]["samples"] + summary["recorder"]["missed_samples"]
    assert ticks == pytest.approx(100 * summary["duration_seconds"], abs=5)
    times = [float(row["elapsed_seconds"]) for row in rv.rows()]
    gaps = sorted(later - earlier for earlier, later in zip(times, times[1:]))
    assert gaps[len(gaps) // 2] == pytest.approx(0.01, rel=0.1)
