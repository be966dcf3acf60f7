"""Each example does its job unchanged, however it is run."""

import sys

import pytest
from migration import CHECKS, Examples

SETTINGS = {
    "alone": {"has_gpus": True},
    "under record": {"has_gpus": True, "is_wrapped": True},
    "disabled": {"has_gpus": True, "is_disabled": True},
    "no GPU": {"has_gpus": False},
}


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("check", CHECKS)
def test_the_example_runs(rv, check, setting):
    check(Examples(rv, sys.executable, **SETTINGS[setting]))
    runs = list(rv.folder.glob("runvitals-runs/*"))
    assert len(runs) in {"under record": [1], "disabled": [0]}.get(setting, [0, 1])
