"""Jobs that met a real limit of the kernel's. See scenarios/kernel.py."""

import pytest
from findings import ids, the
from harness import MIB
from replay import Replay


def test_a_quota_that_is_far_too_small_is_named():
    summary = Replay("cpu-quota-too-small").summary()
    assert ids(summary, "warning") == ["cpu-throttled"]
    assert the(summary, "cpu-throttled")["evidence"]["limit_cores"] == 0.3


@pytest.mark.parametrize(
    "name", ["cpu-quota-just-enough", "file-cache-at-the-limit", "shm-with-room"]
)
def test_reaching_a_limit_without_harm_is_no_finding(name):
    assert ids(Replay(name).summary(), "warning") == []


def test_an_oom_kill_names_the_victim_and_the_limit():
    summary = Replay("oom-kill").summary()
    assert ids(summary) == ["oom-kill"]
    evidence = the(summary, "oom-kill")["evidence"]
    assert (evidence["limit_bytes"], evidence["probable"]) == (64 * MIB, False)
    assert evidence["pid"] == summary["processes"][0]["pid"]


def test_of_two_tasks_in_one_cgroup_the_one_that_the_kernel_killed_is_named():
    summary = Replay("oom-kill-of-one-task").summary()
    assert ids(summary) == ["oom-kill"]
    assert the(summary, "oom-kill")["evidence"]["rank"] == 1


def test_an_oom_kill_that_the_job_outlives_names_the_victim_and_its_stack():
    evidence = the(Replay("oom-kill-outlived").summary(), "oom-kill")["evidence"]
    assert (evidence["process"], evidence["function"]) == ("python3", "grow")
    assert evidence["growth_bytes_per_second"] > 0


def test_a_kill_beside_a_neighbours_oom_kill_is_no_oom_kill():
    summary = Replay("oom-kill-of-a-neighbour").summary()
    assert (summary["totals"]["host_oom_kills"], ids(summary)) == (1, ["killed"])


def test_a_recording_that_stops_at_the_limit_is_a_probable_oom_kill():
    summary = Replay("oom-kill-of-the-cgroup").summary()
    evidence = the(summary, "oom-kill")["evidence"]
    assert summary["state"] == "interrupted"
    assert (evidence["probable"], evidence["function"]) == (True, "grow")


@pytest.mark.parametrize(
    ("name", "severity"), [("shm-overfilled", "critical"), ("shm-filled", "warning")]
)
def test_a_full_dev_shm_is_critical_only_if_a_process_dies_of_it(name, severity):
    (found,) = Replay(name).summary()["findings"]
    assert (found["id"], found["severity"]) == ("shm-full", severity)
    assert found["evidence"]["limit_bytes"] == 8 * MIB
