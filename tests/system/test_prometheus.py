"""--prometheus and --prometheus-file."""

import contextlib
import os
import socket
import urllib.error
from pathlib import Path

import pytest
from gpu_sim import GIB
from harness import descendants, python, wait_until
from otlp_receiver import Receiver

from monitoring import (
    OBEYING,
    Endpoint,
    Page,
    fetch,
    listening_socket,
    promtool,
    reserved_port,
    start_server,
    tell,
    warnings_in,
)

BUSY_CHILD = python("import sys; sum(range(5_000_000)); sys.stdin.read()")


def network_libraries(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    return [name for name in ("libcurl", "libmicrohttpd") if name in maps]


def test_series_end_with_their_processes_and_counters_do_not_fall(rv):
    job = rv.start("record", "--prometheus", "0", *OBEYING)
    endpoint = Endpoint.announced_by(job)
    assert endpoint.address.startswith("127.0.0.1:")
    start = f"subprocess.Popen({BUSY_CHILD}, stdin=-1, env={{'RANK': '3'}})"
    tell(job, f"pair = [{start}, {start}]")
    both = endpoint.scrape(lambda page: page.value("process_instances", rank="3") == 2)
    tell(job, "pair[0].communicate()")
    one = endpoint.scrape(lambda page: page.value("process_instances", rank="3") == 1)
    tell(job, "pair[1].communicate()")
    none = endpoint.scrape(lambda page: not page.select("process_instances", rank="3"))

    cpu = [page.value("process_cpu_seconds_total", rank="3") for page in (both, one)]
    assert 0 < cpu[0] <= cpu[1] < none.value("job_cpu_seconds_total")
    assert one.value("process_rss_bytes", rank="3") < both.value("process_rss_bytes", rank="3")
    assert 'rank="3"' not in none.text
    assert none.value("process_instances") == 1
    assert "runvitals_gpu_" not in none.text
    loaded = {name: network_libraries(pid) for pid, name in descendants(job.pid).items()}
    assert {name: found for name, found in loaded.items() if found} == {
        "rv-follower": ["libmicrohttpd"]
    }
    assert warnings_in(job.finish().stderr) == []


def test_labels_are_bounded_and_keep_their_text(rv):
    job = rv.start("record", "-o", 'a "run"', "--prometheus", "[::1]:0", *OBEYING)
    endpoint = Endpoint.announced_by(job)
    assert endpoint.address.startswith("[::1]:")
    odd = 'a"b\\c\n损失'
    tell(job, "mark = lambda name: runvitals.phase(name)(int)()")
    tell(job, f"mark({odd!r}); os.symlink('/bin/cat', b'cat\\xff')")
    tell(job, "cats = [subprocess.Popen([b'./cat\\xff'], stdin=-1)]")
    endpoint.scrape(lambda page: page.select("phase_count_total", phase=odd))
    tell(job, "for i in range(200): mark(f'phase {i}')")
    tell(job, "for i in range(50): os.symlink('/bin/cat', f'cat{i}')")
    tell(job, "cats += [subprocess.Popen([f'./cat{i}'], stdin=-1) for i in range(50)]")
    tell(job, "os.system('for i in $(seq 1000); do RANK=$i /bin/true; done')")

    def total(page, name):
        return sum(sample.value for sample in page.select(name))

    page = endpoint.scrape(
        lambda page: (
            total(page, "process_instances") == 52 and total(page, "phase_count_total") == 201
        )
    )
    promtool("check", "metrics", text=page.text)
    assert len(page.select("phase_count_total")) == len(page.select("process_instances")) == 33
    assert page.value("phase_count_total", phase="other") == 201 - 32
    assert page.value("process_instances", process="other", run='a "run"') == 52 - 32
    assert page.value("process_instances", process="cat\\xff") == 1


def test_one_task_exports_for_its_host_and_another_takes_over(rv, machine):
    gpu = machine.driver().add_gpu()
    with reserved_port() as port, Receiver() as receiver:

        def start(task, host):
            env = {"SLURM_JOB_ID": "77", "SLURM_STEP_ID": "0", "SLURM_NTASKS": "4"}
            env |= {"SLURM_PROCID": str(task), "RUNVITALS_HOST": host}
            env["OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"] = "delta"
            options = ("--prometheus", port, "--otlp", receiver.url) if host == "a" else ()
            job = rv.start("record", "-q", "--gpus", "all", *options, *OBEYING, env=env)
            tell(job, "runvitals.phase('load')(int)()")
            if host == "a":
                tell(job, "from gpu_sim import GpuSim")
                tell(job, f"GpuSim.inherited().gpu(0).hold(os.getpid(), {GIB}, 60)")
            return job

        def ranks(page):
            return [one.labels["rank"] for one in page.select("process_gpu_memory_bytes")]

        endpoint = Endpoint(f"http://127.0.0.1:{port}/metrics")
        first = start(0, "a")
        endpoint.scrape()
        others = [start(1, "a"), start(2, "a"), start(3, "b")]
        whole = endpoint.scrape(lambda page: ranks(page) == ["0", "1", "2"])
        assert first.finish().stderr == ""
        rest = endpoint.scrape(lambda page: ranks(page) == ["1", "2"])
        assert [job.finish().stderr for job in others] == [""] * 3
        loads = [one.as_double for push in receiver.rest() for one in push.points("phase.count")]

    promtool("check", "metrics", text=whole.text)
    assert {(one.labels["run"], one.labels["host"]) for one in whole.samples} == {("77", "a")}
    assert whole.value("run_recorders") == whole.value("job_processes") == 3
    assert whole.value("process_instances", rank="2", role="trainer") == 1
    assert whole.value("gpu_power_watts", uuid=gpu.uuid) == 100
    assert whole.value("gpu_job_memory_bytes") == whole.value("gpu_memory_used_bytes") == 3 * GIB
    assert whole.value("gpu_other_jobs_memory_bytes") == 0
    assert whole.value("gpu_job_utilization_ratio") == 1
    assert whole.value("host_cpus") == os.cpu_count()
    assert whole.value("job_allowed_cpus") == len(os.sched_getaffinity(0))
    seconds = rv.summary()["duration_seconds"]
    assert (
        0
        < whole.value("gpu_energy_joules_total")
        <= rest.value("gpu_energy_joules_total")
        <= 100 * seconds
    )
    assert rest.value("run_recorders") == rest.value("job_processes") == 2
    assert rest.value("job_cpu_seconds_total") >= whole.value("job_cpu_seconds_total")
    assert rest.value("phase_count_total") == sum(loads) == 3


def test_a_taken_port_costs_one_warning_and_is_served_once_it_is_free(rv):
    with listening_socket() as holder:
        port = holder.getsockname()[1]
        sleeper = rv.spawn("cat")
        job = rv.start("attach", "-q", "--prometheus", port, sleeper.pid)
        warning = job.stderr.readline()
        rv.wait_for_summary(lambda live: live["duration_seconds"] > 1.5)
    assert f"cannot serve metrics on 127.0.0.1:{port}: Address already in use" in warning
    page = Endpoint(f"http://127.0.0.1:{port}/metrics").scrape()
    assert page.value("job_processes") == 1
    sleeper.finish()
    done = job.finish()
    assert (done.returncode, done.stderr) == (0, "")


def test_slow_clients_hold_up_neither_others_nor_the_end(rv):
    job = rv.start("record", "--prometheus", "localhost:0", "sh", "-c", "cat; exit 4")
    endpoint = Endpoint.announced_by(job)
    address = ("127.0.0.1", int(endpoint.address.split(":")[1]))
    with contextlib.ExitStack() as clients:
        for request in [b"", b"GET /met", b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n"] * 10:
            clients.enter_context(socket.create_connection(address)).sendall(request)
        with fetch(endpoint.url) as answer:
            assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        with pytest.raises(urllib.error.HTTPError, match="404"):
            fetch(f"http://{endpoint.address}/")
        done = job.finish()
    assert (done.returncode, warnings_in(done.stderr)) == (4, [])
    assert "exit code 4" in done.stderr


def test_node_exporter_reads_the_files_of_two_jobs_until_they_end(rv):
    folder = rv.folder / "textfiles"
    watching = """
        import runvitals, sys
        with runvitals.watch("watched", prometheus_file="textfiles/"):
            sys.stdin.read()
        """
    watched = rv.spawn(*python(watching))
    named = rv.start("record", "-o", "named", "--prometheus-file", folder / "job.prom", "cat")
    only_files = ("--collector.disable-defaults", "--collector.textfile")
    address = start_server(
        rv, "prometheus-node-exporter", *only_files, f"--collector.textfile.directory={folder}"
    )
    endpoint = Endpoint(f"http://{address}/metrics")
    page = endpoint.scrape(lambda page: len(page.select("job_memory_bytes")) == 2)
    assert "\nnode_textfile_scrape_error 0\n" in page.text

    # A reader that has opened the file keeps a whole one.
    with open(folder / "job.prom") as opened:
        wait_until(lambda: os.fstat(opened.fileno()).st_nlink == 0)
        assert Page(opened.read()).value("run_recorders", run="named") == 1
    named.terminate()
    named.finish()
    assert {sample.labels["run"] for sample in endpoint.scrape().select("run_info")} == {"watched"}
    assert watched.finish().stderr == ""
    assert list(folder.iterdir()) == []


def test_what_is_not_a_file_of_metrics_is_not_replaced(rv):
    (rv.folder / "train.py").write_text("precious")
    os.mkfifo(rv.folder / "pipe.prom")
    for path in ("train.py", "pipe.prom", "train.py/below.prom"):
        job = rv.start("record", "-q", "--prometheus-file", path, "cat")
        assert f"cannot write metrics to {path}" in job.stderr.readline()
        done = job.finish()
        assert (done.returncode, done.stderr) == (0, "")
    assert (rv.folder / "train.py").read_text() == "precious"
    assert (rv.folder / "pipe.prom").is_fifo()


def test_network_libraries_are_loaded_only_when_asked_for(rv):
    job = rv.start("record", "--prometheus-file", "job.prom", *OBEYING)
    tell(job, "")
    wait_until((rv.folder / "job.prom").exists)
    assert not any(map(network_libraries, [job.pid, *descendants(job.pid)]))


def test_a_missing_library_is_named_with_its_remedy(rv):
    for name in ("libmicrohttpd.so.12", "libcurl.so.4", "libcurl-gnutls.so.4"):
        (rv.folder / name).touch()
    env = {"LD_LIBRARY_PATH": str(rv.folder), "CONDA_PREFIX": ""}
    with reserved_port() as port:
        options = ("--prometheus", "0", "--otlp", f"127.0.0.1:{port}")
        done = rv.run("record", *options, "true", env=env)
    pushing, serving = sorted(warnings_in(done.stderr))
    assert "`apt-get install libcurl4`" in pushing
    assert "`apt-get install libmicrohttpd12`" in serving
    assert "exit code 0" in done.stderr


@pytest.mark.parametrize(
    "option",
    ["--prometheus=python", "--prometheus=::1:9400", "--prometheus=65536", "--otlp=grpc://a:1"],
)
def test_a_wrong_address_is_a_wrong_call(rv, option):
    done = rv.run("record", option, "touch", "ran", status=125)
    assert done.stderr.startswith(f"runvitals: {option.split('=')[0]}: ")
    assert not (rv.folder / "ran").exists()
