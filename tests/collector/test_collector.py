"""What a real OpenTelemetry Collector makes of --otlp. Start it with tests/collector/run."""

import contextlib
import dataclasses
import functools
import os
import re
import signal
import socket

import pytest
from gpu_sim import GpuSim
from harness import Workspace, wait_until
from tmux_pane import Pane

from monitoring import OBEYING, reserved_port, tell, warnings_in

TOKEN = {"OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20sesame"}


@dataclasses.dataclass
class Collector:
    pane: Pane
    http: str
    grpc: str

    def wait_for(self, metric, *patterns, row="Home"):
        """Opens the first or the last push of a metric, and waits for these in its details."""
        # The details change only when another row is chosen, so start from the last of all.
        self.pane.type("/", "C-u", "Enter", "Down", "End")
        self.pane.type("/", metric, "Enter", "Down", row)
        return self.pane.wait_for(rf"name: {metric} ", *patterns)


def accepts(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@pytest.fixture
def rv(tmp_path):
    with contextlib.closing(Workspace(tmp_path)) as workspace:
        yield workspace


@pytest.fixture
def collector(rv, request):
    pane = Pane(rv)
    request.addfinalizer(lambda: pane.tmux("kill-server"))
    pane.resize(200, 100)
    with reserved_port() as http, reserved_port() as grpc:
        options = f"--host 127.0.0.1 --http {http} --grpc {grpc} --disable-internal-metrics"
        pane.type(f"AUTH_TOKEN=sesame otel-tui {options}", "Enter")
        wait_until(lambda: accepts(http) and accepts(grpc))
    # To the Collector, the hang-up that ends the pane means "read the settings again".
    request.addfinalizer(functools.partial(os.kill, pane.top(), signal.SIGKILL))
    pane.wait_for("Traces")
    pane.type("Tab")
    pane.wait_for("Metric Name")
    return Collector(pane, f"127.0.0.1:{http}", f"127.0.0.1:{grpc}")


@pytest.mark.parametrize(
    ("compression", "temporality"), [("none", "cumulative"), ("gzip", "delta")]
)
def test_it_reads_the_jobs_figures(rv, collector, compression, temporality):
    sim = GpuSim.create(rv.folder / "sim")
    sim.add_gpu(utilization=80)
    env = {**sim.environment, **TOKEN, "OTEL_EXPORTER_OTLP_COMPRESSION": compression}
    env["OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"] = temporality
    options = ("-o", "mine", "--gpus", "all", "--otlp", collector.http)
    job = rv.start("record", *options, *OBEYING, env=env)
    collector.pane.wait_for(r"runvitals\.gpu\.utilization")
    tell(job, "for _ in range(5): runvitals.step()")
    job.say("sys.exit(3)")
    assert warnings_in(job.finish().stderr) == []

    gauge = "runvitals.gpu.utilization"
    collector.wait_for(
        gauge, "unit: 1 ", "type: Gauge", r"double: 0\.800000", "run: mine", "gpu: 0"
    )
    collector.wait_for(gauge, "no recorded value: true", row="End")
    collector.wait_for("runvitals.job.steps", "type: Sum", r"double: 5\.000000", row="End")
    screen = collector.wait_for("runvitals.finding.active", "finding: failed", row="End")
    assert re.search(r"service\.instance\.id: .+/mine", screen)


def test_the_usual_mistakes_are_named_with_their_remedies(rv, collector):
    def told(address, env):
        (warning,) = warnings_in(rv.run("record", "--otlp", address, "true", env=env).stderr)
        return warning

    assert "status 401; check OTEL_EXPORTER_OTLP_HEADERS" in told(collector.http, {})
    assert "use the collector's HTTP port" in told(collector.grpc, TOKEN)
    assert "begin the address with http://" in told(f"https://{collector.http}", TOKEN)
    assert "status 404; check the URL's path" in told(f"http://{collector.http}/wrong", TOKEN)
