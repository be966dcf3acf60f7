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


@pytest.mark.parametrize("version", [1])
def test_a_golden_recording_reads_as_it_did(rv, version):
    run = ROOT / f"tests/golden/format-{version}"
    assert_holds(rv.summary(run), json.loads((run / "summary.json").read_text()))
    folded = rv.run("export", run, "--format", "folded").stdout
    assert sorted(folded.splitlines()) == sorted((run / "stacks.folded").read_text().splitlines())
    assert len(rv.rows(run)) == rv.summary(run)["recorder"]["samples"]
