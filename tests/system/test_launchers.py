"""Jobs under the real torchrun and Open MPI."""

import shlex
import sys

import pytest
from findings import ids, the
from harness import JOBS, PROGRAM, python
from ranks import LOOPBACK, Training, await_finding, trainers
from slurm import free_ports

TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]


def on_loopback(port):
    return ["--master-addr=127.0.0.1", f"--master-port={port}"]


def test_two_agents_make_one_healthy_run_until_a_rank_is_killed(rv):
    (port,) = free_ports(1)
    agents = [
        [
            *("env", f"RUNVITALS_HOST=node{node}", PROGRAM, "record", *TORCHRUN),
            *(
                "--nnodes=2",
                f"--node-rank={node}",
                "--nproc-per-node",
                2 - node,
                *on_loopback(port),
            ),
        ]
        for node in (0, 1)
    ]
    job = Training(rv, *agents)
    since = rv.summary()["duration_seconds"]
    healthy = rv.wait_for_summary(lambda live: live["duration_seconds"] > since + 4)
    assert {"straggler", "hang"}.isdisjoint(ids(healthy))
    assert [(one["rank"], one["host"]) for one in healthy["ranks"]] == [
        (0, "node0"),
        (1, "node0"),
        (2, "node1"),
    ]
    roles = [(one["role"], one["rank"]) for one in healthy["processes"] if one["role"]]
    assert roles.count(("launcher", None)) == 2
    assert {("loader worker", rank) for rank in range(3)} <= set(roles)

    job.order("die")
    printed = [agent.finish().stderr for agent in job.processes]
    assert sum(text.count("\nRun: ") for text in printed) == 1
    summary = rv.summary()
    assert len(list((rv.folder / "runvitals-runs").iterdir())) == len(summary["attempts"]) == 1
    assert ids(summary, "critical") == ["killed"]
    evidence = the(summary, "killed")["evidence"]
    assert (evidence["rank"], evidence["host"], evidence["signal"]) == (1, "node0", 9)


def test_a_hang_is_seen_through_the_heartbeats_of_torchruns_store(rv):
    rank = python("""
        import os, time
        def wait_for_peer():
            time.sleep(1000)
        def read_lock():
            time.sleep(1000)
        read_lock() if os.environ["RANK"] == "2" else wait_for_peer()
    """)
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    options = [*meeting, "--nproc-per-node=3", "--no-python"]
    job = rv.start("record", "--hang-after=2s", *TORCHRUN, *options, *rank)
    assert "runvitals: critical: hang\n" in iter(job.stderr.readline, "")
    summary = rv.summary()
    assert summary["totals"]["launcher_syscall_bytes"] > 0
    evidence = the(summary, "hang")["evidence"]
    assert (evidence["rank"], evidence["function"]) == (2, "read_lock")


def test_each_restart_by_torchrun_is_an_attempt(rv):
    rank = python("""
        import os, sys, time
        is_first_try = os.environ["TORCHELASTIC_RESTART_COUNT"] == "0"
        time.sleep(1000 if is_first_try and os.environ["RANK"] == "0" else 1)
        sys.exit(3 if is_first_try else 0)
    """)
    options = ["--nproc-per-node=2", "--max-restarts=1", "--monitor-interval=0.5", "--no-python"]
    done = rv.run("record", *TORCHRUN, *options, *on_loopback(*free_ports(1)), *rank)
    assert "(attempt 2 of 2)" in done.stderr

    last, first = rv.summary(), rv.summary("--attempt", "1")
    assert [one["exit"]["code"] for one in last["attempts"]] == [3, 0]
    assert (trainers(last), ids(last, "warning")) == ([0, 1], [])
    assert (trainers(first), ids(first, "warning")) == ([0, 1], ["failed"])
    assert the(first, "failed")["evidence"]["rank"] == 1
    assert last["totals"]["cpu_seconds"] < first["totals"]["cpu_seconds"]


def test_ranks_that_each_watch_themselves_make_one_run(rv):
    rank = python("""
        import os, runvitals
        with runvitals.watch() as run:
            data = b"x" * (50 << 20)
        assert [one["pid"] for one in run.summary().to_dict()["processes"]] == [os.getpid()]
    """)
    options = ["--nproc-per-node=3", *on_loopback(*free_ports(1)), "--no-python"]
    done = rv.spawn(*TORCHRUN, *options, *rank, env=LOOPBACK).finish()
    assert done.returncode == 0, done.stderr
    summary = rv.summary()
    assert (len(summary["attempts"]), trainers(summary)) == (1, [0, 1, 2])


def test_mpirun_gives_one_run_and_its_late_rank_is_named(rv):
    solver = [sys.executable, JOBS / "mpi_solver.py", 2]
    job = rv.spawn(*MPIRUN, "-n", 3, PROGRAM, "record", *solver)
    evidence = await_finding(rv, "straggler")["evidence"]
    assert (evidence["rank"], evidence["function"]) == (2, "relax")
    (rv.folder / "stop").touch()
    done = job.finish()
    assert (done.returncode, done.stderr.count("\nRun: ")) == (0, 1), done.stderr
    summary = rv.summary()
    assert (len(summary["attempts"]), trainers(summary)) == (1, [0, 1, 2])


@pytest.mark.parametrize("shape", ["-1", "tasks"])
def test_even_ranks_or_a_coordinator_are_no_stragglers(rv, shape):
    job = rv.start("record", *MPIRUN, "-n", 3, sys.executable, JOBS / "mpi_solver.py", shape)
    since = rv.wait_for_summary(lambda live: len(live["ranks"]) == 3)["duration_seconds"]
    rv.wait_for_summary(lambda live: live["duration_seconds"] > since + 4.5)
    (rv.folder / "stop").touch()
    assert job.finish().returncode == 0
    summary = rv.summary()
    assert trainers(summary) == [0, 1, 2]
    assert "straggler" not in ids(summary)
    assert [one["name"] for one in summary["processes"] if one["role"] == "launcher"] == ["mpirun"]


def test_ranks_of_an_earlier_launch_are_not_taken_for_missing_ones(rv):
    rank = python("import sys, time; time.sleep(float(sys.argv[1]))")
    launches = [
        shlex.join([*MPIRUN, "-n", str(count), *rank, time])
        for count, time in [(3, "1"), (2, "1000")]
    ]
    rv.start("record", "--hang-after=2s", "sh", "-c", "; ".join(launches))
    assert [one["ranks"] for one in await_finding(rv, "hang")["evidence"]["groups"]] == ["0-1"]
