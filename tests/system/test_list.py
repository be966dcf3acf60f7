"""Listing and pruning a folder of runs."""

import json
import os
import shutil

import pytest
from harness import PROGRAM, ROOT, python, with_clock
from terminal import Terminal

REPLAY = ROOT / "tests/replay"


def listed(rv, *arguments):
    return json.loads(rv.run("list", "--json", *arguments).stdout)


def names(rv, *arguments):
    return [run["name"] or os.path.basename(run["path"]) for run in listed(rv, *arguments)]


def folder_of(rv, name):
    return rv.folder / rv.summary(name)["directory"]


@pytest.fixture
def sweep(rv):
    (rv.folder / "job").write_text('[ "$2" != 0.3 ]')
    for name, lr, group in ("a", "0.1", "x"), ("b", "0.3", "x"), ("c", "0.2", "y"):
        tags = ("--tag", "sweep=lr", "--tag", f"group={group}")
        command = ("sh", "job", "--lr", lr, "--epochs", "3")
        rv.run("record", "-q", "--name", name, *tags, *command, status=int(name == "b"))
    return rv


def test_a_line_for_each_run_with_only_what_differs(sweep):
    heading, *lines = sweep.run("list").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["a", "b", "c"]
    assert heading.split()[-3:] == ["Finding", "Tags", "Arguments"]
    assert lines[1].split()[-4:] == ["failed", "group=x", "--lr", "0.3"]
    assert ["failed" in line for line in lines] == [False, True, False]


def test_filters_and_their_errors(sweep):
    assert names(sweep, "--tag", "group=x", "--tag", "sweep=lr") == ["a", "b"]
    assert names(sweep, "--state", "finished", "--sort", "name", "--reverse") == ["c", "a"]
    assert names(sweep, "--state", "failed,running") == ["b"]
    assert "secret" in sweep.run("list", "--tag", "password=x", status=2).stderr
    assert "matches" in sweep.run("list", "--tag", "group=z").stdout
    assert "duration, memory" in sweep.run("list", "--sort", "speed", status=2).stderr
    assert "nowhere" in sweep.run("list", "nowhere", status=1).stderr
    assert "runvitals record" in sweep.run("list", env={"RUNVITALS_DIR": "later"}).stdout


def test_python_gives_the_same_list_and_a_table(sweep):
    (sweep.folder / "runvitals-runs/stray").mkdir()
    code = """
        import json, runvitals
        print(json.dumps(runvitals.runs()))
        print(*[run["name"] for run in runvitals.runs(tags={"group": "x"}, state="finished")])
        table = runvitals.runs("runvitals-runs", sort="name").to_pandas().set_index("name")
        print(*table.loc["b", ["tags.group", "state", "findings"]], table["started_at"].dt.tz)
        print(len(table), len(runvitals.runs(tags={"group": "z"}).to_pandas()))
        for wrong in {"sort": "speed"}, {"folder": "nowhere"}:
            try:
                runvitals.runs(**wrong)
            except (ValueError, OSError) as error:
                print(type(error).__name__)
    """
    done = sweep.spawn(*python(code)).finish()
    everything, *rest = done.stdout.splitlines()
    assert json.loads(everything) == listed(sweep)
    assert rest == ["a", "x failed ['failed'] UTC", "4 0", "ValueError", "OSError"], done.stderr


def test_figures_are_the_summarys_whether_read_or_cached(rv):
    for name in "budget-ignite", "budget-jax", "cuda-checkpoints":
        shutil.copytree(REPLAY / name, rv.folder / "runs" / name)
    first = listed(rv, "runs", "--sort", "step")
    assert listed(rv, "runs", "--sort", "step_seconds") == first
    times = [run["step_seconds"] for run in first]
    assert times[:2] == sorted(times[:2])
    assert times[2] is None
    for run in first:
        summary = rv.summary(run["path"])
        for key in "name", "tags", "command", "state", "exit", "started_at", "duration_seconds":
            assert run[key] == summary[key]
        assert run["peak_memory_bytes"] == summary["metrics"]["memory_bytes"]["max"]
        assert run["step_seconds"] == (summary["steps"]["seconds"] or {}).get("mean")
        assert [one["id"] for one in run["findings"]] == [one["id"] for one in summary["findings"]]
        use = [gpu["metrics"]["utilization_percent"]["mean"] for gpu in summary["gpus"]]
        expected = pytest.approx(sum(use) / len(use), abs=0.01) if use else None
        assert run["gpu_utilization_percent"] == expected
    assert any(run["gpu_utilization_percent"] and run["findings"] for run in first)


def test_a_finished_run_is_listed_without_reading_it_until_it_changes(sweep):
    before = listed(sweep)
    (file,) = folder_of(sweep, "a").glob("*.vitals")
    times = file.stat()
    file.write_bytes(b"x" * times.st_size)
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert listed(sweep) == before
    os.utime(file, (0, 0))
    assert listed(sweep)[-1]["state"] == "damaged"


