"""Servers on loopback that Homing sends to, which read it with the protocols' official packages."""

import base64
import contextlib
import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


class Receiver(ThreadingHTTPServer):
    """Keeps what it accepts. `status` gives each request's answer."""

    def __init__(self, status=lambda: 200):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status = status
        self.tries = []
        self.accepted = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @classmethod
    def failing_a_third(cls, seed):
        dice = random.Random(seed)
        return cls(lambda: 500 if dice.random() < 1 / 3 else 200)

    def config(self, more=""):
        return f'[[notify]]\nurl = "{self.url}/hook"\nsecret_env = "HOOK_SECRET"\n{more}\n'

    def events(self):
        """The notifications that it accepted, each verified."""
        events = []
        for _, headers, body in list(self.accepted):
            Webhook(SECRET).verify(body, headers)
            events.append(json.loads(body))
            assert events[-1]["id"] == headers["webhook-id"]
        return events

    def resources(self):
        requests = (ExportTraceServiceRequest.FromString(body) for *_, body in list(self.accepted))
        return [resource for request in requests for resource in request.resource_spans]

    def spans(self):
        """Each once, however often it was sent."""
        scopes = (scope for resource in self.resources() for scope in resource.scope_spans)
        return list({span.span_id: span for scope in scopes for span in scope.spans}.values())

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def attributes(holder):
    return {it.key: getattr(it.value, it.value.WhichOneof("value")) for it in holder.attributes}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers["content-length"])
        request = (self.path, dict(self.headers), self.rfile.read(length))
        if len(request[2]) < length:
            return
        status = self.server.status()
        self.server.tries.append(request)
        if status == 200:
            self.server.accepted.append(request)
        # The sender may have been killed.
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("location", f"{self.server.url}/elsewhere")
            self.send_header("content-length", "0")
            self.end_headers()

    def log_message(self, *_):
        pass
