"""An app's trees, beside processes that lack its code and others that have it."""

import json
import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import httpx
import pytest
from homing import App
from support import MockModel, Program, Reply, events, homing, until

TOKEN = "a-token-for-these-tests"

SHOP = """
    import os, pathlib, sys, time, homing

    app = homing.App()

    @app.tool(approval="ask" in sys.argv, read_only=True)
    def refund() -> str:
        pathlib.Path(f"called-by-{os.getpid()}").touch()
        time.sleep(600 if "hang" in sys.argv else 0)
        return f"refunded by {os.getpid()}"

    app.agent("support", tools=[refund])
    if "serve" in sys.argv:
        app.serve(port=0)
    else:
        print(app.run("support", "x", id="case").output)
"""

OTHER_APP = """
    import homing

    app = homing.App()
    app.agent("poet")
    app.serve(port=0)
"""


@pytest.fixture
def model(model: MockModel, monkeypatch: pytest.MonkeyPatch) -> MockModel:
    monkeypatch.setenv("HOMING_TOKEN", TOKEN)
    model.script = lambda it: (
        Reply(calls=[("refund", {})]) if "refund" in it.tools and not it.turn else Reply(it.last)
    )
    return model


@pytest.fixture(params=["files", "postgres"])
def store(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    if request.param == "postgres":
        monkeypatch.setenv("HOMING_STORE", request.getfixturevalue("database"))


@pytest.fixture
def served(model: MockModel, store: None) -> Iterator[httpx.Client]:
    """`homing serve`, which has no app's code."""
    command = [os.environ["HOMING_ENGINE"], "serve", "--json", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield client(json.loads(server.stdout.readline())["url"])
        finally:
            server.kill()


def client(url: str) -> httpx.Client:
    headers = {"authorization": f"Bearer {TOKEN}"}
    return httpx.Client(base_url=url, headers=headers, timeout=30, trust_env=False)


def client_of(program: Program) -> httpx.Client:
    until(lambda: "Serving on" in program.output())
    return client(program.output().split("Serving on ")[1].split(";")[0])


def run_job(api: httpx.Client, **job: object) -> dict:
    id = api.post("/v1/jobs", json=job).raise_for_status().json()["id"]
    return api.get(f"/v1/jobs/{id}", params={"wait_seconds": 25}).json()


def leave_waiting_for_approval() -> None:
    program = Program(SHOP, "ask", name="shop.py")
    assert program.wait() == 1
    assert "PausedError" in program.output()


def test_those_who_lack_the_code_steer_a_tree_and_never_run_it(served: httpx.Client) -> None:
    other = client_of(Program(OTHER_APP))
    leave_waiting_for_approval()

    served.post("/v1/sessions/case/approve", json={}).raise_for_status()
    other.post("/v1/sessions/case/send", json={"text": "hello"}).raise_for_status()
    sent = homing("send", "case", "again")
    # Each has since run other work, and so had its chance.
    for api in (served, other):
        assert run_job(api, task="x", agent="worker")["status"] == "completed"

    needed = "the app shop.py, which has the tool `refund`"
    assert needed in sent.stderr
    assert needed in homing("tree", "case").stderr
    assert needed in homing("resume").stderr
    assert "the app that has its code" in served.get("/v1/sessions/case").text
    assert len(events("case", "run_started")) == 1
    assert Program(SHOP, "ask").wait() == 0
    assert len(list(Path().glob("called-by-*"))) == 1


def test_the_command_waits_for_the_app_and_says_so(model: MockModel) -> None:
    leave_waiting_for_approval()
    command = [os.environ["HOMING_ENGINE"], "approve", "case", "--wait"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as it:
        try:
            assert any("waits for the app shop.py" in line for line in it.stderr)
            shop = Program(SHOP, "ask", "serve")
            assert it.communicate(timeout=30)[0] == f"refunded by {shop.process.pid}\n"
        finally:
            it.kill()


def test_the_command_cancels_a_tree_whose_app_has_died(model: MockModel) -> None:
    shop = Program(SHOP, "hang")
    until(Path(f"called-by-{shop.process.pid}").exists)
    shop.kill()

    homing("cancel", "case")

    assert [event["data"]["status"] for event in events("case", "published")] == ["cancelled"]


def test_only_the_trees_of_an_app_with_agents_need_format_2(app: App, model: MockModel) -> None:
    app.run("worker", "x", id="plain")
    app.agent("poet")
    app.run("worker", "x", id="tied")

    assert events("plain", "format") == []
    assert [event["data"]["version"] for event in events("tied", "format")] == [2]
    assert "which began it" in homing("send", "tied", "more").stderr


@pytest.mark.parametrize("victim", ["python", "both"])
def test_one_process_takes_over_from_another(model: MockModel, store: None, victim: str) -> None:
    first = Program(SHOP, "hang")
    until(Path(f"called-by-{first.process.pid}").exists)
    second = Program(SHOP, "serve")
    api = client_of(second)
    assert api.get("/v1/jobs/case").json()["status"] == "running"

    if victim == "both":
        first.process.send_signal(signal.SIGSTOP)
        os.kill(first.engine_pid(), signal.SIGKILL)
    first.kill()

    api.get("/v1/jobs/case", params={"wait_seconds": 25})
    assert homing("resume", "case").stdout == f"refunded by {second.process.pid}\n"
    assert len(events("case", "published")) == 1


def test_serve_gives_the_api_mcp_and_the_page_through_an_engines_death(model: MockModel) -> None:
    shop = Program(SHOP, "serve")
    api = client_of(shop)
    assert "<html" in api.get("/").text
    assert '"source":"app"' in api.get("/v1/agents").text
    assert api.get("/v1/agents", headers={"authorization": ""}).status_code == 401
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    mcp = api.post(
        "/mcp",
        json={"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello},
        headers={"accept": "application/json, text/event-stream"},
    )
    assert "serverInfo" in mcp.text

    os.kill(shop.engine_pid(), signal.SIGKILL)
    until(lambda: "starting another" in shop.output())

    def is_ready() -> bool:
        try:
            return api.get("/v1/agents").is_success
        except httpx.TransportError:
            return False

    until(is_ready)
    assert f"refunded by {shop.process.pid}" in str(run_job(api, task="x", agent="support"))
    shop.process.send_signal(signal.SIGINT)
    assert shop.wait() == 0
