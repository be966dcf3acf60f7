"""Why a job ended, and what it left behind or asked for in vain. See scenarios/endings.py."""

import signal

import pytest
from findings import ids, the
from harness import MIB
from replay import Replay

WRAPPERS = ["", "-in-a-shell"]


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_a_killed_job_is_named_with_its_last_stack(number, wrapper):
    run = Replay(number.name.lower() + wrapper)
    summary = run.summary()
    assert ids(summary) == ids(summary, "critical") == ["killed"]
    (found,) = summary["findings"]
    assert (found["evidence"]["pid"], found["evidence"]["signal"]) == (run.truth["pid"], number)
    assert found["evidence"]["function"] == "wait_to_die"
    assert ("unknown" in found["message"]) == (number == signal.SIGKILL)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", ["sigterm", "sigint"])
def test_a_request_to_stop_is_only_information(name, wrapper):
    summary = Replay(name + wrapper).summary()
    assert (ids(summary), ids(summary, "warning")) == (["terminated"], [])


@pytest.mark.parametrize("finding", ["killed", "failed"])
def test_the_first_rank_to_die_is_named_and_not_those_torn_down(finding):
    summary = Replay(f"rank-{finding}").summary()
    assert ids(summary) == [finding]
    assert the(summary, finding)["evidence"]["rank"] == 1


def test_a_failure_is_not_blamed_on_harmless_deaths_around_it():
    run = Replay("failure-beside-harmless-deaths")
    summary = run.summary()
    assert ids(summary) == ids(summary, "critical") == ["failed"]
    evidence = the(summary, "failed")["evidence"]
    assert (evidence["pid"], evidence["exit_code"]) == (summary["processes"][1]["pid"], 1)
    assert evidence["function"] == "check_batch"
    # The last sample may be from the read just before the raising line.
    assert evidence["line"] in (run.truth["line"] - 1, run.truth["line"])


@pytest.mark.parametrize("code", [0, 1])
def test_a_job_that_catches_a_request_to_stop_has_not_failed(code):
    assert ids(Replay(f"caught-sigterm-exit-{code}").summary()) == ["terminated"]


@pytest.mark.parametrize(
    ("name", "finding"),
    [
        ("caught-sigusr1-exit-1", "failed"),
        ("caught-sigusr1-exit-0", "terminated"),
        ("caught-sigusr1-and-sigterm", "terminated"),
    ],
)
def test_a_warning_signal_excuses_no_failure(name, finding):
    assert ids(Replay(name).summary()) == [finding]


@pytest.mark.parametrize(
    "place", ["beside-a-helper", "after-a-tolerated-one", "before-a-clean-up", "in-a-pipe"]
)
def test_a_failure_is_traced_through_a_shell_script(place):
    run = Replay(f"failure-{place}")
    summary = run.summary()
    assert ids(summary) == ["failed"]
    assert the(summary, "failed")["evidence"]["pid"] == run.truth["pid"]


def test_a_child_killed_on_purpose_is_no_finding():
    assert ids(Replay("child-killed-on-purpose").summary()) == []


def test_a_crash_that_the_job_outlives_is_a_warning():
    run = Replay("child-crashes")
    found = the(run.summary(), "killed")
    assert (found["severity"], found["evidence"]["pid"]) == ("warning", run.truth["pid"])


def test_a_dead_recorder_gives_no_verdict():
    summary = Replay("recorder-killed").summary()
    assert (summary["state"], ids(summary)) == ("interrupted", [])


def survivors(summary):
    return [one["pid"] for one in the(summary, "survivors")["evidence"]["processes"]]


def test_a_survivor_is_named_but_not_a_helper_that_follows_its_parent():
    assert ids(Replay("helper-follows-its-parent").summary()) == []
    run = Replay("survivor")
    assert survivors(run.summary()) == run.truth["survivors"]


def test_a_loader_worker_that_hung_survives_but_its_idle_sibling_does_not():
    run = Replay("loader-worker-hangs")
    assert the(run.while_running().summary(), "hang")["evidence"]["pid"] == run.truth["pid"]
    assert survivors(run.summary()) == [run.truth["pid"]]


def test_an_oversized_request_is_judged_only_from_a_whole_run():
    run = Replay("request-oversized")
    found = the(run.summary(), "oversized-request")
    suggested = found["evidence"]["suggested_memory_bytes"]
    assert 1.2 * run.truth["held_bytes"] < suggested <= 320 * MIB
    assert f"`--mem={suggested // MIB}M` on each node" in found["advice"]
    assert ids(run.while_running().summary()) == []
    assert ids(run.summary("--since", "0.5")) == []


@pytest.mark.parametrize(
    ("name", "found"), [("request-snug", []), ("request-of-a-failed-job", ["failed"])]
)
def test_a_snug_request_or_that_of_a_failed_job_is_not_oversized(name, found):
    run = Replay(name)
    assert (ids(run.while_running().summary()), ids(run.summary())) == ([], found)
