"""Runs with so many recordings that they are read from their indexes, and hardly replayed."""

import json
import re
import shutil
import struct
import subprocess

import pytest
from harness import BUILD, Workspace
from test_golden import assert_holds

LATE_RANK = 37
RUNS = {
    # Seconds, nodes, ranks on each, a recorder for each what, the late rank, the dead node, and
    # for how many seconds it has hung.
    "slow": (600, 8, 8, "rank", LATE_RANK),
    "even": (240, 8, 8, "rank"),
    "hung": (600, 8, 8, "rank", LATE_RANK, -1, 450),
    "paused": (400, 8, 8, "rank", LATE_RANK, -1, 250),
}
FRAME_HEAD = struct.Struct("<3sBIIH")
CHUNK_START, DETAIL, INDEX, TOTAL = 2, 3, 9, 10


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    rv = Workspace(tmp_path_factory.mktemp("wide"))
    for name, shape in RUNS.items():
        subprocess.run([BUILD / "bin/made_ranks", rv.folder / name, *map(str, shape)], check=True)
    return rv


def frames_in(content):
    """Yields each frame's kind, start and end."""
    offset = 0
    while offset < len(content):
        _, kind, size, _, _ = FRAME_HEAD.unpack_from(content, offset)
        start, offset = offset, offset + FRAME_HEAD.size + size
        yield kind, start, offset


def without_index(made, name):
    """Returns a copy of the run, as the first release would have written it."""
    copy = made.folder / f"{name}-plain"
    copy.mkdir()
    for file in (made.folder / name).iterdir():
        content = file.read_bytes()
        kept = [
            content[start:end]
            for kind, start, end in frames_in(content)
            if kind not in (INDEX, TOTAL)
        ]
        (copy / file.name).write_bytes(b"".join(kept))
    return copy.name


def blamed(summary):
    found = [one for one in summary["findings"] if one["severity"] != "info"]
    return {one["id"]: one["evidence"].get("rank") for one in found}


def share_read(made, run):
    """The kernel adds a child's reads to its parent's, so a shell can tell what was read."""
    script = '"$0" summary --json "$1" >/dev/null; cat /proc/$$/io'
    counts = subprocess.check_output(["sh", "-c", script, BUILD / "bin/runvitals", run], text=True)
    size = sum(file.stat().st_size for file in run.iterdir())
    return int(re.search(r"rchar: (\d+)", counts)[1]) / size


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("slow", {"straggler": LATE_RANK}),
        ("even", {}),
        ("hung", {"hang": LATE_RANK, "straggler": LATE_RANK}),
        ("paused", {"straggler": LATE_RANK}),
    ],
)
def test_the_index_changes_no_figure_and_no_finding(made, name, expected):
    indexed, plain = made.summary(name), made.summary(without_index(made, name))
    assert blamed(indexed) == expected
    assert_holds(indexed, json.loads(json.dumps(plain).replace(f"{name}-plain", name)))


def test_a_hang_that_is_mostly_skipped_has_its_length(made):
    (hang,) = (one for one in made.summary("hung")["findings"] if one["id"] == "hang")
    # It began in the third minute, which made steps and so counts as progress.
    assert (hang["start_seconds"], hang["end_seconds"]) == pytest.approx((180, 600), abs=0.1)
    assert hang["evidence"]["function"] == "log_samples"


def test_damage_where_a_rank_comes_to_its_wait_is_told_and_not_blamed(made):
    file = min(shutil.copytree(made.folder / "hung", made.folder / "damaged").glob("*.vitals"))
    content = bytearray(file.read_bytes())
    frames = list(frames_in(content))
    first_still_minute = [start for kind, start, _ in frames if kind == CHUNK_START][3]
    end = next(end for kind, start, end in frames if kind == DETAIL and start > first_still_minute)
    content[end - 1] ^= 1
    file.write_bytes(content)
    summary = made.summary("damaged")
    assert blamed(summary)["hang"] == LATE_RANK
    assert any("is damaged" in notice for notice in summary["recorder"]["notices"])


def test_a_summary_leaves_most_bytes_unread(made):
    assert share_read(made, made.folder / "slow") < 0.5


def test_a_limit_on_the_address_space_leaves_room_to_read(made):
    limited = ["prlimit", f"--as={300 << 20}", BUILD / "bin/runvitals"]
    assert "straggler" in subprocess.check_output(
        [*limited, "summary", made.folder / "slow"], text=True
    )


def test_the_last_stacks_are_those_of_the_hang(made):
    groups = made.run("stacks", "hung").stdout
    assert re.search(rf"rank {LATE_RANK}\b.*?log_samples", groups, re.DOTALL)
    assert "all_reduce" in groups
