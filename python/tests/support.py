"""What the tests share: a mock model, the command, and Python programs as real processes."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from homing import App

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 30

COMMANDS: list[subprocess.Popen[str]] = []
"""Those that were started, and are ended with the test."""


def until(predicate: Callable[[], T]) -> T:
    """Polls until the predicate gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (found := predicate()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.01)
    return found


async def soon(predicate: Callable[[], T]) -> T:
    """As `until`, while the event loop goes on."""
    deadline = time.monotonic() + PATIENCE
    while not (found := predicate()):
        assert time.monotonic() < deadline, "it never came to pass"
        await asyncio.sleep(0.01)
    return found


def homing(*arguments: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    """Runs the command in the workspace."""
    command = [os.environ["HOMING_ENGINE"], *arguments]
    done = subprocess.run(
        command,
        check=False,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=PATIENCE,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def start_homing(*arguments: str, **options: Any) -> subprocess.Popen[str]:
    """Starts the command in the workspace."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [os.environ["HOMING_ENGINE"], *arguments]
    process = subprocess.Popen(command, text=True, **(streams | options))
    COMMANDS.append(process)
    return process


def configure(text: str) -> None:
    """Adds to the user's own config, which needs no trust."""
    with Path.home().joinpath(".config/homing/config.toml").open("a") as file:
        file.write(text + "\n")


def events(session: str, type: str) -> list[dict[str, Any]]:
    """The stored events of one type."""
    lines = homing("events", session, "--json").stdout.splitlines()
    return [event for event in map(json.loads, lines) if event["type"] == type]


def engine_pid(app: App) -> int:
    return app._opened().engine.process.pid


def is_alive(pid: int) -> bool:
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], check=False, capture_output=True, text=True
    )
    return state.stdout.strip()[:1] not in ("", "Z")


def descendant(ancestor: int, command_end: str) -> int:
    """The id of a process below this one whose command line ends so, or else 0."""
    listing = subprocess.check_output(["ps", "-Awwo", "pid=,ppid=,args="], text=True)
    rows = [line.split(None, 2) for line in listing.splitlines()]
    family = [ancestor]
    for member in family:
        for pid, parent, command in rows:
            if int(parent) == member:
                if command.endswith(command_end):
                    return int(pid)
                family.append(int(pid))
    return 0


class Program:
    """Python source, run as a process of its own in the workspace."""

    started: ClassVar[list["Program"]] = []

    def __init__(self, source: str, *arguments: str, name: str = "program.py") -> None:
        self._folder = tempfile.TemporaryDirectory()
        file = Path(self._folder.name, name)
        file.write_text(textwrap.dedent(source))
        self._output = Path(self._folder.name, "output")
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-u", file, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        Program.started.append(self)

    def output(self) -> str:
        """All that it has printed so far, on stdout and stderr."""
        return self._output.read_text()

    def wait(self) -> int:
        return self.process.wait(PATIENCE)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def engine_pid(self) -> int:
        """Waits until it has an engine."""
        pid = self.process.pid
        return until(lambda: descendant(pid, f" engine {pid}"))

    def clean_up(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        print(self.output())
        self._folder.cleanup()


@dataclass
class Reply:
    """What the mock model answers."""

    text: str = ""
    calls: Sequence[tuple[str, object]] = ()
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    tokens: tuple[int, int] = (100, 10)


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)


class ModelRequest:
    """One call of the mock model."""

    def __init__(self, body: dict[str, Any]) -> None:
        self.body = body
        self.messages = body["messages"]
        self.task = next((_text(it) for it in self.messages if it["role"] == "user"), "")
        self.turn = sum(it["role"] == "assistant" for it in self.messages)
        self.last = _text(self.messages[-1])
        self.tools = [tool["function"]["name"] for tool in body.get("tools") or ()]

    def violation(self) -> str | None:
        """Real APIs want the results of a reply's calls straight after it, each once."""
        unanswered: set[str] = set()
        for message in self.messages:
            if message["role"] == "tool":
                if message["tool_call_id"] not in unanswered:
                    return f"a result for no open call: {message}"
                unanswered.remove(message["tool_call_id"])
            elif unanswered:
                break
            else:
                unanswered = {call["id"] for call in message.get("tool_calls") or ()}
        return f"calls with no result: {unanswered}" if unanswered else None


class MockModel(ThreadingHTTPServer):
    """Chat Completions on loopback, answered by `script`."""

    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _ModelHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script: Callable[[ModelRequest], Reply] = lambda _: Reply("Done.")
        self.requests: list[ModelRequest] = []
        self.violations: list[str] = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        # A client that was killed is no fault.
        if not isinstance(error := sys.exc_info()[1], ConnectionError):
            self.violations.append(repr(error))


class _ModelHandler(BaseHTTPRequestHandler):
    server: MockModel

    def do_POST(self) -> None:
        length = int(self.headers["content-length"])
        body = self.rfile.read(length)
        if len(body) < length:
            return
        request = ModelRequest(json.loads(body))
        if violation := request.violation():
            self.server.violations.append(violation)
            return self._send(Reply(status=400), json.dumps({"error": {"message": violation}}))
        self.server.requests.append(request)
        reply = self.server.script(request)
        if reply.status != 200:
            return self._send(reply, json.dumps({"error": {"message": reply.text or "refused"}}))
        if request.body.get("stream"):
            chunk = json.dumps(_completion(request, reply, "chat.completion.chunk", "delta"))
            return self._send(reply, f"data: {chunk}\n\ndata: [DONE]\n\n", "text/event-stream")
        self._send(reply, json.dumps(_completion(request, reply, "chat.completion", "message")))

    def _send(self, reply: Reply, text: str, content_type: str = "application/json") -> None:
        body = text.encode()
        self.send_response(reply.status)
        headers = {"content-type": content_type, "content-length": str(len(body)), **reply.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def _completion(request: ModelRequest, reply: Reply, kind: str, key: str) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": reply.text or None}
    if reply.calls:
        message["tool_calls"] = [
            {
                "index": index,
                "id": f"call_{os.urandom(6).hex()}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for index, (name, arguments) in enumerate(reply.calls)
        ]
    prompt, completion = reply.tokens
    return {
        "id": f"chatcmpl-{os.urandom(6).hex()}",
        "object": kind,
        "created": int(time.time()),
        "model": request.body["model"],
        "choices": [
            {"index": 0, key: message, "finish_reason": "tool_calls" if reply.calls else "stop"}
        ],
        "usage": {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
        },
    }


def shown(session):
    return json.loads(homing("show", session.id, "--json").stdout)


def state(session):
    return shown(session)["session"]


def calls_then_done(*calls):
    return lambda request: Reply(calls=list(calls)) if request.turn == 0 else Reply(text="done")
