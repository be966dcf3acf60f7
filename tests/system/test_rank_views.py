"""`report`, `top`, `stacks`, `compare` and the exports, of runs with many ranks.

tests/made_training/ranks.cpp says what the made runs hold.
"""

import collections
import json
import re
import subprocess

import pytest
from browser import ReportPage, chromium
from harness import BUILD, GIB, Workspace, python, wait_until
from ranks import TASK_CODE
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer

TASK = python(TASK_CODE)

RUNS = {
    # Seconds, nodes, ranks on each, a recorder for each what, the late rank, the dead node.
    "large": (10, 128, 8, "node", 517),
    "even": (10, 128, 8, "node"),
    "tasks": (10, 2, 2, "rank", 2),
    "nodes": (10, 2, 2, "node", 2),
    "dead": (120, 3, 1, "rank", -1, 1),
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    rv = Workspace(tmp_path_factory.mktemp("made"))
    for name, shape in RUNS.items():
        subprocess.run([BUILD / "bin/made_ranks", rv.folder / name, *map(str, shape)], check=True)
    return rv


@pytest.fixture(scope="module")
def show(made):
    opened = []

    def open_report(run):
        made.run("report", run)
        opened.append(ReportPage(browser, made.folder / run / "report.html"))
        return opened[-1]

    with chromium() as browser:
        yield open_report
    assert [report.complaints for report in opened] == [[]] * len(opened)


def bands(report, label, share):
    """The [red, green, blue, alpha] of each band of a heat map, at a share of the way along."""
    report.settle()
    return report.page.locator(f"canvas[aria-label='{label} over time']").evaluate(
        """(canvas, share) => {
          const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
          copy.drawImage(canvas, 0, 0);
          const { data } = copy.getImageData(canvas.width * share, 0, 1, canvas.height);
          return Array.from({ length: canvas.height }, (_, y) => [...data.slice(4 * y, 4 * y + 4)]);
        }""",
        share,
    )


def test_one_late_rank_of_1024_shows_in_the_heat_map_and_leads_to_its_line(made, show):
    report = show("large")
    assert (made.folder / "large/report.html").stat().st_size < 3e6
    assert report.table("Ranks")[0]["Rank"] == "517"
    assert "rank 517 on node64" in report.text("#heat-readout")
    for figure in ("Waiting", "GPU use"):
        report.page.locator("#heat-map").get_by_role("button", name=figure, exact=True).click()
        columns = [bands(report, "all ranks", (step + 0.5) / 40) for step in range(40)]
        greens = [sum(green for _, green, _, _ in band) for band in zip(*columns)]
        darkest, next_darkest = sorted(greens)[:2]
        assert greens.index(darkest) == 517 // 16
        assert darkest < 0.85 * next_darkest
    assert report.hottest()[1] == "Net.forward"
    report.page.locator("#heat-map").get_by_role("button", name="rank 517").click()
    rows = [row.split("\n") for row in report.texts("#hot .row")]
    share = next(float(row[0].rstrip("%")) for row in rows if row[1] == "log_samples")
    assert share == pytest.approx(30, abs=4)


def test_tasks_on_a_host_add_up_in_the_report_and_share_one_limit(show):
    report = show("tasks")
    assert [title[:11] for title in report.texts("#tracks summary")].count("node1 GPU1M") == 1
    report.page.locator("#tracks summary", has_text="node1the job").click()
    report.page.check("#all-figures")
    host = report.page.locator("#tracks details", has_text="node1the job")
    report.settle()
    legends = " ".join(host.locator(".legend").all_text_contents())
    assert re.search(r"CPUin use (5\.9|6\.0)\d cores.*limit 8.00 cores", legends)
    assert re.search(r"Memoryheld 16.0 GiB.*cgroup 16.0 GiB.*limit 24.0 GiB", legends)
    assert "RAM 32.0 GiB" in legends
    assert len(report.texts("#processes option")) == 3 + 8


def test_a_host_that_stops_short_is_named_and_is_a_gap(made, show):
    report = show("dead")
    stops = {row["Host"]: row["Stops at"] for row in report.table("Hosts")}
    assert stops == {"node0": "\N{EN DASH}", "node1": "60.0 s", "node2": "\N{EN DASH}"}
    alphas = [bands(report, f"rank {rank}", at)[0][3] for rank in (0, 1) for at in (0.25, 0.75)]
    assert alphas == [255, 255, 255, 0]
    assert "Recordings stop short: node1 at 60.0 s" in made.run("top", "dead").stdout
    assert "Last seen before the others: rank 1." in made.run("stacks", "dead").stdout


def top(rv, *arguments):
    return rv.run("top", *arguments, env={"COLUMNS": "120", "LC_ALL": "C"}).stdout


def test_top_has_the_whole_job_and_the_odd_rank_on_its_first_screen(made):
    lines = top(made, "large", "--until", "9.5s").splitlines()
    first = "\n".join(lines[:30])
    assert re.search(r"^CPU .* 3\d\d\d of 4096 cores", first, re.MULTILINE)
    assert re.search(r"^1024 GPUs ", first, re.MULTILINE)
    assert re.search(r"^  rank 517 on node64 .* straggler", first, re.MULTILINE)
    assert re.search(r"^  ranks 0-516, 518-1023 +train_step train.py:58", first, re.MULTILINE)
    assert re.search(r"^  rank 517 +log_samples train.py:31", first, re.MULTILINE)
    assert len(lines) < 400


@pytest.mark.parametrize("run", ["tasks", "nodes"])
def test_top_counts_what_tasks_share_once(made, run):
    screen = top(made, run)
    assert re.findall(r"peak (\d+)\.\d GiB of (\S+) GiB limit", screen) == [
        *[("32", "48.0")] * 2,
        *[("16", "24.0")] * 4,
    ]
    assert re.findall(r"of (\d+) cores", screen) == ["16", "8", "8"]
    assert re.findall(r"^GPU\d", screen, re.MULTILINE) == ["GPU0", "GPU1"] * 2


def test_stacks_put_the_odd_rank_first(made):
    text = made.run("stacks", "large").stdout
    _, overview, first, second, *_ = text.split("\n\n")
    assert re.search(r"ranks 0-516, 518-1023 +train_step train.py:58 in \S*all_reduce\n", overview)
    assert re.search(r"rank 517 on node64 +log_samples train.py:31 +<- odd", overview)
    assert first.startswith("trainer, rank 517 (pid 1050 on node64)")
    assert second.startswith("trainer, ranks 0-516, 518-1023, 1023 x MainThread")
    assert len(text.splitlines()) < 200
    assert "odd" not in made.run("stacks", "even").stdout


def test_compare_names_the_rank_that_changed_unlike_the_rest(made):
    changes = json.loads(made.run("compare", "even", "large", "--json").stdout)["ranks"]
    assert [(one["rank"], one["figure"]) for one in changes] == [
        (517, "waiting_percent"),
        (517, "gpu_utilization_percent"),
    ]
    assert changes[0]["change"] == pytest.approx(0, abs=4)
    assert changes[0]["usual_change"] == pytest.approx(30, abs=4)

    text = made.run("compare", "nodes", "tasks").stdout
    assert "No rank changed unlike the rest." in text
    assert not re.search("higher|lower", text)


def test_csv_and_trace_have_what_tasks_share_once(made):
    rows = [row for row in made.rows("tasks") if row["elapsed_seconds"] == "5.0000"]
    assert [(row["host"], row["task"]) for row in rows] == [
        (f"node{n // 2}", str(n)) for n in range(4)
    ]

    def total(column):
        return sum(float(row[column] or 0) for row in rows)

    assert total("memory_bytes") == pytest.approx(32 * GIB, rel=0.02)
    assert total("cgroup_memory_limit_bytes") == 48 * GIB
    assert total("host_cpus") == 16
    assert total("gpu1_memory_used_bytes") == 2 * 65 * GIB

    events = json.loads(made.run("export", "tasks", "-f", "trace").stdout)["traceEvents"]
    tracks = {(event["name"], event["pid"]) for event in events if event["ph"] == "C"}
    counts = collections.Counter(name for name, _ in tracks)
    assert (counts["job"], counts["host"], counts["cgroup /slurm/job_1"]) == (4, 2, 2)


def curves(folder):
    """Every tag's values by step. No tag may be in two folders, nor a step twice in a tag."""
    events = EventMultiplexer(size_guidance={"scalars": 0}).AddRunsFromDirectory(str(folder))
    events.Reload()
    found = {}
    for run, kinds in events.Runs().items():
        for tag in kinds["scalars"]:
            points = events.Scalars(run, tag)
            assert tag not in found
            found[tag] = {point.step: point.value for point in points}
            assert [point.step for point in points] == sorted(found[tag])
    return found


def test_exported_curves_are_the_same_however_many_recorders_a_node_has(made):
    for run in ("tasks", "nodes"):
        made.run("export", run, "-f", "tensorboard", "-o", f"{run}-curves")
    tasks, nodes = (curves(made.folder / f"{run}-curves") for run in ("tasks", "nodes"))
    assert set(tasks) == set(nodes) >= {"node0/CPU/Load_Percent", "node1/GPU1/JobMem_GB"}
    for tag in tasks:
        assert tasks[tag] == pytest.approx(nodes[tag], rel=0.25), tag


def test_live_curves_add_up_a_hosts_tasks_and_outlast_the_one_that_wrote_them(rv, machine):
    sim = machine.driver()
    gpu = sim.add_gpu(utilization=70)
    tasks = []
    for rank, host in enumerate(["node0", "node0", "node1"]):
        env = {"RANK": str(rank), "WORLD_SIZE": "3", "RUNVITALS_HOST": host}
        options = ["-qo", "run", "--tensorboard", "tb", "--log-every", "300ms"]
        task = rv.start("record", *options, *TASK, env={**sim.environment, **env})
        pid = int(task.line())
        if host == "node0":
            gpu.hold(pid, (1 + rank) * GIB)
        tasks.append(task)
        # The first on its host writes.
        wait_until((rv.folder / f"tb/runvitals-{host}").exists)

    def latest(tag):
        return list(curves(rv.folder / "tb").get(tag, {None: None}).values())[-1]

    wait_until(lambda: (latest("node0/Job/Processes"), latest("node0/GPU0/JobMem_GB")) == (2, 3))
    assert latest("node0/GPU0/Load_Percent") == 70
    assert tasks[0].finish().stderr == ""
    tasks[1].say("kept = [os.open('/dev/null', 0) for _ in range(500)]")
    wait_until(lambda: latest("node0/Job/Descriptors") > 500)
    wait_until(lambda: (latest("node0/Job/Processes"), latest("node0/GPU0/JobMem_GB")) == (1, 2))
    wait_until(lambda: latest("node1/Job/Processes") == 1)
    files = sorted(path.parent.name for path in (rv.folder / "tb").glob("*/*"))
    assert files == ["runvitals-node0", "runvitals-node1"]
