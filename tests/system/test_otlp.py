"""--otlp. Every endpoint here is a port that the test holds."""

import contextlib
import email.utils
import time

import pytest
from harness import descendants, is_alive, python
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceResponse,
)
from opentelemetry.proto.metrics.v1 import metrics_pb2
from otlp_receiver import HANG_UP, Receiver, attributes_of, make_certificate

from monitoring import OBEYING, listening_socket, reserved_port, tell, warnings_in

OFTEN = {"OTEL_METRIC_EXPORT_INTERVAL": "100"}
ENDED = metrics_pb2.DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK


def test_the_variables_shape_the_push_and_the_last_says_how_the_job_ended(rv):
    with Receiver() as receiver:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"{receiver.url}/base/",
            "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20hunter2, x-team = a=b",
            "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
            "OTEL_RESOURCE_ATTRIBUTES": "cluster=a%2Cb,service.name=overruled",
            "OTEL_SERVICE_NAME": "training",
        }
        # The word after --otlp is the command, and the default interval outlasts the job.
        job = rv.start("record", "-o", "mine", "--otlp", *OBEYING, env=env)
        tell(job, "held = b'x' * 100_000_000; runvitals.step(); runvitals.step()")
        first = receiver.next()
        job.say("sys.exit(3)")
        done = job.finish()
        last = receiver.rest()[-1]
    summary = rv.summary("mine")
    assert (done.returncode, warnings_in(done.stderr)) == (3, [])
    assert first.path == "/base/v1/metrics"
    assert first.headers["Content-Type"] == "application/x-protobuf"
    assert first.headers["Content-Encoding"] == "gzip"
    assert (first.headers["Authorization"], first.headers["x-team"]) == ("Bearer hunter2", "a=b")
    host = summary["hosts"][0]["name"]
    assert first.resource == {
        "cluster": "a,b",
        "service.name": "training",
        "service.instance.id": f"{host}/mine",
        "host.name": host,
    }
    assert first.metrics("job.memory")[0].unit == "By"
    assert attributes_of(first.points("job.memory")[0]) == {"run": "mine", "host": host}

    cpu = last.metrics("job.cpu")[-1].sum
    assert cpu.is_monotonic
    assert cpu.aggregation_temporality == metrics_pb2.AGGREGATION_TEMPORALITY_CUMULATIVE
    total = cpu.data_points[0]
    assert total.as_double == pytest.approx(summary["totals"]["cpu_seconds"], abs=1e-3)
    assert 0 < total.start_time_unix_nano < total.time_unix_nano <= time.time_ns()
    assert total.start_time_unix_nano == first.points("job.cpu")[0].start_time_unix_nano
    assert last.points("job.steps")[-1].as_double == 2
    assert last.points("job.memory")[-1].flags == ENDED
    assert last.points("run.recorders")[-1].as_double == 0
    assert "failed" in {attributes_of(one)["finding"] for one in last.points("finding.active")}


