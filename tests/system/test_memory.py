"""Memory figures against the kernel's exact account, on jobs that share pages in many ways."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import pytest
from harness import JOBS, MIB, PROGRAM, python
from jobs.memory_shapes import exact_memory

NOBODY = 65534
# The promise is for a job that stays at its peak this long. Most are measured far sooner.
SECONDS_AT_PEAK = 2
SECONDS_FOR_A_PROCESS = 0.025
SIZES = ["small", "large"]

# The least that each job in memory_shapes.py must hold, in MiB.
SHAPES = {
    "forked": 256,
    "copied": 556,
    "scattered": 256 + 4 * 12_000 * 4096 // MIB,
    "private_pages": 500,
    "churning": 256,
    "parent_rewrites": 400,
    "parent_frees": 300,
    "nested": 300,
    "sparse": 480,
    "only_read": 440,
    "huge_pages": 512,
    "first_bytes_of_huge_pages": 128,
    "generations": 300,
    "moved": 150,
    "ranks_with_segments": 192,
    "segment_mapped_twice": 100,
    "two_hundred": 256,
    "many_workers": 448,
    "one_segment": 256,
    "segment_slices": 270,
    "many_segments": 304,
    "named_segment": 88,
    "runs_commands": 256,
}


def sample_at_peak(rv, job, *run):
    """Returns the job's exact account of itself, once it has been sampled in that state."""
    truth = json.loads(job.line())

    def is_measured(summary):
        held = sampled_until(summary) - truth["time"]
        now = summary["metrics"]["memory_bytes"]["final"] / truth["memory_bytes"]
        promised = max(SECONDS_AT_PEAK, SECONDS_FOR_A_PROCESS * len(summary["processes"]))
        return held > promised or (held > 0.2 and abs(now - 1) < 0.02)

    rv.wait_for_summary(is_measured, *run)
    return with_latest_account(truth)


def with_latest_account(truth):
    """The job may have grown since: reading a fork's Python state copies a few of its pages."""
    latest = exact_memory(truth["pids"])["memory_bytes"]
    return {**truth, "highest_bytes": max(truth["memory_bytes"], latest)}


def sampled_until(summary):
    return datetime.fromisoformat(summary["last_sample_at"].replace("Z", "+00:00")).timestamp()


def record_to_end(rv, job, *run):
    truth = sample_at_peak(rv, job, *run)
    ended = job.finish()
    assert ended.returncode == 0, ended.stderr
    return truth, rv.summary(*run)


def assert_true_peak(summary, truth):
    metrics = summary["metrics"]
    peak = metrics["memory_bytes"]["max"]
    assert 0.95 * truth["memory_bytes"] <= peak <= 1.05 * truth["highest_bytes"]
    assert metrics["shared_memory_bytes"]["max"] == pytest.approx(
        truth["shared_memory_bytes"], abs=0.05 * truth["memory_bytes"]
    )


@pytest.fixture(scope="module", autouse=True)
def neighbours():
    """Shares the cgroup that the jobs run in, so that its figure cannot stand for theirs."""
    script = "for n in $(seq 17); do cat <&3 & done 3<&0; wait"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE):
        yield


