"""`runvitals compare` on real jobs. The statistics have tests of their own in tests/unit."""

import json
import sys

import pytest
from gpu_job import words
from harness import GIB, JOBS, MIB, Workspace


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Runs `usual` and `again`, and `worse`, which loads slowly, holds more and fails."""
    workspace = Workspace(tmp_path_factory.mktemp("compare"))
    settings = {"usual": (0.01, 20, 0), "again": (0.01, 20, 0), "worse": (0.06, 120, 3)}
    job = (sys.executable, JOBS / "tunable_training.py")
    for started in [workspace.start("record", "-qo", n, *job, *s) for n, s in settings.items()]:
        started.finish()
    yield workspace
    workspace.close()


def compare(rv, *arguments):
    return json.loads(rv.run("compare", "--json", *arguments).stdout)


def verdicts(items, key):
    return {item[key]: item["verdict"] for item in items}


@pytest.mark.alone
def test_two_runs_of_one_job_differ_only_by_noise(runs):
    same = compare(runs, "usual", "again")
    rows = [*same["figures"].values(), *same["phases"], *same["functions"]]
    assert [row for row in rows if row["verdict"] in ("higher", "lower")] == []
    for name in ("step_seconds", "duration_seconds", "peak_memory_bytes"):
        assert same["figures"][name]["verdict"] == "within noise"
    energy = same["figures"]["gpu_energy_joules"]
    assert {energy[key] for key in ("before", "after", "change", "noise")} == {None}
    assert (energy["verdict"], energy["reason"]) == ("unknown", "It was not measured in any run.")
    assert same["figures"]["step_seconds"]["noise_source"] == "assumed"


@pytest.mark.alone
def test_a_planted_change_shows_and_is_traced_to_its_function(runs):
    changed = compare(runs, "usual", "worse")
    figures = changed["figures"]
    for name in ("step_seconds", "duration_seconds", "peak_memory_bytes"):
        assert figures[name]["verdict"] == "higher"
    assert figures["step_seconds"]["change"] == pytest.approx(0.05, rel=0.2)
    assert figures["step_seconds"]["after"] == runs.summary("worse")["steps"]["seconds"]["mean"]
    assert figures["peak_memory_bytes"]["change"] == pytest.approx(100 * MIB, rel=0.05)
    assert verdicts(changed["phases"], "name") == {
        "load\x1b[31m": "higher",
        "train": "within noise",
    }
    first, *others = changed["functions"]
    assert (first["function"], first["line"], first["verdict"]) == ("load", 10, "higher")
    assert first["change"] == pytest.approx(3, rel=0.3)
    assert not {"higher", "lower"} & set(verdicts(others, "function").values())


@pytest.mark.alone
def test_the_text_says_what_came_and_went(runs):
    text = runs.run("compare", "usual", "worse").stdout
    assert "New: failed" in text
    assert "The second run has not ended well" in words(text)
    assert "load\\x1b[31m" in text
    assert max(map(len, text.splitlines())) <= 100
    assert "Gone: failed" in runs.run("compare", "worse", "usual").stdout
    assert "failed" not in runs.run("compare", "worse", "usual", "--ignore", "failed").stdout


def test_two_attempts_on_a_gpu(rv, machine):
    gpu = machine.driver().add_gpu()
    for load, memory in ((30, 2 * GIB), (90, 8 * GIB)):
        gpu.set(utilization=load, power_milliwatts=3000 * load)
        job = machine.record("-o", "runvitals-runs/job", "--gpus", "0")
        gpu.hold(job.pid, memory, load)
        rv.wait_for_summary(
            lambda live: live["state"] == "running" and live["duration_seconds"] > 2
        )
        job.finish()
    figures = compare(rv, "job@1", "job@2")["figures"]
    use, memory = figures["gpu_utilization_percent"], figures["peak_gpu_memory_bytes"]
    assert (use["before"], use["after"], use["verdict"]) == (30, 90, "higher")
    assert (memory["change"], memory["verdict"]) == (6 * GIB, "higher")
    assert figures["gpu_energy_joules"]["verdict"] == "higher"
    assert "RUN@1" in compare(rv, "job", "job")["notes"][0]
    assert rv.summary("job@1")["attempt"] == 1
    assert "no attempt 3" in rv.run("compare", "job@1", "job@3", status=1).stderr


def test_brief_runs_give_no_verdict(rv):
    for name in ("a", "b"):
        rv.run("record", "-qo", name, "-i", "10s", "true")
    brief = compare(rv, "a", "b")
    assert {figure["verdict"] for figure in brief["figures"].values()} == {"unknown"}
    assert "too few samples" in brief["notes"][0]
    assert "too short" in brief["figures"]["duration_seconds"]["reason"]
    assert "Run for longer" in words(rv.run("compare", "a", "b").stdout)
    assert "name two runs" in rv.run("compare", "a", status=2).stderr
    assert "'c' is not a run" in rv.run("compare", "a", "c", status=1).stderr
