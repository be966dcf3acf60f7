"""A run's name and tags, and the setup that is recorded with it."""

import os
import platform
import subprocess
import sys
from importlib.metadata import version

import pytest
from harness import is_alive, python, wait_until
from stacks import VERSIONS, interpreter

HOSTILE = ["../../out", "/etc/x", "..", "a b\n\x1b[31m<i>", "学習", "-rf", "x@2", "n" * 1000]


@pytest.mark.parametrize("name", HOSTILE)
def test_any_name_finds_its_run_and_stays_in_the_runs_folder(rv, name):
    rv.run("record", "-q", f"--name={name}", "--tag", f"key={name[:900]}", "true")
    rv.run("record", "-q", "true")
    assert os.listdir(rv.folder) == ["runvitals-runs"]
    assert len(list(rv.folder.glob("runvitals-runs/*/*.vitals"))) == 2
    summary = rv.summary("--", name)
    assert (summary["name"], summary["tags"]) == (name, {"key": name[:900]})
    for text in rv.run("summary", "--", name).stdout, rv.run("list").stdout:
        assert "\x1b" not in text
    assert len(rv.run("list").stdout.splitlines()) == 3


def test_flags_add_to_the_environment_and_secrets_are_masked(rv):
    env = {"RUNVITALS_NAME": "from-env", "RUNVITALS_TAGS": "sizes=1,2, lr=1,eq=a=b"}
    summary = rv.record("--tag=lr=2", "--tag", "api_key=hunter2hunter2", "true", env=env)
    assert summary["name"] == "from-env"
    assert summary["tags"] == {"sizes": "1,2", "lr": "2", "eq": "a=b", "api_key": "***"}
    assert rv.record("--name", "flag", "true", env=env)["name"] == "flag"


def test_a_bad_tag_is_refused_but_a_bad_variable_does_not_stop_the_job(rv):
    assert "KEY=VALUE" in rv.run("record", "--tag", "lr", "true", status=125).stderr
    assert "at most 1000" in rv.run("record", "--name", "n" * 1001, "true", status=125).stderr
    summary = rv.record("true", env={"RUNVITALS_TAGS": "fast,lr=1"})
    assert summary["tags"] == {"lr": "1"}
    assert any("RUNVITALS_TAGS" in notice for notice in summary["recorder"]["notices"])


def test_named_runs_of_one_slurm_job_are_apart_and_a_requeue_joins_its_own(rv):
    for name in "a b", "a/b", "a b":
        rv.run("record", "-q", "--name", name, "true", env={"SLURM_JOB_ID": "77"})
    assert [rv.summary(name)["attempt"] for name in ("a b", "a/b")] == [2, 1]
    for lr in "1", "2", "1":
        rv.run("record", "-q", "--tag", f"lr={lr}", "true", env={"SLURM_JOB_ID": "77"})
    lines = rv.run("list", "--tag", "lr=1", "--tag", "lr=2").stdout.splitlines()[1:]
    assert ["2 attempts" in line for line in lines] == [False, True]


def test_a_name_means_its_newest_run_and_may_follow_a_folder(rv):
    for status in 1, 2:
        rv.run("record", "-q", "--name=x", "sh", "-c", f"exit {status}", status=status)
    (rv.folder / "runvitals-runs").rename(rv.folder / "moved")
    assert rv.summary("moved/x")["exit"]["code"] == 2
    assert "runvitals list" in rv.run("summary", "x", status=1).stderr


def setup_once_known(rv, key, *command, **options):
    job = rv.start("record", "-q", "-o", rv.folder / key, *command, **options)
    rv.wait_for_summary(lambda live: live["setup"][key] is not None, key)
    assert job.finish().returncode == 0
    summary = rv.summary(key)
    assert len(summary["processes"]) == 1, "git is not part of the job"
    return summary["setup"]


def test_the_commit_of_the_script_and_whether_its_tree_is_dirty(rv):
    project = rv.folder / "project"
    project.mkdir()
    script = project / "train.py"
    script.write_text("import sys; sys.stdin.read()")

    def git(*words):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words]
        return subprocess.check_output(command, cwd=project, text=True).strip()

    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    (project / "untracked.log").touch()
    os.utime(script, (0, 0))  # This tempts git to refresh its index.
    index = (project / ".git/index").read_bytes()
    setup = setup_once_known(rv, "git_commit", sys.executable, script)
    assert (setup["git_commit"], setup["git_dirty"]) == (git("rev-parse", "HEAD"), False)
    assert (project / ".git/index").read_bytes() == index

    script.write_text("changed")
    assert setup_once_known(rv, "git_dirty", "cat", cwd=project)["git_dirty"] is True
    assert "git tree dirty" in rv.run("summary", "git_dirty").stdout
    assert set(rv.record("true")["setup"].values()) == {None}


def test_a_git_that_never_answers_holds_nothing_up(rv):
    (rv.folder / ".git").mkdir()
    git = rv.folder / "git"
    git.write_text("#!/bin/sh\nsleep 600 & echo $! >started; wait\n")
    git.chmod(0o755)
    os.mkfifo(rv.folder / "started")
    done = rv.run("record", "cat", "started", env={"PATH": f"{rv.folder}:{os.environ['PATH']}"})
    assert "survivors" not in done.stderr
    wait_until(lambda: not is_alive(int(done.stdout)))


@pytest.mark.parametrize("minor", [VERSIONS[0], VERSIONS[-1]])
def test_the_version_of_python(rv, minor):
    program = interpreter(minor)
    said = subprocess.check_output([program, "-V"], text=True).split()[1]
    code = "import select\nwhile not select.select([0], [], [], 0.001)[0]: pass"
    assert setup_once_known(rv, "python", program, "-c", code)["python"] == said


def test_the_version_of_pytorch_and_the_run_ids(rv):
    code = """
        import os, select, torch
        os.makedirs("wandb/offline-run-20260114_093000-a1-b2/logs")
        log = open("wandb/offline-run-20260114_093000-a1-b2/logs/debug.log", "w")
        while not select.select([0], [], [], 0.001)[0]: pass
    """
    setup = setup_once_known(rv, "wandb_run_id", *python(code), env={"MLFLOW_RUN_ID": "9f"})
    assert setup == {
        **dict.fromkeys(("git_commit", "git_dirty", "cuda", "driver")),
        **{"python": platform.python_version(), "pytorch": version("torch")},
        **{"wandb_run_id": "a1-b2", "mlflow_run_id": "9f"},
    }