@pytest.fixture
def record_unprivileged(rv):
    """Records a shape as an ordinary user, who may be unable to reach the checkout."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = shutil.copy(PROGRAM, folder)
        for script in ("memory_shapes.py", "memory_trees.py"):
            shutil.copy(JOBS / script, folder)
        interpreter, user = sys.executable, {}
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
            interpreter = "/usr/bin/python3"
            user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}

        def record(*job):
            run = folder / "run"
            command = [program, "record", "-q", "-o", run, interpreter, *job]
            return record_to_end(rv, rv.spawn(*command, cwd=folder, **user), run)

        yield record


# A small job's anonymous memory is read exactly, whatever its shape, so a few shapes will do.
SMALL_SHAPES = ["first_bytes_of_huge_pages", "generations", "moved", "two_hundred", "runs_commands"]


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        *((one, "small") for one in SMALL_SHAPES),
        *((one, "large") for one in SHAPES if one != "two_hundred"),
    ],
)
def test_the_peak_is_true_for_an_ordinary_user(record_unprivileged, shape, size):
    truth, summary = record_unprivileged("memory_shapes.py", shape, size)
    assert truth["memory_bytes"] >= SHAPES[shape] * MIB
    assert_true_peak(summary, truth)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("seed", range(int(os.environ.get("MEMORY_SEEDS", "6"))))
def test_the_peak_of_a_random_tree_is_true_or_within_its_range(record_unprivileged, seed, size):
    truth, summary = record_unprivileged("memory_trees.py", seed, size)
    peak = summary["metrics"]["memory_bytes"]["max"]
    top = (summary["metrics"]["memory_upper_bytes"] or {"max": peak})["max"]
    assert 0.95 * peak < truth["highest_bytes"]
    assert truth["memory_bytes"] < 1.05 * (top if size == "large" else peak)


def test_versions_of_a_page_that_cannot_be_told_apart_give_a_range(rv, record_unprivileged):
    truth, summary = record_unprivileged("memory_shapes.py", "same_generations", "large")
    peak, top = (summary["metrics"][name]["max"] for name in ("memory_bytes", "memory_upper_bytes"))
    assert 0.95 * peak < truth["highest_bytes"]
    assert truth["memory_bytes"] < 1.05 * top
    run = summary["directory"]
    assert f"the peak was between {peak / MIB:.0f} MiB and this" in rv.run("summary", run).stdout
    budget = f"metrics.memory_bytes.max={(peak + top) // 2}"
    assert "and may be" in rv.run("check", run, "--max", budget, status=1).stdout


def test_spawned_workers_are_counted_and_listed(rv):
    job = rv.start("record", "-q", sys.executable, JOBS / "memory_shapes.py", "spawned")
    truth, summary = record_to_end(rv, job)
    assert_true_peak(summary, truth)
    peaks = sorted((each["peak_memory_bytes"] or 0 for each in summary["processes"]), reverse=True)
    for peak, touched in zip(peaks, [200, 200, 200, 200, 100]):
        assert touched * MIB < peak < (touched + 25) * MIB
    assert summary["metrics"]["memory_bytes"]["max"] > 900 * MIB


def test_a_pytorch_data_loader(rv):
    job = rv.start("record", "-q", sys.executable, JOBS / "memory_loader.py")
    truth, summary = record_to_end(rv, job)
    assert_true_peak(summary, truth)
    assert summary["metrics"]["rss_bytes"]["max"] > 1.5 * truth["memory_bytes"]


@pytest.mark.parametrize("shape", ["copied", "nested"])
def test_attaching_finds_what_was_shared_and_copied_before(rv, shape):
    job = rv.spawn(sys.executable, JOBS / "memory_shapes.py", shape)
    truth = json.loads(job.line())
    rv.run("attach", "-q", "--duration", "0.5s", job.pid)
    assert_true_peak(rv.summary(), with_latest_account(truth))


def test_the_parts_of_a_library_are_not_taken_for_copies_of_each_other(rv):
    code = "print(open('/proc/self/status').read().split('RssFile:')[1].split()[0]); input()"
    job = rv.start("record", "-q", sys.executable, "-uc", code)
    truth = int(job.line()) * 1024
    started = time.time()
    summary = rv.wait_for_summary(lambda live: sampled_until(live) > started + 1)
    assert summary["metrics"]["mapped_file_bytes"]["final"] == pytest.approx(truth, rel=0.2)


def test_mapped_files_are_counted_once_and_apart(rv):
    # The test's own folder may be on a tmpfs, whose files are shared memory.
    with tempfile.TemporaryDirectory(dir=PROGRAM.parent.parent) as folder:
        command = [sys.executable, JOBS / "memory_shapes.py", "mapped_file"]
        truth, summary = record_to_end(
            rv, rv.start("record", "-q", *command, env={"TMPDIR": folder})
        )
    assert_true_peak(summary, truth)
    assert 128 * MIB < summary["metrics"]["mapped_file_bytes"]["max"] < 160 * MIB


def test_the_files_of_later_workers_count_though_the_first_ones_add_none(rv):
    job = rv.start("record", "-q", *python("""
        import mmap, os, sys, tempfile
        for number in range(11):
            if os.fork() == 0:
                if number >= 6:
                    with tempfile.TemporaryFile() as file:
                        file.write(bytes(40 << 20))
                        data = mmap.mmap(file.fileno(), 0)
                    data[:: mmap.PAGESIZE]
                sys.stdin.read()
                os._exit(0)
        for _ in range(11):
            os.wait()
    """), env={"TMPDIR": str(PROGRAM.parent.parent)})  # fmt: skip
    rv.wait_for_summary(lambda live: live["metrics"]["mapped_file_bytes"]["max"] > 190 * MIB)
    job.finish()


def test_a_spike_between_samples_shows_in_peak_rss(rv):
    spike = "data = b'x' * (300 << 20); del data"
    parent = """
        import subprocess, sys
        input()
        subprocess.run([sys.executable, "-c", sys.argv[1] + "; print(flush=True); input()"])
    """
    job = rv.start("record", "-q", "-i", "1h", *python(parent, spike))
    rv.wait_for_summary(bool)
    job.say()
    job.line()
    job.say()
    assert job.finish().returncode == 0
    summary = rv.summary()
    assert summary["metrics"]["memory_bytes"]["max"] < 100 * MIB
    assert 300 * MIB < summary["metrics"]["peak_rss_bytes"]["max"] < 330 * MIB


def test_a_spike_belongs_to_the_process_that_had_it(rv):
    job = rv.spawn(
        *python("""
            import os, sys
            if os.fork() == 0:
                data = b"x" * (300 << 20)
                del data
                print(os.getpid())
            sys.stdin.read()
        """)
    )
    worker = int(job.line())
    rv.run("attach", "-q", "--duration", "0.1s", job.pid)
    summary = rv.summary()
    peaks = {each["pid"]: each["peak_rss_bytes"] for each in summary["processes"]}
    assert 300 * MIB < peaks[worker] < 330 * MIB
    assert peaks[job.pid] < 30 * MIB
    assert summary["metrics"]["memory_bytes"]["max"] < 30 * MIB
