"""Recordings made by earlier releases still open, whole."""

import json

import pytest
from harness import ROOT


def assert_holds(actual, expected, path=""):
    """A key may be added, but no figure may change or go."""
    if isinstance(expected, dict):
        for key in expected:
            assert_holds(actual[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, item in enumerate(expected):
            assert_holds(actual[index], item, f"{path}.{index}")
    else:
        assert actual == (
            pytest.approx(expected, abs=2e-6) if isinstance(expected, float) else expected
        ), path


def with_corrections(summary, rows):
    """The release gave as initial memory that of the command before it had loaded its program."""
    for metrics in [summary["metrics"], *(host["metrics"] for host in summary["hosts"])]:
        for name in ("memory_bytes", "shared_memory_bytes", "mapped_file_bytes", "rss_bytes"):
            metrics[name]["initial"] = int(rows[1][name])
    return summary


@pytest.mark.parametrize("name", ["format-1", "format-1-indexed"])
def test_a_golden_recording_reads_as_it_did(rv, name):
    run = ROOT / "tests/golden" / name
    expected = json.loads((run / "summary.json").read_text())
    if name == "format-1":
        expected = with_corrections(expected, rv.rows(run))
    assert_holds(rv.summary(run), expected)
    folded = rv.run("export", run, "--format", "folded").stdout
    assert sorted(folded.splitlines()) == sorted((run / "stacks.folded").read_text().splitlines())
    assert len(rv.rows(run)) == rv.summary(run)["recorder"]["samples"]