def test_damage_and_stray_folders_are_marked_lines(sweep):
    a, b, c = (folder_of(sweep, name) for name in "abc")
    (a / ".listing").write_bytes((a / ".listing").read_bytes()[:-9])
    file = next(b.glob("*.vitals"))
    file.unlink()
    os.mkfifo(file)
    file = next(c.glob("*.vitals"))
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0xFF
    file.write_bytes(content)
    (a.parent / "notes").mkdir()
    (a.parent / "notes.txt").touch()

    found = [(run["state"], bool(run["problem"])) for run in listed(sweep)]
    assert found == [
        ("finished", False),
        ("finished", True),
        ("damaged", True),
        ("not-a-run", True),
    ]
    lines = sweep.run("list").stdout.splitlines()[1:]
    assert ["damaged" in line for line in lines] == [False, True, True, False]
    assert lines[3].split() == ["notes", "not", "a", "run"]


def test_prune_needs_a_rule_or_a_yes_and_a_known_exception(sweep):
    assert "--older-than" in sweep.run("prune", status=2).stderr
    assert "empty" in sweep.run("prune", "", "--yes", status=2).stderr
    assert "nothing was deleted" in sweep.run("prune", "--except", "d", status=1).stderr
    assert "would delete 3 runs" in sweep.run("prune", "--dry-run").stdout
    assert "nothing to delete" in sweep.run("prune", "--older-than", "1h").stdout
    assert names(sweep) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("rule", "left"),
    [
        (["--keep", "1"], ["c"]),
        (["--keep", "1", "--tag", "group=x"], ["b", "c"]),
        (["--state", "failed"], ["a", "c"]),
        (["--except", "a"], ["a"]),
        (["b", "--yes"], ["a", "c"]),
        (["--yes"], []),
    ],
)
def test_prune_deletes_what_it_shows(sweep, rule, left):
    sweep.run("report", "a")
    shown = sweep.run("prune", *rule).stdout.splitlines()[1:-2]
    assert sorted([line.split()[0] for line in shown] + left) == ["a", "b", "c"]
    assert names(sweep) == left


def test_prune_leaves_nothing_of_a_run_with_several_tasks_and_attempts(rv):
    for restart in "0", "1":
        job = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_RESTART_COUNT": restart}
        job |= {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2"}
        tasks = [rv.start("record", "-q", "true", env={**job, "SLURM_PROCID": n}) for n in "01"]
        assert [task.finish().returncode for task in tasks] == [0, 0]
    assert (rv.folder / "runvitals-runs/7/claims").is_dir()
    rv.run("prune", "--yes")
    assert os.listdir(rv.folder / "runvitals-runs") == []


def test_prune_by_age_keeps_the_newest_however_old(sweep):
    command = [*with_clock("+31d"), PROGRAM, "prune", "--older-than", "30d", "--keep", "2"]
    assert sweep.spawn(*command).finish().returncode == 0
    assert names(sweep) == ["b", "c"]


def test_prune_leaves_all_that_is_unfinished_or_not_ours(sweep):
    a, b, c = (folder_of(sweep, name) for name in "abc")
    theirs = [
        a / "model.pt",
        a / "report.html",
        a / "claims/2024.01/x",
        a / ".listing_of_shards",
        a.parent / "data/x.csv",
    ]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("precious")
    b.rename(sweep.folder / "elsewhere")
    b.symlink_to(sweep.folder / "elsewhere")
    file = next(c.glob("*.vitals"))
    file.write_bytes(file.read_bytes()[:-9])
    # Its last attempt has finished, but not its first.
    job = sweep.start("record", "-q", "-o", a.parent / "live", "--name", "live", "cat")
    sweep.wait_for_summary(lambda _: True, "live")
    sweep.run("record", "-q", "-o", a.parent / "live", "--name", "live", "true")

    said = sweep.run("prune", "--keep", "0").stdout
    assert "holds other files" in said
    assert "Leaving 2 runs" in said
    assert "Deleted 1 run." in said
    assert {path.read_text() for path in theirs} == {"precious"}
    assert sorted(names(sweep)) == sorted([a.name, "b", "c", "data", "live"])
    assert job.finish().returncode == 0


@pytest.mark.parametrize(("answer", "left"), [("\n", 3), ("\x04", 3), ("Y\n", 0)])
def test_prune_asks_on_a_terminal(sweep, answer, left):
    terminal = Terminal(sweep, (PROGRAM, "prune"))
    terminal.expect(r"(?s)--lr 0.2.*Delete 3 runs \(.*B\)\? \[y/N\] ")
    terminal.type(answer)
    assert terminal.process.wait() == 0
    terminal.close()
    assert len(names(sweep)) == left


def test_prune_keeps_a_run_that_gained_an_attempt_while_it_asked(sweep):
    terminal = Terminal(sweep, (PROGRAM, "prune"))
    terminal.expect(r"\[y/N\] ")
    sweep.run("record", "-q", "-o", folder_of(sweep, "b"), "--name", "b", "true")
    terminal.type("y\n")
    terminal.expect("has changed")
    assert terminal.process.wait() == 1
    terminal.close()
    assert names(sweep) == ["b"]
