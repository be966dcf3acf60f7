"""One job that a real Prometheus scrapes, and what is shipped to watch it."""

import dataclasses
import json
import re
from pathlib import Path

import pytest
from gpu_sim import GIB, GPU_IS_LOST, NOT_SUPPORTED, GpuSim
from harness import ROOT, Workspace, wait_until
from otlp_receiver import Receiver, attributes_of

from monitoring import OBEYING, Endpoint, Prometheus, promtool, tell, warnings_in

ALERTS = ROOT / "monitoring/alerts.yml"
DASHBOARD = ROOT / "monitoring/dashboard.json"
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
class Fleet:
    rv: Workspace
    job: object
    endpoint: Endpoint
    prometheus: Prometheus
    receiver: Receiver


@pytest.fixture(scope="module")
def fleet(request, tmp_path_factory):
    rv = Workspace(tmp_path_factory.mktemp("fleet"))
    receiver = Receiver()
    request.addfinalizer(receiver.close)
    request.addfinalizer(rv.close)
    prometheus = Prometheus(rv)
    sim = GpuSim.create(rv.folder / "sim")
    sim.add_gpu(utilization=80, has_gpm=1)
    sim.add_gpu().fail("nvmlDeviceGetPowerUsage", NOT_SUPPORTED)
    doomed = sim.add_gpu()
    options = ("-o", "demo", "--gpus", "all", "--prometheus", "0", "--otlp", receiver.url)
    env = {**sim.environment, "OTEL_METRIC_EXPORT_INTERVAL": "500", "RANK": "0"}
    job = rv.start("record", *options, *OBEYING, env=env)
    endpoint = Endpoint.announced_by(job)
    prometheus.watch(endpoint.address)
    tell(job, "from gpu_sim import GpuSim; gpu = GpuSim.inherited().gpu(0)")
    tell(job, f"gpu.hold(os.getpid(), {2 * GIB}, 80)")
    tell(job, "runvitals.report_gpu_memory(0, 1, 2, peak=3, ooms=0)")
    tell(job, "for _ in range(5): runvitals.phase('forward')(runvitals.step)()")
    doomed.wait_for_calls("nvmlDeviceGetUtilizationRates", 2)
    doomed.fail("*", GPU_IS_LOST)
    endpoint.scrape(
        lambda page: page.select("finding_active") and page.select("process_gpu_memory_bytes")
    )
    return Fleet(rv, job, endpoint, prometheus, receiver)


def test_the_page_follows_the_conventions_and_gives_base_units(fleet):
    page = fleet.endpoint.scrape()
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


def test_pushed_series_translate_to_the_scraped_ones(fleet):
    def are_the_same():
        (scope,) = fleet.receiver.next().message.resource_metrics[0].scope_metrics
        pushed = [
            (translated(metric), sorted(attributes_of(point).items()))
            for metric in scope.metrics
            for point in [*metric.sum.data_points, *metric.gauge.data_points]
        ]
        samples = fleet.endpoint.scrape().samples
        return sorted(pushed) == sorted((one.name, sorted(one.labels.items())) for one in samples)

    wait_until(are_the_same)


def test_every_dashboard_query_finds_the_job(fleet):
    dashboard = json.loads(DASHBOARD.read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        queries.append(f'count by ({label}) ({selector}) and on ({label}) {{{label}!=""}}')
    for query in queries:
        query = query.replace("$run", "demo").replace("$host", ".+")
        query = query.replace("$__rate_interval", "1m")
        # This machine may have no limit, and then such a query need only be valid.
        wait_until(lambda query=query: fleet.prometheus.query(query) or "_cgroup_" in query)


def test_the_shipped_files_name_only_metrics_that_exist(fleet):
    known = {sample.name for sample in fleet.endpoint.scrape().samples}
    cgroups = fleet.rv.run("metrics").stdout.split("## The job's cgroups")[1].split("##")[0]
    for name in re.findall(r"^\| `(?:cgroup_)?(\w+)`.* gauge ", cgroups, re.MULTILINE):
        known.add(f"runvitals_cgroup_{name}".replace("_percent", "_ratio"))
    for path in (ALERTS, DASHBOARD, ROOT / "docs/monitoring.md"):
        assert set(re.findall(r"runvitals_[a-z_]+", path.read_text())) - known == set(), path


def test_the_alert_rules_pass_their_tests_and_fire_on_a_real_finding(fleet):
    promtool("check", "rules", "--lint-fatal", ALERTS)
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))
    firing = 'ALERTS{alertstate="firing"}'
    (alert,) = wait_until(lambda: fleet.prometheus.query(firing))
    assert alert["metric"]["alertname"] == "RunvitalsCriticalFinding"
    assert (alert["metric"]["run"], alert["metric"]["finding"]) == ("demo", "gpu-fault")


def test_the_series_end_with_the_job(fleet):
    everything = '{__name__=~"runvitals_.+"}'
    wait_until(lambda: len(fleet.prometheus.query(everything)) > 80)
    assert warnings_in(fleet.job.finish().stderr) == []
    wait_until(lambda: not fleet.prometheus.query(everything))