def test_deltas_add_up_to_the_total_across_an_outage(rv):
    env = {**OFTEN, "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "Delta"}
    env["OTEL_METRIC_EXPORT_TIMEOUT"] = "1"
    with Receiver([(200, {}, b""), (503, {}, b"")]) as receiver:
        job = rv.start("record", "--otlp", receiver.url, *OBEYING, env=env)
        first, refused, second = receiver.next(), receiver.next(), receiver.next()
        tell(job, "sum(range(3_000_000))")
        job.finish()
        taken = [first, second, *receiver.rest()]
    assert second.message != refused.message
    kind = second.metrics("job.cpu")[0].sum.aggregation_temporality
    assert kind == metrics_pb2.AGGREGATION_TEMPORALITY_DELTA
    points = [point for push in taken for point in push.points("job.cpu")]
    assert [p.start_time_unix_nano for p in points[1:]] == [p.time_unix_nano for p in points[:-1]]
    total = rv.summary()["totals"]["cpu_seconds"]
    assert sum(point.as_double for point in points) == pytest.approx(total, abs=1e-3)


def test_only_what_the_specification_calls_transient_is_retried(rv):
    partly = ExportMetricsServiceResponse(partial_success={"rejected_data_points": 7})
    answers = {str(status): (status, {}, b"") for status in (307, 400, 429, 500, 502, 503, 504)}
    answers["307"][1]["Location"] = "/elsewhere"
    answers["partial"] = (200, {}, partly.SerializeToString())
    answers["hang-up"] = HANG_UP
    answers["seconds"] = (429, {"Retry-After": "2"}, b"")
    date = int(time.time()) + 4
    answers["date"] = (503, {"Retry-After": email.utils.formatdate(date, usegmt=True)}, b"")
    with contextlib.ExitStack() as stack:
        receivers = {name: stack.enter_context(Receiver([one])) for name, one in answers.items()}
        jobs = {
            name: rv.start("record", "-q", "-o", name, "--otlp", one.url, "cat", env=OFTEN)
            for name, one in receivers.items()
        }
        pushes = {name: (one.next(), one.next()) for name, one in receivers.items()}
        said = {name: job.finish().stderr for name, job in jobs.items()}
    repeated = {name for name, (first, second) in pushes.items() if first.message == second.message}
    assert repeated == answers.keys() - {"307", "400", "500", "partial"}
    waits = {name: second.time - first.time for name, (first, second) in pushes.items()}
    assert all(waits[name] >= 0.5 for name in repeated)
    assert waits["seconds"] >= 2
    assert pushes["date"][1].time - time.monotonic() + time.time() >= date - 0.1
    assert all(len(text.splitlines()) == 1 for text in said.values()), said
    assert "status 400" in said["400"]
    assert "rejected 7 of the points" in said["partial"]


def test_a_collector_that_comes_late_gets_the_metrics_and_no_secret_is_told(rv):
    headers = "OTEL_EXPORTER_OTLP_HEADERS"
    with reserved_port() as port:
        url = f"http://me:hunter2@127.0.0.1:{port}/?id=hunter2"
        command = ("env", f"{headers}=x-id=hunter2", "sh", "-c", "cat; true")
        job = rv.start("record", "--otlp", url, *command, env={**OFTEN, headers: "x-id=hunter2"})
        warning = job.stderr.readline()
        with Receiver([(401, {}, b"hunter2 is wrong")], port=port) as receiver:
            assert receiver.next().path == "/v1/metrics?id=hunter2"
            receiver.next()
            done = job.finish()
    assert warning.startswith(f"runvitals: cannot push metrics to 127.0.0.1:{port}: ")
    (refusal,) = warnings_in(done.stderr)
    assert "status 401" in refusal
    assert "hunter2" not in warning + done.stderr + rv.run("summary", "--json").stdout


def test_a_collector_that_never_answers_holds_up_neither_summary_nor_exit(rv):
    with listening_socket() as silent:
        env = {**OFTEN, "OTEL_EXPORTER_OTLP_TIMEOUT": "0"}
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        job = rv.start("record", "--otlp", address, "sh", "-c", "cat; exit 5", env=env)
        with silent.accept()[0]:
            helpers = descendants(job.pid)
            done = job.finish()
    assert done.returncode == 5
    (warning,) = warnings_in(done.stderr)
    assert "it did not answer" in warning
    assert done.stderr.index("exit code 5") < done.stderr.index(warning)
    assert not any(map(is_alive, helpers))
    assert rv.summary()["state"] == "finished"


def test_tls_checks_the_collector_and_can_prove_the_client(rv):
    server = make_certificate(rv.folder, "server")
    client, key = make_certificate(rv.folder, "client")
    trust = {"OTEL_EXPORTER_OTLP_CERTIFICATE": server[0]}
    proof = {"OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": client, "OTEL_EXPORTER_OTLP_CLIENT_KEY": key}
    with Receiver(identity=server, client_certificate=client) as receiver:

        def start(env):
            return rv.start("record", "-q", f"--otlp={receiver.url}", "cat", env={**OFTEN, **env})

        untrusting, unproven = start(proof), start(trust)
        assert "certificate" in untrusting.stderr.readline()
        assert "cannot push" in unproven.stderr.readline()
        assert receiver.rest() == []
        job = start({**trust, **proof})
        assert receiver.next().points("job.memory")
        assert job.finish().stderr == ""


@pytest.mark.parametrize(
    ("scheme", "greeting", "remedy"),
    [
        ("http", b"\0\0\6\4\0\0\0\0\0\0\5\0\0@\0", "the collector's HTTP port"),  # gRPC's.
        ("https", b"HTTP/1.1 400 Bad Request\r\n\r\n", "begin the address with http://"),
    ],
    ids=["gRPC", "no TLS"],
)
def test_a_port_of_the_wrong_kind_is_named_with_its_remedy(rv, scheme, greeting, remedy):
    with listening_socket() as server:
        url = f"{scheme}://127.0.0.1:{server.getsockname()[1]}"
        job = rv.start("record", "--otlp", url, "cat", env=OFTEN)
        with server.accept()[0] as connection:
            connection.sendall(greeting)
            assert remedy in job.stderr.readline()


def test_a_watch_pushes_too(rv):
    code = """
        import runvitals, sys
        for wrong in ({"otlp": "collector"}, {"otlp": 4318}, {"prometheus": 70000}):
            try:
                runvitals.watch(**wrong)
            except (TypeError, ValueError) as error:
                print(error)
        with runvitals.watch(otlp=True):
            runvitals.step()
            sys.stdin.read()
        """
    with Receiver() as receiver:
        env = {**OFTEN, "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": f"{receiver.url}/exact"}
        job = rv.spawn(*python(code), env=env)
        assert receiver.next(lambda push: push.points("job.steps")).path == "/exact"
        done = job.finish()
    assert (done.returncode, done.stderr) == (0, "")
    errors = [line.split(" ", 2)[:2] for line in done.stdout.splitlines()]
    assert errors == [["otlp:", "it"], ["otlp", "must"], ["prometheus:", "'70000'"]]


def test_each_kind_of_failure_is_told_once(rv):
    with Receiver([(status, {}, b"") for status in (503, 401, 401)]) as receiver:
        job = rv.start("record", "--otlp", receiver.url, *OBEYING, env=OFTEN)
        for _ in range(4):
            receiver.next()
        busy, refused = warnings_in(job.finish().stderr)
    assert ("503" in busy, "401; check OTEL_EXPORTER_OTLP_HEADERS" in refused) == (True, True)
