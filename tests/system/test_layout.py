"""The source keeps the shape that docs/internals/development.md describes."""

import re

from harness import ROOT

ANALYSIS = ROOT / "src/analysis"
ORDER = [
    *("read", "series", "stacks", "summary"),
    *("findings", "findings/facts", "findings/rules", "findings/resolve", "findings/wording"),
    *("pipeline", "runs", "history", "compare"),
]


def included_folders(source):
    return set(re.findall(r'^#include "analysis/(.*)/[^/]*"', source.read_text(), re.M))


def test_each_folder_of_analysis_includes_only_those_before_it():
    sources = [path for path in ANALYSIS.rglob("*") if path.is_file()]
    folders = {source: str(source.parent.relative_to(ANALYSIS)) for source in sources}
    assert set(folders.values()) == set(ORDER)
    backward = [
        f"{source.relative_to(ROOT)} includes {other}"
        for source, folder in folders.items()
        for other in included_folders(source)
        if ORDER.index(other) > ORDER.index(folder)
    ]
    assert backward == []


def test_every_threshold_is_used():
    rows = "".join(path.read_text() for path in ANALYSIS.glob("findings/*thresholds.inc"))
    names = re.findall(r"^THRESHOLD\(\w+, (\w+)", rows, re.M)
    words = {
        word
        for path in ROOT.glob("src/**/*.[ch]pp")
        for word in re.findall(r"\w+", path.read_text())
    }
    assert names
    assert set(names) - words == set()
