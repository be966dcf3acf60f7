"""One job that a real Prometheus scrapes, and what is shipped to watch it."""

import dataclasses
import json
import os
import re
from pathlib import Path

import pytest
from gpu_sim import GIB, GPU_IS_LOST, NOT_SUPPORTED, GpuSim
from harness import JOBS, MIB, ROOT, Workspace, wait_until
from otlp_receiver import Receiver, attributes_of

from monitoring import OBEYING, Endpoint, Prometheus, promtool, tell, warnings_in

ALERTS = ROOT / "monitoring/alerts.yml"
DASHBOARD = ROOT / "monitoring/dashboard.json"
OF_LIMITS = ("Memory against its limit", "CPU throttling")
# From OpenTelemetry's specification of how a metric gets its name in Prometheus.
UNIT_WORDS = {
    "1": "ratio",
    "By": "bytes",
    "By/s": "bytes_per_second",
    "Cel": "celsius",
    "Hz": "hertz",
    "J": "joules",
    "s": "seconds",
    "W": "watts",
}


@dataclasses.dataclass
class ExportingJob:
    rv: Workspace
    job: object
    endpoint: Endpoint
    prometheus: Prometheus
    receiver: Receiver
    truth: dict  # As the job measured it.


@pytest.fixture(scope="module")
def exporting(request, tmp_path_factory):
    rv = Workspace(tmp_path_factory.mktemp("exporting"))
    receiver = Receiver()
    request.addfinalizer(receiver.close)
    request.addfinalizer(rv.close)
    prometheus = Prometheus(rv)
    sim = GpuSim.create(rv.folder / "sim")
    sim.add_gpu(utilization=80, has_gpm=1)
    sim.add_gpu(utilization=30).fail("nvmlDeviceGetPowerUsage", NOT_SUPPORTED)
    doomed = sim.add_gpu()
    sim.add_gpu(utilization=40, power_milliwatts=250_000, memory_unlisted=8 * GIB)
    options = ("-o", "demo", "--gpus", "all", "--prometheus", "0", "--otlp", receiver.url)
    env = {**sim.environment, "OTEL_METRIC_EXPORT_INTERVAL": "500", "RANK": "0"}
    job = rv.start("record", *options, *OBEYING, env=env)
    endpoint = Endpoint.announced_by(job)
    prometheus.watch(endpoint.address)
    tell(job, "from gpu_sim import GpuSim; gpu = GpuSim.inherited().gpu(0)")
    tell(job, f"gpu.hold(os.getpid(), {2 * GIB}, 80)")
    tell(job, "runvitals.report_gpu_memory(0, 1, 2, peak=3, ooms=0)")
    tell(job, f"sys.path.append({str(JOBS)!r}); import known_usage")
    job.say("print(known_usage.use_and_measure())")
    truth = json.loads(job.line())
    assert job.line() == "done"
    doomed.wait_for_calls("nvmlDeviceGetUtilizationRates", 2)
    doomed.fail("*", GPU_IS_LOST)
    endpoint.scrape(
        lambda page: (
            page.select("finding_active")
            and page.select("process_gpu_memory_bytes")
            and page.value("process_steps_total") == 5
        )
    )
    return ExportingJob(rv, job, endpoint, prometheus, receiver, truth)


def test_the_page_follows_the_conventions_and_gives_base_units(exporting):
    page = exporting.endpoint.scrape()
    promtool("check", "metrics", text=page.text)
    assert "_percent{" not in page.text
    assert page.value("gpu_utilization_ratio", gpu="0") == 0.8
    assert page.value("gpu_sm_clock_hertz", gpu="0") == 1.4e9
    assert page.value("gpu_power_watts", gpu="0") == 100
    assert page.value("gpu_power_watts", gpu="1") is None
    assert page.value("gpu_utilization_ratio", gpu="2") is None
    assert page.value("process_gpu_memory_bytes", gpu="0", rank="0") == 2 * GIB
    assert page.value("job_steps_total") == page.value("process_steps_total", rank="0") == 5
    assert page.value("phase_count_total", phase="forward") == 5
    assert page.value("finding_active", finding="gpu-fault", severity="critical", gpu="2") == 1


