"""Traces over OTLP, read with the official protobuf classes."""

import json
import threading
import urllib.request

import pytest
from receivers import Receiver, attributes
from support import Reply, configure, homing, start_homing, until

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
CALLER = "00f067aa0ba902b7"


@pytest.fixture
def collector(workspace, monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        yield receiver


def test_a_tree_that_was_killed_twice_is_one_connected_trace(collector, model, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=storage")
    may_answer = threading.Event()

    def script(request):
        if request.task == "secret errand":
            may_answer.wait(30)
            return Reply("secret finding")
        calls = [("spawn_agent", {"task": "secret errand", "name": "c"}), ("wait_agents", {})]
        return Reply("secret answer") if request.turn else Reply(calls=calls)

    model.script = script
    run = ("run", "secret task", "--id", "t")
    for requests in (2, 3):
        owner = start_homing(*run)
        until(lambda wanted=requests: len(model.requests) == wanted)
        owner.kill()
        owner.wait()
    may_answer.set()
    homing(*run)

    spans = collector.spans()
    names = {span.span_id: span.name for span in spans}
    assert len({span.trace_id for span in spans}) == 1
    assert sorted((names.get(span.parent_span_id, ""), span.name) for span in spans) == [
        ("", "invoke_agent supervisor"),
        ("invoke_agent supervisor", "chat test"),
        ("invoke_agent supervisor", "chat test"),
        ("invoke_agent supervisor", "execute_tool spawn_agent"),
        ("invoke_agent supervisor", "execute_tool wait_agents"),
        ("invoke_agent supervisor", "invoke_agent worker"),
        ("invoke_agent worker", "chat test"),
    ]
    by_name = {span.name: span for span in spans}
    assert [it.name for it in by_name["invoke_agent worker"].events] == ["homing.crashed"] * 2
    chat = attributes(by_name["chat test"])
    assert (chat["gen_ai.provider.name"], chat["gen_ai.usage.input_tokens"]) == ("mock", 100)
    [(path, headers, body)] = collector.accepted
    assert (path, headers["x-team"]) == ("/v1/traces", "storage")
    assert b"secret" not in body
    assert attributes(collector.resources()[0].resource)["service.name"] == "homing"


def test_a_follow_up_adds_its_own_spans_with_content_if_that_is_asked_for(
    collector, model, monkeypatch
):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "nightly")
    monkeypatch.setenv("TRACEPARENT", f"00-{TRACE}-{CALLER}-01")
    homing("run", "Say hello", "--id", "t")
    homing("send", "t", "Again", "--wait")
    assert [len(it.scope_spans[0].spans) for it in collector.resources()] == [2, 2]
    first, second = (it for it in collector.spans() if it.name.startswith("invoke_agent"))
    assert {(it.trace_id.hex(), it.parent_span_id.hex()) for it in (first, second)} == {
        (TRACE, CALLER)
    }
    assert "Say hello" in attributes(first)["gen_ai.input.messages"]
    assert "Done." in attributes(second)["gen_ai.output.messages"]
    assert attributes(collector.resources()[0].resource)["service.name"] == "nightly"


def test_the_service_continues_its_callers_trace_and_counts_and_logs_the_work(
    collector, model, monkeypatch
):
    monkeypatch.setenv("CI_TOKEN", "a-token-for-the-tests")
    configure(
        '[providers.mock.price]\ninput = 1e4\noutput = 0\n[tokens.ci]\nsecret_env = "CI_TOKEN"'
    )
    model.script = lambda request: Reply(status=400 if request.task == "bad" else 200, text="ok")
    server = start_homing("serve", "--listen", "127.0.0.1:0", "--json")
    url = json.loads(server.stdout.readline())["url"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, body=None, **headers):
        usual = {
            "authorization": "Bearer a-token-for-the-tests",
            "content-type": "application/json",
        }
        data = body and json.dumps(body).encode()
        with opener.open(urllib.request.Request(url + path, data, usual | headers)) as response:
            return response.read().decode()

    ask("/v1/jobs", {"id": "bad", "task": "bad"}, traceparent=f"00-{'1' * 32}-{CALLER}-00")
    ask("/v1/jobs", {"id": "good", "task": "good"}, traceparent=f"00-{TRACE}-{CALLER}-01")
    assert {span.trace_id.hex() for span in until(collector.spans)} == {TRACE}
    metrics = ask("/metrics").splitlines()
    assert 'homing_tokens_total{model="mock/test",type="input"} 100' in metrics
    assert 'homing_cost_usd_total{model="mock/test"} 1.0' in metrics
    assert 'homing_provider_errors_total{provider="mock",kind="refused"} 1' in metrics
    with pytest.raises(urllib.error.HTTPError):
        ask("/v1/jobs", authorization="Bearer a-guess-at-the-token")
    server.terminate()
    log = server.communicate()[1]
    messages = [json.loads(line)["fields"]["message"] for line in log.splitlines()]
    assert [messages.count(it) for it in ("job started", "job ended", "token refused")] == [2, 2, 1]
    assert "a-guess" not in log
