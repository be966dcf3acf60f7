"""A watch under `runvitals record`: its options are honoured, and it stays a part of that run."""

import shutil
import socket

from findings import the
from harness import PROGRAM
from inside import ask, hear, job
from otlp_receiver import Receiver

from monitoring import Endpoint


def under_record(rv, code, *options):
    return rv.spawn(PROGRAM, "record", "-q", "-o", "outer", *options, *job(code))


def ends_quietly(process):
    done = process.finish()
    return (done.returncode, done.stderr) == (0, "")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_its_options_are_honoured_and_leave_no_second_run(rv):
    port = free_port()
    code = f"""
        options = dict(tensorboard="logs", aggregate_csv="gpus.csv", status_file="status")
        with runvitals.watch(interval=0.01, stack_rate=0, prometheus={port}, **options) as run:
            runvitals.step()
            until(lambda: run.latest()["elapsed_seconds"] > 0.5)
            tell()
            input()
        tell(run.summary(), str(run.path), str(run.report()), os.getpid())
    """
    process = under_record(rv, code, "-i", "1h")
    hear(process)
    assert Endpoint(f"http://127.0.0.1:{port}/metrics").scrape().value("job_processes") == 1
    process.say()
    summary, path, report, pid = hear(process)
    assert ends_quietly(process)
    assert path == summary["directory"] == str(rv.folder / "outer")
    assert report == f"{path}/report.html"
    assert summary["recorder"]["samples"] > 5
    assert summary["recorder"]["stack_samples"] == 0
    assert {one.name for one in rv.folder.iterdir()} == {"outer", "logs", "gpus.csv", "status"}
    outer = rv.summary("outer")
    assert [one["pid"] for one in outer["processes"]] == [pid]
    assert outer["steps"]["count"] == summary["steps"]["count"] == 1
    assert len(outer["attempts"]) == 1
    rv.run("prune", ".", "--keep", "0", "--yes")
    assert not (rv.folder / "outer").exists()


def test_an_output_makes_it_a_run_of_its_own_and_both_get_its_error(rv):
    code = """
        import contextlib
        with runvitals.watch() as joined, contextlib.suppress(KeyError):
            with runvitals.watch("mine") as run:
                raise KeyError("absent")
        tell(run.path.name, run.summary(), joined.summary())
    """
    name, *summaries = ask(rv, code, wrapped=True)
    assert name == "mine"
    assert [the(one, "failed")["evidence"]["error_type"] for one in summaries] == ["KeyError"] * 2


def test_an_output_that_record_writes_is_left_to_it(rv):
    port = free_port()
    code = f"""
        options = dict(tensorboard="./logs/", aggregate_csv="gpus.csv", status_file="status",
                       prometheus="127.0.0.1:{port}", prometheus_file="m.prom", otlp=sys.argv[1])
        with runvitals.watch("outer", **options) as run:
            tell(run.path.name)
    """
    with Receiver() as receiver:
        options = "--tensorboard logs --aggregate-csv gpus.csv --status-file status"
        options += f" --prometheus {port} --prometheus-file m.prom --otlp {receiver.url}"
        command = "record", "-q", "-o", "outer", *options.split(), *job(code), receiver.url
        done = rv.run(*command)
    assert (done.stdout, done.stderr) == ('["outer"]\n', "")
    assert len(list(rv.folder.rglob("*.vitals"))) == 1
    assert len(list(rv.folder.rglob("*tfevents*"))) == 1


def test_only_an_option_that_differs_from_records_needs_a_second_recorder(rv):
    options = [
        "--gpus",
        "none",
        "--hang-after",
        "1m",
        "--max-size",
        "1M",
        "--stack-rate",
        "0",
        "--tensorboard",
        "logs",
    ]
    same = "gpus='cpu', hang_after=60, max_size='1MiB', stack_rate=0, tensorboard='logs'"
    for more, recorders in ("log_every=1", 1), ("tensorboard_axis='steps'", 2):
        (rv.folder / "logs").mkdir()
        code = f"with runvitals.watch({same}, {more}): runvitals.step()"
        assert ends_quietly(under_record(rv, code, *options))
        assert len(list(rv.folder.rglob("*.vitals"))) == recorders
        assert len(list(rv.folder.rglob("*tfevents*"))) == recorders
        for folder in "logs", "outer":
            shutil.rmtree(rv.folder / folder)


def test_its_recorder_stores_no_more_than_record_may(rv):
    code = """
        with runvitals.watch(interval=0.01) as run:
            spin(0.1)
        tell(run.summary())
    """
    process = under_record(rv, code, "--no-arguments", "--stack-rate", "0")
    (summary,) = hear(process)
    assert ends_quietly(process)
    assert len(summary["command"]) == 2
    assert "spin" not in str(summary["command"]) + str(summary["processes"])
    assert summary["recorder"]["stack_samples"] == 0


def test_ranks_share_their_watches_outputs(rv):
    code = """
        import subprocess
        rank = "import runvitals; runvitals.watch(tensorboard='logs').start(); print(); input()"
        launch = dict(os.environ, TORCHELASTIC_RUN_ID="a", WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        ranks = [subprocess.Popen([sys.executable, "-uc", rank], env=dict(launch, RANK=n), **pipes)
                 for n in "01"]
        [one.stdout.readline() for one in ranks]
        tell([one.communicate(b"\\n") and one.returncode for one in ranks])
    """
    (rv.folder / "logs").mkdir()
    assert ask(rv, code, wrapped=True) == [0, 0]
    assert len(list(rv.folder.rglob("*tfevents*"))) == 1
    assert not (rv.folder / "runvitals-runs").exists()
