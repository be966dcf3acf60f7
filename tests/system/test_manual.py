"""The manual is true: its commands work as printed, its links resolve, and it stays short."""

import re
import runpy
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT
from manual import BLOCK, PAGES, Step, follow, missing_lines, steps_of

MOST_WORDS = 16_000
WITH_COMMANDS = [page for page in PAGES if steps_of(page)]


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The example jobs mostly sleep, so all pages are followed at once."""
    with ThreadPoolExecutor(len(WITH_COMMANDS)) as pool:
        yield {
            page: pool.submit(follow, page, tmp_path_factory.mktemp(page.stem))
            for page in WITH_COMMANDS
        }


@pytest.fixture(scope="module")
def generated():
    return runpy.run_path(str(ROOT / "scripts/docs"))["pages"]()


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.stem)
def test_the_commands_print_what_the_page_shows(followed, page):
    for step, status, output in followed[page].result():
        context = f"$ {step.command}\n{output}"
        assert missing_lines(step, output) == [], context
        shows_failure = "runvitals record" in step.command and "exit code 1" in "".join(step.shown)
        assert status == (1 if shows_failure else 0), context


def test_the_walkthrough_and_each_how_to_have_commands():
    how_tos = {"job-died", "gpu-idle", "job-hangs", "what-to-request"}
    assert {page.stem for page in WITH_COMMANDS} >= {"README", "walkthrough", *how_tos}


def test_only_figures_may_differ_from_the_page():
    step = Step("", ["workers-1 spent 78% of 4.5 s in `main` (a.py:47), with exit code 1."])
    output = "workers-1 spent 9% of 900\n  ms in `main`\n  (a.py:47), with exit code 1."
    assert missing_lines(step, output) == []
    for old, new in [("main", "load"), (":47", ":48"), ("code 1", "code 0"), ("-1", "-2")]:
        assert missing_lines(step, output.replace(old, new)) == step.shown


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


def test_every_link_resolves():
    broken = [
        f"{page.name}: {link}"
        for page in PAGES
        for link, target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert set(others) - {target for _, target, _ in links_of(readme)} == set()


def test_the_generated_pages_are_current(generated):
    stale = [path.name for path, text in generated.items() if path.read_text() != text]
    assert stale == [], "run scripts/docs"


def test_the_hand_written_pages_stay_short(generated):
    words = sum(len(page.read_text().split()) for page in PAGES if page not in generated)
    assert words <= MOST_WORDS
