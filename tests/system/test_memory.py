"""Memory figures against the kernel's exact account, on jobs that share pages in many ways."""

import json
import os
import shutil
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import pytest
from harness import JOBS, MIB, PROGRAM, python

NOBODY = 65534
# How long a job stays at its peak, which the estimator needs to catch up with a burst.
SECONDS_AT_PEAK = 0.5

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
    rv.wait_for_summary(
        lambda summary: sampled_until(summary) > truth["time"] + SECONDS_AT_PEAK, *run
    )
    return truth


def sampled_until(summary):
    return datetime.fromisoformat(summary["last_sample_at"].replace("Z", "+00:00")).timestamp()


def record_to_end(rv, job, *run):
    truth = sample_at_peak(rv, job, *run)
    ended = job.finish()
    assert ended.returncode == 0, ended.stderr
    return truth, rv.summary(*run)


def assert_true_peak(summary, truth):
    metrics = summary["metrics"]
    assert metrics["memory_bytes"]["max"] == pytest.approx(truth["memory_bytes"], rel=0.05)
    assert metrics["shared_memory_bytes"]["max"] == pytest.approx(
        truth["shared_memory_bytes"], abs=0.05 * truth["memory_bytes"]
    )


@pytest.fixture
def record_unprivileged(rv):
    """Records a shape as an ordinary user, who may be unable to reach the checkout."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = shutil.copy(PROGRAM, folder)
        script = shutil.copy(JOBS / "memory_shapes.py", folder)
        interpreter, user = sys.executable, {}
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
            interpreter = "/usr/bin/python3"
            user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}

        def record(shape):
            run = folder / "run"
            command = [program, "record", "-q", "-o", run, interpreter, script, shape]
            return record_to_end(rv, rv.spawn(*command, cwd=folder, **user), run)

        yield record


@pytest.mark.parametrize("shape", SHAPES)
def test_the_peak_is_true_for_an_ordinary_user(record_unprivileged, shape):
    truth, summary = record_unprivileged(shape)
    assert truth["memory_bytes"] >= SHAPES[shape] * MIB
    assert_true_peak(summary, truth)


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
    assert_true_peak(rv.summary(), truth)


def test_mapped_files_are_counted_once_and_apart(rv):
    # The test's own folder may be on a tmpfs, whose files are shared memory.
    with tempfile.TemporaryDirectory(dir=PROGRAM.parent.parent) as folder:
        command = [sys.executable, JOBS / "memory_shapes.py", "mapped_file"]
        truth, summary = record_to_end(
            rv, rv.start("record", "-q", *command, env={"TMPDIR": folder})
        )
    assert_true_peak(summary, truth)
    assert 128 * MIB < summary["metrics"]["mapped_file_bytes"]["max"] < 160 * MIB


def test_a_spike_between_samples_shows_in_peak_rss(rv):
    spike = "data = b'x' * (300 << 20); del data"
    parent = """
        import subprocess, sys
        subprocess.run([sys.executable, "-c", sys.argv[1] + "; print(flush=True); input()"])
    """
    job = rv.start("record", "-q", "-i", "1h", *python(parent, spike))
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
