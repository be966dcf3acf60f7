"""`runvitals compare` with more than two runs. tests/unit has the statistics."""

import json
import re
import sys

import pytest
from gpu_job import words
from harness import Workspace

JOB = """
import sys, time, runvitals
for step in range(50):
    time.sleep(0.01)
    if step % int(sys.argv[2]) == 0:
        with runvitals.phase("evaluate"):
            time.sleep(0.03)
    runvitals.step()
sys.exit(sys.argv[3] == "--seed=0")
"""
OFTEN = ("often-1", "often-2", "often-3")
SELDOM = ("seldom-1", "seldom-2", "seldom-3")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Three seeds each of a job that evaluates often and seldom, and a seed 0 that fails."""
    rv = Workspace(tmp_path_factory.mktemp("repeats"))
    (rv.folder / "job.py").write_text(JOB)
    started = []
    for folder in (*OFTEN, *SELDOM, "seldom-0"):
        name, seed = folder.split("-")
        every = 1 if name == "often" else 5
        labels = ("--name", f"{name}\x1b", "--tag", f"every={every}")
        job = (sys.executable, "job.py", "--every", every, f"--seed={seed}")
        started.append(rv.start("record", "-qo", folder, *labels, *job))
    for one in started:
        one.finish()
    yield rv
    rv.close()


def compare(rv, *arguments):
    return json.loads(rv.run("compare", "--json", *arguments).stdout)


def directories(groups):
    return [tuple(run["directory"] for run in group["runs"]) for group in groups]


@pytest.mark.alone
def test_repeats_are_found_and_measure_the_noise(runs):
    mixed = [name for pair in zip(OFTEN, SELDOM) for name in pair]
    found = compare(runs, *mixed, "seldom-0")
    assert directories(found["groups"]) == [OFTEN, SELDOM]
    assert "seldom-0 has not ended well, so it is left out" in found["notes"][0]
    [changes] = found["comparisons"]
    assert compare(runs, *OFTEN, "vs", *SELDOM)["comparisons"] == [changes]
    step = changes["figures"]["step_seconds"]
    assert (step["verdict"], step["noise_source"]) == ("lower", "measured")
    [phase] = changes["phases"]
    assert (phase["count"]["before"], phase["count"]["after"]) == (50, 10)
    assert phase["count"]["verdict"] == phase["total_seconds"]["verdict"] == "lower"
    assert [(one["key"], one["before"], one["after"]) for one in changes["labels"]] == [
        (None, "--every 1", "--every 5"),
        ("every", "1", "5"),
    ]


@pytest.mark.alone
def test_the_text_says_what_was_done(runs):
    def text(*operands):
        shown = runs.run("compare", *operands).stdout
        assert "\x1b" not in shown
        assert max(map(len, shown.splitlines())) <= 100
        return words(shown)

    pair = text(OFTEN[0], SELDOM[0])
    assert "Before: often\\x1b (often-1)" in pair
    assert "arguments --every 1 --every 5 tag every 1 5" in pair
    assert "count 50 10 -40" in pair
    assert "noise between runs is assumed" in pair
    assert "noise was measured" in text(*OFTEN, "vs", SELDOM[0])
    assert "so they are taken as repeats" in text(*OFTEN)
    assert "For group 3, with too few repeats, it is assumed" in text(
        *OFTEN[:2], "vs", *SELDOM, "vs", OFTEN[2]
    )
    assert "differ in arguments, tag every" in text(OFTEN[0], SELDOM[0], "vs", *OFTEN[1:])


@pytest.mark.alone
def test_wrong_calls(runs):
    assert "on each side of vs" in runs.run("compare", *OFTEN, "vs", status=2).stderr
    assert "named twice" in runs.run("compare", *OFTEN, "./often-1/", status=2).stderr


def test_a_repeat_that_failed_before_its_first_step_is_left_out(runs):
    runs.run("record", "-qo", "crashed", "false", status=1)
    since = ("--since", "first-step")
    text = runs.run("compare", *OFTEN, "vs", *SELDOM, "crashed", *since).stdout
    assert re.search(r"crashed.* left out", words(text))


def test_a_failed_run_gets_no_verdict_among_several_groups(runs):
    text = runs.run("compare", "often-1", "vs", "seldom-1", "vs", "seldom-0").stdout
    rows = re.findall(r"^  3  .*", text, re.MULTILINE)
    assert rows
    assert all(row.endswith("failed or unfinished") for row in rows)
