"""`runvitals report` and `run.report()`, read in a real browser."""

import itertools
import os
import subprocess
import sys

import pytest
from browser import ReportPage, chromium
from gpu_sim import GIB, GpuSim
from harness import BUILD, JOBS, Workspace, python
from replay import Replay

WEEK = 7 * 24 * 3600
MARKUP = "</script><img src=x onerror=alert(1)><!--&amp;"


@pytest.fixture(scope="module")
def browser():
    with chromium() as one:
        yield one


@pytest.fixture
def show(browser):
    opened = []

    def open_report(path, **options):
        opened.append(ReportPage(browser, path, **options))
        return opened[-1]

    yield open_report
    for report in opened:
        report.page.close()
        assert report.complaints == []


def write_report(rv, *arguments):
    return rv.folder / rv.run("report", *arguments).stdout.removesuffix("\n")


@pytest.fixture(scope="module")
def dip(tmp_path_factory):
    """The report of jobs/gpu_dip.py."""
    rv = Workspace(tmp_path_factory.mktemp("dip"))
    sim = GpuSim.create(rv.folder / "sim")
    gpu = sim.add_gpu(utilization=90, memory_unlisted=GIB)
    gpu.hold(os.getpid(), 2 * GIB, lists="graphics")
    env = dict(sim.environment)
    env["PYTHONPATH"] += ":" + rv.env["PYTHONPATH"]
    rv.record(sys.executable, JOBS / "gpu_dip.py", env=env, status=3)
    return write_report(rv)


def made_report(rv, seconds, tick, hosts, gpus):
    """See tests/made_training for what the run holds."""
    arguments = map(str, (rv.folder / "made", seconds, tick, hosts, gpus))
    subprocess.run([BUILD / "bin/made_training", *arguments], check=True)
    return write_report(rv, "made")


