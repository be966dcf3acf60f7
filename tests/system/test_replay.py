"""Every output of each recording in tests/replay is as it was.

After a change that is meant to alter an output, run `scripts/replay freeze` and read the diff.
"""

import re

import frozen_outputs
import pytest
from harness import ROOT
from replay import RECORDINGS, Replay

NAMES = sorted(folder.name for folder in RECORDINGS.iterdir())


@pytest.mark.parametrize("name", NAMES)
def test_every_output_is_as_it_was(name):
    run = Replay(name)
    outputs = frozen_outputs.outputs_of(run, frozen_outputs.commands_for(run))
    assert frozen_outputs.as_text(outputs) == (RECORDINGS / name / "expected.txt").read_text()


def test_every_documented_finding_has_a_recording():
    documented = re.findall(
        r"^\| `([a-z-]+)` \| [A-Z]", (ROOT / "docs/findings.md").read_text(), re.M
    )
    expected = "".join((RECORDINGS / name / "expected.txt").read_text() for name in NAMES)
    assert set(re.findall(r'^  id: "(.*)"', expected, re.M)) == set(documented)
