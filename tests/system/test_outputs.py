"""The summary and the exports, through the programs that people read them with."""

import io
import os
import re
import sys

import pandas
import pytest
from harness import GIB, MIB, ROOT, Workspace, python, wait_until
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

HOLDS_MEMORY = python('big = b"x" * (128 << 20); print(); input()')
STATISTICS = ["initial", "mean", "final", "min", "max", "p50", "p95"]


def curves(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {tag: events.Scalars(tag) for tag in events.Tags()["scalars"]}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A finished run, whose TensorBoard curves were seen to grow while it was live."""
    rv = Workspace(tmp_path_factory.mktemp("outputs"))
    job = rv.start("record", "--tensorboard", "tb", "--log-every", "300ms", *HOLDS_MEMORY)
    job.line()
    held = rv.wait_for_summary(lambda live: live["metrics"]["memory_bytes"]["final"] > 128 * MIB)
    assert held["state"] == "running"
    live = rv.folder / "tb/runvitals"
    wait_until(lambda: live.exists() and len(curves(live).get("CPU/Load_Percent", [])) >= 3)
    job.say()
    rv.printed = job.finish().stderr
    yield rv
    rv.close()


def test_the_json_has_the_documented_shape(recorded):
    summary = recorded.summary()
    documented = re.findall(r"^\| `(\w+)`", (ROOT / "docs/summary.md").read_text(), re.MULTILINE)
    assert set(summary) <= set(documented)
    assert summary["schema"] == 1
    assert set(summary["totals"]) >= {"cpu_seconds", "read_bytes", "written_bytes"}
    assert (summary["gpus"], summary["totals"]["gpu_energy_joules"]) == ([], None)
    assert summary["hosts"][0]["name"] == os.uname().nodename
    assert summary["hosts"][0]["metrics"] == summary["metrics"]
    for name, stats in summary["metrics"].items():
        if stats is not None:
            assert list(stats) == STATISTICS
            assert all(stats["min"] <= value <= stats["max"] for value in stats.values()), name
    elapsed = pandas.Timestamp(summary["last_sample_at"]) - pandas.Timestamp(summary["started_at"])
    assert elapsed.total_seconds() == pytest.approx(summary["duration_seconds"], abs=0.01)


def test_the_text_fits_one_screen_and_is_the_same_later(recorded):
    text = recorded.run("summary").stdout
    assert recorded.printed == "\n" + text
    assert len(text.splitlines()) <= 40
    assert max(map(len, text.splitlines())) <= 100
    assert re.search(r"Memory .* 1[34]\d MiB .*peak \d+% of", text)


def test_pandas_reads_the_csv_and_it_agrees_with_the_summary(recorded):
    recorded.run("export", "--format", "csv", "-o", "new folder/samples.csv")
    table = pandas.read_csv(recorded.folder / "new folder/samples.csv", parse_dates=["time"])
    summary = recorded.summary()
    assert table["time"].is_monotonic_increasing
    assert len(table) == summary["recorder"]["samples"]
    assert table["memory_bytes"].max() == summary["metrics"]["memory_bytes"]["max"]
    assert table["cpu_seconds"].iloc[-1] == summary["totals"]["cpu_seconds"]
    assert pandas.isna(table["memory_bytes"].iloc[-1]), "a job that has ended has no size"
    assert set(table.select_dtypes(exclude="number")) == {"time", "host"}


def test_the_csv_can_have_a_row_for_each_process(recorded):
    text = recorded.run("export", "--format", "csv", "--per-process").stdout
    table = pandas.read_csv(io.StringIO(text))
    (process,) = recorded.summary()["processes"]
    assert set(table["pid"]) == {process["pid"]}
    assert table["peak_rss_bytes"].max() == process["peak_rss_bytes"]


def test_every_column_is_defined(recorded):
    reference = recorded.run("metrics").stdout
    assert [column for column in recorded.rows()[0] if f"`{column}`" not in reference] == [
        "time",
        "elapsed_seconds",
        "host",
    ]


def test_tensorboard_reads_the_same_points_live_and_exported(recorded):
    live = curves(recorded.folder / "tb/runvitals")
    assert set(live) >= {"CPU/Load_Percent", "CPU/MemUtil_Percent", "Job/CPU_Cores", "Job/Mem_GB"}
    summary = recorded.summary()
    memory = live["Job/Mem_GB"]
    assert max(point.value for point in memory) == pytest.approx(
        summary["metrics"]["memory_bytes"]["max"] / GIB, rel=0.02
    )
    steps = [point.step for point in live["Job/CPU_Cores"]]
    assert steps == sorted(set(steps))
    assert steps[-1] == pytest.approx(summary["duration_seconds"] / 0.3, abs=1.5)
    recorded.run("export", "--format", "tensorboard", "--log-every", "300ms", "-o", "tb")
    assert curves(recorded.folder / "tb/runvitals-2") == live


def test_with_no_gpu_the_aggregate_csv_is_only_a_header(recorded):
    (file,) = recorded.folder.glob("*/*/aggregate_resource_usage.csv")
    assert file.read_text() == "gpu,metric,value\n"
    assert recorded.run("export", "--format", "aggregate-csv").stdout == file.read_text()


def test_a_failed_export_keeps_the_old_file(recorded):
    old = recorded.folder / "kept/old.csv"
    old.parent.mkdir()
    old.write_text("precious")
    recorded.run("export", "--format", "csv", "--per-process", "--since", "1h", "-o", old, status=1)
    assert (old.read_text(), os.listdir(old.parent)) == ("precious", ["old.csv"])
    assert (
        "No space" in recorded.run("export", "--format", "csv", "-o", "/dev/full", status=1).stderr
    )


def test_live_outputs_that_cannot_be_written_cost_only_a_warning(rv):
    options = ("--tensorboard", "/proc/tb", "--aggregate-csv", "/proc/a.csv")
    said = rv.run("record", *options, "sh", "-c", "exit 3", status=3).stderr
    assert (said.count("/proc/tb"), said.count("/proc/a.csv")) == (1, 1)
    assert "Ended with exit code 3" in said


def test_users_text_stays_text(rv):
    name = b'=1,"\x1b[2J\n)\xff'
    code = f"open('/proc/self/comm', 'wb').write({name!r}); print(); input()"
    job = rv.start("record", sys.executable, "-uc", code, "\x1b]0;title\x07")
    job.line()
    rv.wait_for_summary(lambda live: live["processes"][0]["name"] == '=1,"\x1b[2J\n)\ufffd')
    job.say()
    assert "\x1b" not in job.finish().stderr
    assert rv.rows("--per-process")[-1]["name"] == "'=1,\"\\x1b[2J\\n)\\xff"


def test_doctor_has_a_verdict_on_each_topic(rv):
    text = rv.run("doctor").stdout
    for topic in ("Recordings", "Processes", "Memory", "Limits", "Python stacks", "NVIDIA GPUs"):
        assert re.search(rf"^(ok|limited|missing|none) +{topic} ", text, re.MULTILINE), topic
    assert os.listdir(rv.folder) == []
    assert "Set RUNVITALS_DIR" in rv.run("doctor", env={"RUNVITALS_DIR": "/dev/null/runs"}).stdout
