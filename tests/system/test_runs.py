"""Where runs go, what they hold, and how they are found again."""

import os
import shutil
import signal
import time

import pytest
from harness import python, wait_until


def test_a_second_attempt_is_kept_beside_the_first(rv):
    rv.record("-o", "runvitals-runs/a", "sh", "-c", "exit 1", status=1)
    (first,) = (rv.folder / "runvitals-runs/a").glob("*.vitals")
    before = first.read_bytes()
    summary = rv.record("-o", "runvitals-runs/a", "true")
    assert first.read_bytes() == before
    assert [(a["number"], a["exit"]["code"]) for a in summary["attempts"]] == [(1, 1), (2, 0)]
    assert summary["command"] == ["true"]
    assert rv.summary("a", "--attempt", 1)["command"][0] == "sh"
    assert "its last is attempt 2" in rv.run("summary", "--attempt", 3, status=1).stderr
    assert len(list(first.parent.glob("aggregate_resource_usage*.csv"))) == 2


def test_runs_that_start_together_get_a_directory_each(rv):
    jobs = [rv.start("record", "-q", "true") for _ in range(6)]
    assert [job.finish().returncode for job in jobs] == [0] * 6
    assert len(list(rv.folder.glob("runvitals-runs/*-true*/attempt-1.*.vitals"))) == 6


def test_a_schedulers_job_id_names_the_run(rv):
    rv.run("record", "-q", "true", env={"SLURM_JOB_ID": "731", "RUNVITALS_DIR": "else where"})
    assert rv.summary("else where/731")["state"] == "finished"


def test_a_run_is_found_by_any_ordinary_name(rv):
    rv.record("-o", "runvitals-runs/z", "echo", "old")
    rv.record("-o", "runvitals-runs/a", "echo", "new")
    (file,) = rv.folder.glob("runvitals-runs/z/*.vitals")
    for name in ("z", "runvitals-runs/z/", file, file.parent):
        assert rv.summary(name)["command"] == ["echo", "old"]
    for newest in ((), ("runvitals-runs",)):
        assert rv.summary(*newest)["command"] == ["echo", "new"]


def test_a_missing_run_is_explained(rv):
    assert "runvitals record COMMAND" in rv.run("summary", status=1).stderr
    assert "No such file" in rv.run("summary", "nowhere", status=1).stderr
    assert "no .vitals file" in rv.run("summary", ".", status=1).stderr


def test_secrets_and_most_variables_are_not_stored(rv):
    arguments = ["--hf-token=hunter2", "--api-key", "hunter2", "https://me:hunter2@example.org/x"]
    job = rv.start(
        "record",
        "sh",
        "-c",
        "sh -c 'read x' sh \"$@\"; true",
        "sh",
        *arguments,
        env={"MINE": "hunter2"},
    )
    rv.wait_for_summary(lambda live: any("read x" in p["command"] for p in live["processes"]))
    shown = job.finish().stderr + rv.run("summary", "--json").stdout
    assert "--hf-token=***" in shown
    assert "hunter2" not in shown
    assert not any(b"hunter2" in file.read_bytes() for file in rv.folder.glob("*/*/*"))


@pytest.mark.alone
def test_killing_the_recorder_loses_at_most_a_second(rv):
    job = rv.start("record", "-q", "cat")
    rv.wait_for_summary(lambda live: live["duration_seconds"] > 0.5)
    recorder = job.helper("rv-recorder")
    # The worst moment is just before a write, so the time between writes is what can be lost.
    (file,) = rv.folder.glob("*/*/*.vitals")
    writes = set()
    wait_until(lambda: writes.add(file.stat().st_mtime) or len(writes) > 3)
    times = sorted(writes)
    assert min(later - earlier for earlier, later in zip(times, times[1:])) < 1
    os.kill(recorder, signal.SIGKILL)
    killed = time.time()
    summary = rv.wait_for_summary(lambda live: live["state"] == "interrupted")
    started = file.parent.stat().st_mtime
    assert started + summary["duration_seconds"] > killed - 1
    assert job.poll() is None


def test_a_run_that_is_deleted_comes_back_and_the_job_is_unharmed(rv):
    job = rv.start("record", "-o", "run", *python("input(); exit(3)"))
    rv.wait_for_summary(lambda live: True, "run")
    wait_until((rv.folder / "run/aggregate_resource_usage.csv").exists)
    shutil.rmtree(rv.folder / "run")
    job.say()
    done = job.finish()
    assert done.returncode == 3
    assert "Ended with exit code 3" in done.stderr
    summary = rv.summary("run")
    assert (summary["exit"]["code"], len(summary["processes"])) == (3, 1)


def test_since_and_until_narrow_the_figures(rv):
    job = rv.start("record", "-q", *python("""
        import time
        input()
        big = b"x" * (200 << 20)
        while time.process_time() < 0.6: pass
        print(); input()
    """))  # fmt: skip
    idle = rv.wait_for_summary(lambda live: live["duration_seconds"] > 1)["duration_seconds"]
    job.say()
    job.line()
    rv.wait_for_summary(lambda live: live["totals"]["cpu_seconds"] >= 0.6)
    job.say()
    job.finish()
    whole, before, after = (
        rv.summary(),
        rv.summary("--until", idle),
        rv.summary("--since", f"{idle}s"),
    )
    assert (
        before["metrics"]["memory_bytes"]["max"]
        < 50 << 20
        < 200 << 20
        < after["metrics"]["memory_bytes"]["max"]
    )
    for figure in (lambda s: s["totals"]["cpu_seconds"], lambda s: s["duration_seconds"]):
        assert figure(before) + figure(after) == pytest.approx(figure(whole), abs=1e-4)
    assert min(float(row["elapsed_seconds"]) for row in rv.rows("--since", idle)) >= idle - 1e-4
    assert "past the end" in rv.run("summary", "--since", "1h", status=1).stderr