def translated(metric):
    name = metric.name.replace(".", "_")
    if metric.unit not in ("", "{cpu}") and not name.endswith(UNIT_WORDS[metric.unit]):
        name += f"_{UNIT_WORDS[metric.unit]}"
    return f"{name}_total" if metric.sum.is_monotonic else name


def test_pushed_series_translate_to_the_scraped_ones_with_the_same_values(exporting):
    def pushed_with_the_same_series():
        (scope,) = exporting.receiver.next().message.resource_metrics[0].scope_metrics
        pushed = [
            (translated(metric), sorted(attributes_of(point).items()), point)
            for metric in scope.metrics
            for point in [*metric.sum.data_points, *metric.gauge.data_points]
        ]
        scraped = [
            (one.name, sorted(one.labels.items())) for one in exporting.endpoint.scrape().samples
        ]
        return sorted(one[:2] for one in pushed) == sorted(scraped) and pushed

    def values(name):
        points = (point for full, _, point in pushed if full == f"runvitals_{name}")
        return sorted(getattr(point, point.WhichOneof("value")) for point in points)

    pushed = wait_until(pushed_with_the_same_series)
    assert values("gpu_utilization_ratio") == [0.3, 0.4, 0.8]
    assert values("gpu_power_watts") == [100, 250]
    assert values("gpu_sm_clock_hertz") == [1.4e9] * 3
    assert values("process_gpu_memory_bytes") == [2 * GIB]
    assert values("job_steps_total") == values("phase_count_total") == [5]


def filled_in(query):
    return query.replace("$run", "demo").replace("$host", ".+").replace("$__rate_interval", "1m")


def dashboard_queries():
    """By panel and legend."""
    panels = json.loads(DASHBOARD.read_text())["panels"]
    return {
        (panel["title"], target["legendFormat"]): filled_in(target["expr"])
        for panel in panels
        for target in panel["targets"]
    }


def curves(exporting, query, legend):
    """The value of each curve, by the name that Grafana would give it."""
    return {
        re.sub(r"{{(\w+)}}", lambda name, one=one: one["metric"].get(name[1], ""), legend): float(
            one["value"][1]
        )
        for one in exporting.prometheus.query(query)
    }


def wait_until_equal(found, expected):
    """Unlike a plain wait, it shows the difference if there is still one in the end."""
    try:
        wait_until(lambda: found() == expected())
    except AssertionError:
        assert found() == expected()


def dev_shm_share():
    shm = os.statvfs("/dev/shm")
    return 1 - shm.f_bfree / shm.f_blocks


def test_every_dashboard_panel_shows_the_jobs_true_figures(exporting):
    truth = exporting.truth
    memory = pytest.approx(truth["memory_bytes"], abs=MIB)
    cpu = pytest.approx(truth["cpu_seconds"], abs=0.02)
    least, most = truth["phase_seconds"]
    phase = pytest.approx((least + most) / 2, abs=(most - least) / 2 + 0.001)
    # The job cannot count its own last wait, but it sleeps now.
    waited = int(Path(f"/proc/{truth['pid']}/schedstat").read_text().split()[1]) / 1e9
    levels = {
        "Findings": {"demo: gpu-fault (critical)": 1},
        "Memory": {"demo": memory},
        "GPU utilization": {"demo": pytest.approx(0.5), "demo least": 0.3},
        "GPU memory": {"demo": 8 / 32},
        "GPU power": {"demo": 350},
        "Memory by rank": {"demo 0": memory},
        "Processes": {"demo": 1},
        "Hosts recording": {"demo": 1},
    }
    # A rate depends on when Prometheus looked. The total that it is the rate of does not.
    totals = {
        "Steps a second": {"demo": 5},
        "CPU cores in use": {"demo": cpu, "demo waiting": pytest.approx(waited, abs=0.002)},
        "CPU cores by role": {"demo trainer": cpu},
        "Threads in each phase": {"demo forward": phase},
        "Storage": {"demo read": truth["read_bytes"], "demo written": truth["written_bytes"]},
    }
    queries = {key: query for key, query in dashboard_queries().items() if key[0] not in OF_LIMITS}

    def shown():
        panels = {}
        for (title, legend), query in queries.items():
            of_total, rates = re.subn(r"rate\((.+)\[1m\]\)", r"\1", query)
            assert rates == (title in totals), title
            has_curves = exporting.prometheus.query(query)
            panels.setdefault(title, {}).update(
                curves(exporting, of_total, legend) if has_curves else {}
            )
        return panels

    def expected():
        # Other programs use /dev/shm too.
        return {**levels, **totals, "/dev/shm": {"demo": pytest.approx(dev_shm_share(), rel=0.01)}}

    wait_until_equal(shown, expected)


