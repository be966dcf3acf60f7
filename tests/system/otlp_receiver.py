"""An OTLP/HTTP receiver that answers as it is told, and decodes with the official messages."""

import dataclasses
import gzip
import http.server
import queue
import ssl
import subprocess
import threading
import time

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

HANG_UP = "hang up"


@dataclasses.dataclass
class Push:
    time: float
    path: str
    headers: object
    message: ExportMetricsServiceRequest

    @property
    def resource(self):
        return attributes_of(self.message.resource_metrics[0].resource)

    def metrics(self, name):
        scopes = [scope for part in self.message.resource_metrics for scope in part.scope_metrics]
        return [m for scope in scopes for m in scope.metrics if m.name == f"runvitals.{name}"]

    def points(self, name):
        return [p for m in self.metrics(name) for p in getattr(m, m.WhichOneof("data")).data_points]


def attributes_of(owner):
    return {one.key: one.value.string_value for one in owner.attributes}


def make_certificate(folder, name):
    """A self-signed one for 127.0.0.1. Returns its file and its key's."""
    certificate, key = str(folder / f"{name}.pem"), str(folder / f"{name}.key")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    subject = ("-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1")
    command = ["openssl", *request.split(), *subject, "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        message = ExportMetricsServiceRequest.FromString(body)
        answer = self.server.answers.pop(0) if self.server.answers else (200, {}, b"")
        self.server.pushes.put(Push(time.monotonic(), self.path, self.headers, message))
        if answer == HANG_UP:
            self.close_connection = True
            return
        status, headers, body = answer
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Receiver(http.server.ThreadingHTTPServer):
    """`answers` are (status, headers, body) or HANG_UP, for the first requests."""

    def __init__(self, answers=(), *, port=0, identity=None, client_certificate=None):
        super().__init__(("127.0.0.1", port), Handler)
        self.answers = list(answers)
        self.pushes = queue.Queue()
        self.url = f"http{'s' if identity else ''}://127.0.0.1:{self.server_port}"
        if identity:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=client_certificate)
            context.load_cert_chain(*identity)
            context.verify_mode = ssl.CERT_REQUIRED if client_certificate else ssl.CERT_NONE
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.close()

    def close(self):
        self.shutdown()
        self.server_close()

    def next(self, condition=lambda push: True):
        while not condition(push := self.pushes.get(timeout=60)):
            pass
        return push

    def rest(self):
        return [self.pushes.get() for _ in range(self.pushes.qsize())]
