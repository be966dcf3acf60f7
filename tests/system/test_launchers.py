"""Recorders under the real torchrun and Open MPI make one run, and know each process's role.

test_findings_ranks.py has what is found in such runs.
"""

import sys

from harness import PROGRAM, python
from ranks import LOOPBACK, MPIRUN, on_loopback, trainers
from slurm import free_ports

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--no-python"]
# A rank that ends, with the code that is in it, once the file for its attempt exists.
RANK = python("""
    import os, pathlib, sys, time
    gate = pathlib.Path("end-" + os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"))
    while not (gate.exists() and gate.read_text()):
        time.sleep(0.05)
    sys.exit(int(gate.read_text()))
""")


def end_ranks(rv, ranks, attempt=1, code=0):
    """Waits until the recording has all the ranks of an attempt, and then lets them end."""
    rv.wait_for_summary(
        lambda live: len(live["attempts"]) == attempt and trainers(live) == list(range(ranks))
    )
    (rv.folder / f"end-{attempt - 1}").write_text(str(code))


def launchers(summary):
    return [one for one in summary["processes"] if one["role"] == "launcher"]


def test_two_agents_make_one_run_and_print_one_summary(rv):
    torchrun = [*TORCHRUN, "--nnodes=2", *on_loopback(*free_ports(1))]
    agents = [
        rv.start(
            *("record", *torchrun, f"--node-rank={node}", f"--nproc-per-node={2 - node}", *RANK),
            env={**LOOPBACK, "RUNVITALS_HOST": f"node{node}"},
        )
        for node in (0, 1)
    ]
    end_ranks(rv, 3)
    assert sum(agent.finish().stderr.count("\nRun: ") for agent in agents) == 1

    summary = rv.summary()
    assert len(list((rv.folder / "runvitals-runs").iterdir())) == len(summary["attempts"]) == 1
    hosts = {one["rank"]: one["host"] for one in summary["ranks"]}
    assert hosts == {0: "node0", 1: "node0", 2: "node1"}
    assert [one["rank"] for one in launchers(summary)] == [None, None]
    assert summary["totals"]["launcher_syscall_bytes"] > 0


def test_each_restart_by_torchrun_is_an_attempt(rv):
    options = ["--nproc-per-node=2", "--max-restarts=1", *on_loopback(*free_ports(1))]
    job = rv.start("record", *TORCHRUN, *options, *RANK)
    end_ranks(rv, 2, attempt=1, code=3)
    end_ranks(rv, 2, attempt=2)
    assert "(attempt 2 of 2)" in job.finish().stderr

    last, first = rv.summary(), rv.summary("--attempt", "1")
    assert [one["exit"]["code"] for one in last["attempts"]] == [3, 0]
    assert trainers(first) == trainers(last) == [0, 1]
    # Importing PyTorch, which is nearly all of the work, belongs to the first attempt.
    assert last["totals"]["cpu_seconds"] < first["totals"]["cpu_seconds"]


def test_ranks_that_each_watch_themselves_make_one_run(rv):
    rank = python("""
        import os, runvitals
        with runvitals.watch() as run:
            data = b"x" * (50 << 20)
        assert [one["pid"] for one in run.summary().to_dict()["processes"]] == [os.getpid()]
    """)
    options = ["--nproc-per-node=3", *on_loopback(*free_ports(1))]
    done = rv.spawn(*TORCHRUN, *options, *rank, env=LOOPBACK).finish()
    assert done.returncode == 0, done.stderr
    summary = rv.summary()
    assert (len(summary["attempts"]), trainers(summary)) == (1, [0, 1, 2])


def test_a_recorder_for_each_rank_of_mpirun_makes_one_run(rv):
    job = rv.spawn(*MPIRUN, "-n", 3, PROGRAM, "record", *RANK)
    end_ranks(rv, 3)
    done = job.finish()
    assert (done.returncode, done.stderr.count("\nRun: ")) == (0, 1), done.stderr
    summary = rv.summary()
    assert (len(summary["attempts"]), trainers(summary)) == (1, [0, 1, 2])


def test_a_recorder_around_mpirun_knows_it_for_the_launcher(rv):
    job = rv.start("record", *MPIRUN, "-n", 3, *RANK)
    end_ranks(rv, 3)
    assert job.finish().returncode == 0
    assert [one["name"] for one in launchers(rv.summary())] == ["mpirun"]