def find_dip(report):
    """The middle half of the longest stretch in which the GPU's line lies low, as it is drawn."""
    heights = report.heights("GPU use")
    runs = itertools.groupby(range(len(heights)), lambda x: 0 < (heights[x] or 0) < 0.1)
    columns = max((list(run) for is_low, run in runs if is_low), key=len)
    return [columns[len(columns) * quarter // 4] / len(heights) for quarter in (1, 3)]


def test_dragging_over_a_dip_in_gpu_use_shows_the_code_that_caused_it(dip, show):
    report = show(dip)
    assert report.hottest()[1] == "train"
    start, end = find_dip(report)
    report.drag("GPU use", start, end)

    line = 1 + (JOBS / "gpu_dip.py").read_text().split("# The dip")[0].count("\n")
    assert report.hottest() == (1, "save_checkpoint", f"gpu_dip.py:{line}")
    assert report.texts("#flame div") == ["all", "<module>", "save_checkpoint"]
    report.page.click("#show-tree")
    assert report.texts("#tree code") == ["all", "<module>", "save_checkpoint"]
    assert report.legend("GPU use")["peak"] == "0%"
    assert report.track("Phases").locator(".legend span").inner_text().startswith("save ")

    report.page.click("#zoom-in")
    report.settle()
    assert all(height < 0.1 for height in report.heights("GPU use"))
    report.page.click("#whole-run")
    assert report.hottest()[1] == "train"


def test_findings_come_first_and_lead_to_their_moment(dip, show):
    report = show(dip)
    assert report.page.locator("main > *").first.get_attribute("id") == "findings"
    assert report.texts(".finding h2")[:2] == ["failed", "gpu-idle"]
    idle = report.page.locator(".finding").nth(1)
    assert idle.locator("code").first.inner_text() == "save_checkpoint"
    idle.get_by_role("button").press("Enter")
    assert report.hottest()[1] == "save_checkpoint"
    assert report.page.evaluate("document.activeElement.id") == "tracks"
    report.page.locator(".finding button").first.click()
    assert report.hottest()[1] == "train"


def show_replay(show, run):
    return show(run.folder / run.text("report").strip())


def budget_of(report):
    rows = [row.split("\n") for row in report.texts("#budget-parts li")]
    return {name: float(share[:-1]) / 100 for name, share, *_ in rows if share.endswith("%")}


def test_the_time_budget_follows_the_findings_and_the_chosen_time(show):
    run = Replay("marks")
    report = show_replay(show, run)
    assert report.page.locator("main > *").nth(1).get_attribute("id") == "budget"

    def truth(*options):
        parts = run.summary(*options)["time_budget"]
        return {part["activity"]: part["share"] for part in parts}

    assert budget_of(report) == pytest.approx(truth(), abs=0.0051)
    assert report.text("#budget-title").startswith("Training took ")
    bar = report.page.locator("#budget-bar").bounding_box()["width"]
    data = report.page.locator("#budget-bar [title^=data]").bounding_box()["width"]
    assert data / bar == pytest.approx(truth()["data"], abs=0.02)

    report.page.evaluate("timeRange.select(4, 7)")
    part = truth("--since", "4s", "--until", "7s")
    for activity, share in budget_of(report).items():
        assert share == pytest.approx(part.get(activity, 0), abs=0.06)
    assert budget_of(report) != pytest.approx(truth(), abs=0.0051)
    assert report.legend("Time budget")["data"] == f"{100 * budget_of(report)['data']:.0f}%"


def test_a_line_is_given_only_its_own_share(show):
    run = Replay("marks")
    hot = next(one for one in run.summary()["hot_functions"] if one["function"] == "evaluate")
    at_line = sum(call["share"] for call in hot["calls"] if call["line"] == hot["line"])
    assert at_line < 0.9 * hot["share"]
    report = show_replay(show, run)
    report.page.click("#start-up")
    assert (
        f"{hot['share']:.0%}\nevaluate\nmarked_training.py, {at_line:.1%} at line {hot['line']}"
        in report.texts("#hot .row")
    )


def test_gpu_memory_is_a_stack_of_who_holds_it(dip, show):
    report = show(dip)
    middle = sum(find_dip(report)) / 2
    pid = report.table("Processes")[0]["Pid"]
    holders = report.point_at("GPU memory", middle)
    assert [figure for label, figure in holders.items() if f"(pid {pid})" in label] == ["8.00 GiB"]
    assert (holders["used"], holders["size"]) == ("11.0 GiB", "32.0 GiB")
    assert holders["unattributed"] == ("1.00 GiB" if "other jobs" in holders else "3.00 GiB")
    split = report.legend("The job's GPU memory")
    parts = [split[name] for name in ("tensors", "allocator's cache", "context and libraries")]
    assert parts == ["5.00 GiB", "2.00 GiB", "1.00 GiB"]
    assert [(row["Phase"], row["Count"]) for row in report.table("Phases")] == [
        ("train", "2"),
        ("save", "1"),
    ]


def test_the_code_opens_on_training_and_leads_back_to_the_whole_run(show):
    report = show_replay(show, Replay("budget-plain"))

    def share_of_imports():
        report.page.fill("#search", "_find_and_load")
        matches = report.text("#matches")
        return 0 if matches == "no match" else float(matches.strip("<").split("%")[0])

    assert report.text("#range").startswith("in training, from ")
    assert share_of_imports() < 1
    report.page.get_by_role("button", name="Show the whole run").click()
    assert report.text("#range") == "in the whole run"
    assert share_of_imports() > 5
    report.page.get_by_role("button", name="Show training only").click()
    assert share_of_imports() < 1
    report.drag("Time budget", 0.01, 0.05)
    assert share_of_imports() > 50


def test_a_job_that_never_trains_opens_whole_under_its_labels(rv, show):
    rv.run(
        "record",
        "--name",
        MARKUP,
        "--tag",
        f"note={MARKUP}",
        *python("__import__('time').sleep(0.5)"),
    )
    report = show(write_report(rv))
    assert report.text("#name") == MARKUP
    assert report.texts("#labels .tag") == [f"note={MARKUP}"]
    assert report.text("#range") == "in the whole run"
    assert report.page.locator("#start-up").is_hidden()


def test_the_keyboard_selects_searches_and_walks_the_stacks(dip, show):
    report = show(dip)
    start, _ = find_dip(report)
    report.page.focus("#whole-run")
    report.press("Tab", "ArrowRight")
    stride = report.page.evaluate("timeRange.positionOf(timeRange.cursor)")
    report.press(*["ArrowRight"] * int(start / stride))
    report.press("Shift+ArrowRight", "Shift+ArrowRight", "Enter")
    assert report.hottest()[:2] == (1, "save_checkpoint")
    report.press("Escape", "Escape")
    assert report.text("#budget-range") == "in the whole run"

    report.press("/", *"SAVE_c")
    assert report.texts("#flame .match") == ["save_checkpoint"]
    assert 5 < float(report.text("#matches").split("%")[0]) < 50
    report.press("Tab", "Tab", "Tab", "Tab", "ArrowDown", "ArrowDown", "Enter")
    assert "train" in report.text("#frame")
    assert "save_checkpoint" not in report.texts("#flame div")

    report.page.locator("#show-tree").press("Enter")
    report.page.locator("#tree [tabindex='0']").press("ArrowDown")
    assert "save_checkpoint" in report.texts("#tree code")
    report.press("ArrowLeft")
    assert "save_checkpoint" not in report.texts("#tree code")


def test_it_is_light_or_dark_and_fits_a_narrow_window(dip, show):
    report = show(dip, color_scheme="dark")
    red = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    assert report.page.evaluate(red) < 40
    report.page.click("#theme")
    assert report.page.evaluate(red) > 220

    report.page.check("#all-figures")
    report.page.set_viewport_size({"width": 420, "height": 800})
    report.settle()
    report.settle()
    assert report.page.evaluate("document.documentElement.scrollWidth") == 420
    report.drag("GPU use", *find_dip(report))
    assert "100% in save_checkpoint" in report.text("#hottest")


def test_a_week_fits_in_ten_megabytes_with_its_peaks_gaps_and_code(rv, show):
    path = made_report(rv, WEEK, tick=200, hosts=1, gpus=8)
    assert path.stat().st_size <= 10_000_000
    report = show(path)

    assert report.legend("Memory")["peak"] == "60.0 GiB"
    memory = report.heights("Memory")
    tallest = max(range(len(memory)), key=lambda x: memory[x] or 0)
    assert tallest / len(memory) == pytest.approx(0.3, abs=0.01)
    assert memory[tallest] > 2 * memory[len(memory) // 10]

    use = report.heights("GPU use")
    assert set(use[len(use) * 71 // 100 : len(use) * 74 // 100]) == {None}
    assert report.point_at("GPU use", 0.72)["busy"] == "\N{EN DASH}"
    report.drag("GPU use", *find_dip(report))
    assert report.hottest() == (1, "save_checkpoint", "train.py:70")
    assert "runvitals report made --since 30" in report.text("#resolution")

    report.page.locator("table[aria-label=Events] td button").click()
    assert report.text("#range").startswith("from 6d 7h")


def test_several_hosts_are_shown_together_and_singly(rv, show):
    report = show(made_report(rv, 600, tick=2, hosts=3, gpus=2))
    titles = report.texts("#tracks summary")
    assert [title[:11] for title in titles[:3]] == ["6 ranks", "All 6 GPUst", "All 3 hosts"]
    assert sum(title.startswith("node3") for title in titles) == 3
    assert [row["Host"] for row in report.table("Hosts")] == ["node1", "node2", "node3"]
    report.page.locator("#tracks summary").last.press("Enter")
    assert "trainer, rank 5 (pid 101)" in report.text("#tracks details:last-child")
    report.drag("GPU use", *find_dip(report))
    report.page.select_option("#processes", label="trainer, rank 5 (pid 101) on node3")
    assert report.hottest()[:2] == (1, "save_checkpoint")


def test_the_jobs_text_stays_text(rv, show):
    job = """
        import logging, os, sys, time, runvitals
        def work():
            logging.root.addFilter(time.sleep)
            logging.root.filter(0.7)
            os._exit(1)
        names = {"co_name": sys.argv[1], "co_qualname": sys.argv[1], "co_filename": sys.argv[1][1:]}
        work.__code__ = work.__code__.replace(**names)
        with runvitals.phase(sys.argv[1]):
            work()
    """
    command = python(job, MARKUP)
    (rv.folder / "job.py").write_text(command[3])
    rv.record(sys.executable, "job.py", MARKUP, "\udcff\x1b", status=1)
    report = show(write_report(rv))
    places = "#command #findings #hot #flame #phases-table #processes-table #tracks"
    for place in places.split():
        assert MARKUP in report.text(place), place
    assert MARKUP[:20] in report.text("#budget")  # It shortens names.
    assert report.page.locator("img").count() == 0


def test_a_notebook_shows_the_report_inline_and_apart(rv, show):
    job = """
        import pathlib, time, runvitals
        def in_the_block():
            time.sleep(0.7)
        with runvitals.watch() as run:
            in_the_block()
        report = run.report()
        assert report.path == run.path / "report.html" and report.path.read_text() == report.html
        assert runvitals.load().report("out/named.html").path == pathlib.Path("out/named.html")
        assert runvitals.watch(enabled=False).report("none.html").path is None
        page = "<meta charset=utf-8><style>h1 { display: none }</style><p>A cell</p>"
        pathlib.Path("notebook.html").write_text(page + 2 * report._repr_html_())
    """
    subprocess.run(python(job), cwd=rv.folder, env=rv.env, check=True)
    assert "in_the_block" in (rv.folder / "out/named.html").read_text()
    assert not (rv.folder / "none.html").exists()

    notebook = show(rv.folder / "notebook.html").page
    assert notebook.evaluate("[typeof Plot, document.styleSheets.length]") == ["undefined", 1]
    assert notebook.evaluate("document.querySelector('iframe').contentDocument") is None
    for frame in notebook.frames[1:3]:
        assert frame.locator("h1").is_visible()
        assert frame.locator("#hot code").first.inner_text() == "in_the_block"
    assert len(notebook.frames) == 3


def test_where_the_report_goes(rv, show):
    rv.run("record", "-q", "-o", "run", "true")
    assert rv.run("report", "run").stdout == "run/report.html\n"
    page = (rv.folder / "run/report.html").read_text()
    assert page.startswith("<!doctype html>")
    assert rv.run("report", "run", "-o", "-").stdout == page
    assert rv.run("report", "run", "-o", "a/b.html").stdout == ""
    rv.run("report", "run", "-o", "a")
    assert {path.read_text() for path in (rv.folder / "a").iterdir()} == {page}
    assert (
        "run/report.html/x" in rv.run("report", "run", "-o", "run/report.html/x", status=1).stderr
    )

    report = show(rv.folder / "a/report.html")
    assert "No Python stacks" in report.text("#notes")
    assert not report.page.locator("#code").is_visible()
