"""`--since first-step`, on recordings of real jobs."""

import json
import sys

import pytest
from replay import Replay

SINCE = ("--since", "first-step")


def start_up_seconds(summary):
    return sum(part["seconds"] for part in summary["time_budget"] if part["activity"] == "start-up")


@pytest.mark.parametrize(
    "name", ["budget-plain", "budget-lightning", "budget-fsdp", "marks", "marks-on-two-tasks"]
)
def test_it_leaves_out_start_up_and_no_step(name):
    run = Replay(name)
    whole, training = run.summary(), run.summary(*SINCE)
    assert training["steps"]["count"] == whole["steps"]["count"] > 0
    assert training["duration_seconds"] < whole["duration_seconds"]
    assert start_up_seconds(training) <= 0.1 * start_up_seconds(whole) + 0.1


def test_without_steps_the_stacks_tell_and_it_says_so():
    run = Replay("budget-jax")
    whole, training = run.summary(), run.summary(*SINCE)
    assert start_up_seconds(training) < 0.1 * start_up_seconds(whole)
    assert training["duration_seconds"] > 0.7 * whole["duration_seconds"]
    assert "No steps were counted" in run.text("summary", *SINCE)
    exported = run.execute(run.program, "export", run.name, "-f", "folded", *SINCE)
    assert b"No steps were counted" in exported.stderr


@pytest.mark.parametrize(
    "command",
    ["summary", "report", "stacks", "top", "export -f csv", "check --fail-on info", "compare leak"],
)
def test_a_job_that_never_trains_gets_the_remedy(command):
    run = Replay("leak")
    done = run.execute(run.program, *command.split(), run.name, *SINCE)
    assert done.returncode == 1
    assert b"has no first step" in done.stderr
    assert b"--since 30s" in done.stderr


def test_wrong_calls():
    run = Replay("budget-plain")
    early = run.execute(run.program, "summary", run.name, *SINCE, "--until", "0.1s")
    assert b"--until must be later" in early.stderr
    misspelt = run.execute(run.program, "summary", run.name, "--since", "first_step")
    assert b"or first-step" in misspelt.stderr


def test_compare_finds_it_in_each_run_and_so_does_python():
    run = Replay("budget-plain")
    run.copy_in("budget-lightning")
    done = run.execute(run.program, "compare", run.name, "budget-lightning", "--json", *SINCE)
    duration = json.loads(done.stdout)["figures"]["duration_seconds"]
    assert duration["before"] == run.summary(*SINCE)["duration_seconds"]
    load = "runvitals.load('budget-lightning', since='first-step')['duration_seconds']"
    loaded = run.execute(sys.executable, "-c", f"import runvitals; print({load})")
    assert duration["after"] == float(loaded.stdout)
