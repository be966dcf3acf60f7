"""Jobs under a real Slurm."""

import os
import shlex
import sys

import pytest
from findings import ids, line_of, the
from harness import PROGRAM, python, wait_until
from ranks import Training, trainers
from slurm import Slurm

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Slurm(tmp_path_factory.mktemp("slurm"))
    yield cluster
    cluster.close()


@pytest.fixture
def slurm(cluster, rv):
    rv.env.update(cluster.environment)
    return cluster


def test_a_slow_and_then_hung_rank_is_traced_to_its_lines(slurm, rv):
    record = [PROGRAM, "record", "--hang-after", "3s"]
    job = Training(rv, ["srun", "--unbuffered", "-n3", *record, sys.executable])
    job.order("slow")
    job.finding("straggler")
    job.order("hang")
    said = job.said("runvitals: critical: hang")
    assert "The one that stands out is rank 1" in said
    assert "fetch_lock" in said
    slurm.run("scancel", "--partition=all")
    rest = job.process.finish().stderr
    assert "runvitals: critical: hang" not in rest

    summary = rv.wait_for_summary(lambda live: live["state"] != "running")
    assert len(summary["attempts"]) == 1
    assert trainers(summary) == [0, 1, 2]
    assert ids(summary, "warning") == ["hang", "straggler"]
    for finding, function, line in [
        ("straggler", "augment", "The slow line"),
        ("hang", "fetch_lock", "The hung line"),
    ]:
        evidence = the(summary, finding)["evidence"]
        assert (evidence["rank"], evidence["function"]) == (1, function)
        assert evidence["line"] == line_of(line, "ranked_training.py")
    groups = the(summary, "hang")["evidence"]["groups"]
    assert [(one["ranks"], one["in_collective"]) for one in groups] == [
        ("0, 2", True),
        ("1", False),
    ]
    assert summary["ranks"][1]["oddities"][:2] == ["hang", "straggler"]


def test_tasks_agree_on_a_run_print_one_summary_and_count_their_host_once(slurm, rv):
    task = python("import time; data = b'x' * (100 << 20); time.sleep(1.2)")
    done = rv.spawn("srun", "-n4", "--mem=8G", PROGRAM, "record", *task).finish()
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Ended with exit code 0") == 1
    assert "4 ranks" in done.stderr

    (run,) = (rv.folder / "runvitals-runs").iterdir()
    assert run.name.isdigit()
    summary = rv.summary()
    (host,) = summary["hosts"]
    assert trainers(summary) == [0, 1, 2, 3]
    for figures in (summary, host):
        assert figures["metrics"]["host_cpus"]["max"] == os.cpu_count()
        assert figures["limits"]["cpu_cores"] <= len(os.sched_getaffinity(0))
        assert 400 << 20 < figures["metrics"]["memory_bytes"]["max"] < 450 << 20


def test_a_requeued_job_gets_its_signal_once_and_gains_an_attempt(slurm, rv):
    task = python("""
        import os, signal, time
        name = f"task-{os.environ['SLURM_PROCID']}-{os.environ.get('SLURM_RESTART_COUNT', 0)}"
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        open(name, "w").close()
        if "SLURM_RESTART_COUNT" not in os.environ:
            signal.sigwait([signal.SIGTERM])
            # A forwarded copy would come a tenth of a second later.
            again = signal.sigtimedwait([signal.SIGTERM], 1)
            open(name, "w").write("twice" if again else "once")
    """)
    step = shlex.join(["srun", str(PROGRAM), "record", *task])
    job = rv.spawn("sbatch", "--parsable", "--requeue", "-n2", "--wrap", step).line()
    first = [rv.folder / f"task-{task}-0" for task in (0, 1)]
    wait_until(lambda: all(path.exists() for path in first))
    slurm.run("scontrol", "requeue", job)
    assert [wait_until(path.read_text) for path in first] == ["once", "once"]

    def has_finished_again():
        slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now", check=False)
        return not slurm.run("squeue", "--noheader")

    wait_until(has_finished_again)
    summary = rv.summary(job)
    assert [one["number"] for one in summary["attempts"]] == [1, 2]
    assert (trainers(summary), ids(summary, "warning")) == ([0, 1], [])
    earlier = rv.summary(job, "--attempt", "1")
    assert (trainers(earlier), ids(earlier)) == ([0, 1], ["terminated"])
