"""Findings across ranks and hosts. See scenarios/many_ranks.py."""

import statistics

import pytest
from findings import ids, the
from gpu_job import figure
from harness import GIB
from ranks import trainers
from replay import Replay


def test_training_under_two_agents_is_healthy_until_a_rank_is_killed():
    run = Replay("torchrun-rank-killed")
    healthy = run.while_running().summary()
    assert {"straggler", "hang"}.isdisjoint(ids(healthy))
    hosts = {one["rank"]: one["host"] for one in healthy["ranks"]}
    assert hosts == {0: "node0", 1: "node0", 2: "node1"}
    roles = [(one["role"], one["rank"]) for one in healthy["processes"] if one["role"]]
    assert roles.count(("launcher", None)) == 2
    assert {("loader worker", rank) for rank in range(3)} <= set(roles)

    summary = run.summary()
    assert ids(summary, "critical") == ["killed"]
    evidence = the(summary, "killed")["evidence"]
    assert (evidence["rank"], evidence["host"], evidence["signal"]) == (1, "node0", 9)


def test_the_rank_that_failed_is_named_in_the_attempt_that_torchrun_restarted():
    run = Replay("torchrun-restart")
    last, first = run.summary(), run.summary("--attempt", "1")
    assert (trainers(last), ids(last, "warning")) == ([0, 1], [])
    assert (trainers(first), ids(first, "warning")) == ([0, 1], ["failed"])
    assert the(first, "failed")["evidence"]["rank"] == 1


def test_a_rank_that_runs_out_of_data_is_named_beside_the_one_that_fails():
    evidence = the(Replay("rank-leaves-early").summary(), "failed")["evidence"]
    assert (evidence["rank"], evidence["early_rank"]) == (0, 1)


def test_a_hang_is_seen_through_the_heartbeats_of_torchruns_store():
    summary = Replay("torchrun-hang").while_running().summary()
    assert summary["totals"]["launcher_syscall_bytes"] > 0
    evidence = the(summary, "hang")["evidence"]
    assert (evidence["rank"], evidence["function"]) == (2, "read_lock")


def test_a_slow_and_then_hung_rank_is_traced_to_its_lines():
    run = Replay("rank-slow-then-hung")
    summary = run.summary()
    assert ids(summary, "warning") == ["hang", "straggler"]
    for finding, function, line in [
        ("straggler", "augment", run.truth["slow_line"]),
        ("hang", "fetch_lock", run.truth["hung_line"]),
    ]:
        evidence = the(summary, finding)["evidence"]
        assert (evidence["rank"], evidence["function"], evidence["line"]) == (1, function, line)
    groups = the(summary, "hang")["evidence"]["groups"]
    assert {one["ranks"]: one["in_collective"] for one in groups} == {"0, 2": True, "1": False}


def test_the_rank_that_stays_out_of_an_mpi_barrier_is_named():
    evidence = the(Replay("mpi-hang").while_running().summary(), "hang")["evidence"]
    assert evidence["rank"] == 1
    assert [one["ranks"] for one in evidence["groups"]] == ["0, 2", "1"]


def test_ranks_of_an_earlier_launch_are_not_taken_for_missing_ones():
    summary = Replay("mpi-second-launch-hangs").while_running().summary()
    assert [one["ranks"] for one in the(summary, "hang")["evidence"]["groups"]] == ["0-1"]


def test_a_late_rank_is_named_with_the_time_that_it_costs():
    run = Replay("mpi-straggler")
    *others, late = run.truth["relax_seconds"]
    lost_share = (late - statistics.mean(others)) / run.truth["loop_seconds"]
    for summary in (run.while_running().summary(), run.summary()):
        evidence = the(summary, "straggler")["evidence"]
        assert (evidence["rank"], evidence["function"]) == (2, "relax")
        assert evidence["share"] == pytest.approx(lost_share, abs=0.1)


@pytest.mark.parametrize("name", ["mpi-even", "mpi-coordinator"])
def test_even_ranks_or_a_coordinator_are_no_stragglers(name):
    summary = Replay(name).summary()
    assert (trainers(summary), ids(summary)) == ([0, 1, 2], [])
    assert [one["name"] for one in summary["processes"] if one["role"] == "launcher"] == ["mpirun"]


def test_a_dead_node_is_named_and_the_rest_can_be_read():
    run = Replay("node-lost")
    summary = run.summary()
    assert [host["state"] for host in summary["hosts"]] == ["finished", "interrupted", "finished"]
    assert ids(summary) == ["killed"]
    evidence = the(summary, "killed")["evidence"]
    assert (evidence["host"], evidence["rank"]) == ("node1", 1)


@pytest.mark.parametrize("skew", ["an-hour-ahead", "an-hour-behind", "seconds-ahead"])
def test_a_wrong_clock_makes_no_finding_and_hides_none(skew):
    run = Replay(f"clock-{skew}")
    live = run.while_running().summary()
    assert [host["state"] for host in live["hosts"]] == ["running"] * 3
    assert ids(live) == []
    assert live["duration_seconds"] < 600

    summary = run.summary()
    assert ids(summary) == ["killed"]
    assert the(summary, "killed")["evidence"]["rank"] == 1


def test_tasks_on_one_node_count_each_gpu_once_and_are_no_neighbours():
    summary = Replay("tasks-share-gpus").summary()
    assert [gpu["ownership"] for gpu in summary["gpus"]] == ["exclusive"] * 3
    assert figure(summary, "job_memory_bytes") == 8.5 * GIB
    assert figure(summary, "other_jobs_memory_bytes") == 0
    assert summary["totals"]["gpu_energy_joules"] < 3.3 * 100 * summary["duration_seconds"]
    assert [one["gpu_utilization_percent"] for one in summary["ranks"]] == [90, 80]
    assert ids(summary, "warning") == ["gpu-unused", "stray-context"]
    assert the(summary, "gpu-unused")["evidence"]["gpu"] == 2
    assert the(summary, "stray-context")["evidence"]["processes"][0]["rank"] == 1


@pytest.mark.parametrize(
    ("name", "found"), [("lightning-succeeds", []), ("lightning-fails", ["failed", "survivors"])]
)
def test_ranks_that_the_first_starts_as_lightning_does_may_finish_after_it(name, found):
    summary = Replay(name).summary()
    assert (trainers(summary), ids(summary)) == ([0, 1], found)


def test_a_leak_in_every_task_is_told_once():
    summary = Replay("every-task-leaks").summary()
    assert ids(summary) == ["memory-leak"]
    assert the(summary, "memory-leak")["evidence"]["others_alike"] == 4
