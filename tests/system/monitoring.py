"""Scrapes runvitals, and runs the real programs that monitor it."""

import contextlib
import json
import re
import socket
import subprocess
import urllib.parse
import urllib.request

from harness import ROOT, python, wait_until
from prometheus_client.parser import text_string_to_metric_families

TOOLS = ROOT / ".tools/prometheus/usr/bin"

# It runs each line of its input, and answers when it has.
OBEYING = python(
    """
    import os, subprocess, sys, time
    import runvitals
    for line in sys.stdin:
        exec(line)
        print("done")
    """
)


def tell(job, code):
    job.say(code)
    assert job.line() == "done"


def warnings_in(text):
    """The summary's first line begins as they do, but has a blank one before it."""
    return re.findall(r"(?<!^\n)^runvitals: .*", text, re.MULTILINE)


def fetch(url, **options):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(urllib.request.Request(url, **options), timeout=60)


def listening_socket():
    return socket.create_server(("127.0.0.1", 0))


@contextlib.contextmanager
def reserved_port():
    """A port that refuses connections until a server of the test takes it."""
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def promtool(*arguments, text=None):
    done = subprocess.run(
        [TOOLS / "promtool", *arguments], input=text, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


class Page:
    """Prometheus's text format, as its own client library reads it."""

    def __init__(self, text):
        self.text = text
        self.samples = [
            s for family in text_string_to_metric_families(text) for s in family.samples
        ]

    def select(self, name, **labels):
        name = f"runvitals_{name}"
        return [s for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def value(self, name, **labels):
        """That of the one series with these labels, or None."""
        found = self.select(name, **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None


class Endpoint:
    def __init__(self, url):
        self.url = url

    @classmethod
    def announced_by(cls, job):
        """Of a job that was given port 0."""
        line = job.stderr.readline()
        assert line.startswith("runvitals: serving "), line
        return cls(line.split()[-1])

    @property
    def address(self):
        return urllib.parse.urlsplit(self.url).netloc

    def scrape(self, condition=lambda page: True):
        """Returns the first page that meets `condition`."""

        def look():
            with contextlib.suppress(OSError), fetch(self.url) as answer:
                page = Page(answer.read().decode())
                return page if condition(page) else None

        return wait_until(look)


def start_server(rv, program, *options):
    """Starts one of Prometheus's programs on a free port, and returns its address."""
    log = rv.folder / f"{program}.log"
    with open(log, "w") as errors:
        rv.spawn(TOOLS / program, "--web.listen-address=127.0.0.1:0", *options, stderr=errors)
    listening = r'msg="Listening on".* address=(127\.0\.0\.1:\d+)'
    return wait_until(lambda: re.search(listening, log.read_text()))[1]


class Prometheus:
    def __init__(self, rv):
        self._settings = rv.folder / "prometheus.yml"
        self._settings.write_text("{}")
        options = (
            f"--config.file={self._settings}",
            "--storage.tsdb.path=data",
            "--web.enable-lifecycle",
        )
        self.url = "http://" + start_server(rv, "prometheus", *options)
        wait_until(self._is_ready)

    def _is_ready(self):
        with contextlib.suppress(OSError), fetch(f"{self.url}/-/ready"):
            return True

    def watch(self, address):
        """Scrapes this address as the job "scraped", and applies the shipped rules."""
        settings = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(ROOT / "monitoring/alerts.yml")],
            "scrape_configs": [{"job_name": "scraped", "static_configs": [{"targets": [address]}]}],
        }
        self._settings.write_text(json.dumps(settings))
        fetch(f"{self.url}/-/reload", method="POST").close()

    def query(self, expression):
        arguments = urllib.parse.urlencode({"query": expression})
        with fetch(f"{self.url}/api/v1/query?{arguments}") as answer:
            return json.load(answer)["data"]["result"]