def test_the_panels_of_limits_show_the_fullest_and_the_most_throttled_cgroup(tmp_path):
    """This machine may have no limits, so the series are made up."""
    figures = {
        ("demo", "a"): (3 * GIB, 4 * GIB, 0.125),
        ("demo", "b"): (4 * GIB, 8 * GIB, 0.25),
        ("other", "a"): (GIB, GIB, 1),
    }
    names = "memory_held_bytes", "memory_limit_bytes", "cpu_throttled_ratio"
    series = [
        {"series": f'runvitals_cgroup_{name}{{run="{run}",host="{host}"}}', "values": str(value)}
        for (run, host), values in figures.items()
        for name, value in zip(names, values)
    ]
    checks = [
        {
            "expr": dashboard_queries()[title, "{{run}}"],
            "exp_samples": [{"labels": '{run="demo"}', "value": value}],
        }
        for title, value in zip(OF_LIMITS, (0.75, 0.25))
    ]
    tests = [{"interval": "1m", "input_series": series, "promql_expr_test": checks}]
    (tmp_path / "panels.yml").write_text(json.dumps({"tests": tests}))
    promtool("test", "rules", tmp_path / "panels.yml")


def test_the_dashboard_offers_the_run_and_its_host(exporting):
    def offered():
        choices = {}
        for variable in json.loads(DASHBOARD.read_text())["templating"]["list"][1:]:
            query, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            found = exporting.prometheus.query(filled_in(query))
            choices[variable["name"]] = [one["metric"][label] for one in found]
        return choices

    wait_until_equal(offered, lambda: {"run": ["demo"], "host": [os.uname().nodename]})


def test_the_shipped_files_name_only_metrics_that_exist(exporting):
    known = {sample.name for sample in exporting.endpoint.scrape().samples}
    cgroups = exporting.rv.run("metrics").stdout.split("## The job's cgroups")[1].split("##")[0]
    for name in re.findall(r"^\| `(?:cgroup_)?(\w+)`.* gauge ", cgroups, re.MULTILINE):
        known.add(f"runvitals_cgroup_{name}".replace("_percent", "_ratio"))
    for path in (ALERTS, DASHBOARD, ROOT / "docs/monitoring.md"):
        assert set(re.findall(r"runvitals_[a-z_]+", path.read_text())) - known == set(), path


def test_the_alert_rules_pass_their_tests_and_fire_on_a_real_finding(exporting):
    promtool("check", "rules", "--lint-fatal", ALERTS)
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))
    firing = 'ALERTS{alertstate="firing"}'
    (alert,) = wait_until(lambda: exporting.prometheus.query(firing))
    assert alert["metric"]["alertname"] == "RunvitalsCriticalFinding"
    assert (alert["metric"]["run"], alert["metric"]["finding"]) == ("demo", "gpu-fault")


def test_the_series_end_with_the_job(exporting):
    everything = '{__name__=~"runvitals_.+"}'
    wait_until(lambda: len(exporting.prometheus.query(everything)) > 80)
    assert warnings_in(exporting.job.finish().stderr) == []
    wait_until(lambda: not exporting.prometheus.query(everything))
