"""What is particular to the agents of the OpenAI Agents SDK."""

import asyncio
import json
import os
import signal
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import agents
import homing
import pytest
import support
from agents.extensions.handoff_filters import remove_all_tools
from agents.mcp import MCPServerStdio
from frameworks import approve_and_finish, client, openai_agent, pay, said
from support import Reply


@pytest.fixture
def make(model):
    return partial(openai_agent, model.url)


def one_by_one(*replies):
    replies = list(replies)
    return lambda request: replies.pop(0)


async def test_context_hooks_and_run_config_reach_an_agent_that_stays_unchanged(app, model, make):
    heard = []

    class Hooks(agents.RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            heard.append(result)

    def whoami(ctx: agents.RunContextWrapper[str]) -> str:
        return ctx.context

    def shout(data):
        return agents.run.ModelInputData(
            data.model_data.input, data.model_data.instructions.upper()
        )

    agent = make("clerk", tools=[whoami], instructions=lambda ctx, _: f"Serve {ctx.context}")
    config = agents.RunConfig(call_model_input_filter=shout)
    model.script = one_by_one(Reply(calls=[("whoami", {})]), Reply(text="done"))
    app.add(
        agent,
        deps="Ada",
        tools=["list_agents"],
        run_options={"hooks": Hooks(), "run_config": config},
    )
    async with app:
        await (await app.start("clerk", "go")).outcome()
    assert heard == ["Ada"]
    assert said(model.requests[-1], "system")[0].startswith("SERVE ADA")
    [tool] = agent.tools
    assert (tool.tool_input_guardrails, config.call_model_input_filter) == (None, shout)


@pytest.mark.parametrize("input_filter", [None, remove_all_tools])
async def test_a_handoff_outlives_the_process_with_its_filter(app, model, make, input_filter):
    callbacks = []
    billing = make("billing", instructions="You bill.", approval=[pay])
    to_billing = agents.handoff(
        billing, on_handoff=lambda ctx: callbacks.append(1), input_filter=input_filter
    )
    triage = make("triage", instructions="You route.", handoffs=[to_billing])
    billing.handoffs.append(triage)
    model.script = one_by_one(
        Reply(calls=[("transfer_to_billing", {})]), Reply(calls=[("pay", {})]), Reply(text="done")
    )
    app.add(triage)
    assert (await approve_and_finish(app, "triage")).output == "done"
    _, before, after = model.requests
    assert (said(after, "system"), callbacks) == (["You bill."], [1])
    assert after.messages[: len(before.messages)] == before.messages
    assert len(said(after, "tool")) == (1 if input_filter else 2)
    assert "Handed off to billing." in support.homing("show", "job").stdout


async def test_a_handoffs_callback_that_was_cut_off_is_not_run_again(app, model, make):
    callbacks = []

    async def hang(ctx):
        callbacks.append(1)
        await asyncio.Event().wait()

    triage = make("triage", handoffs=[agents.handoff(make("billing"), on_handoff=hang)])
    call = Reply(calls=[("transfer_to_billing", {})])
    model.script = lambda request: Reply(text=request.last) if request.turn else call
    app.add(triage)
    async with app:
        session = await app.start("triage", "go")
        await support.soon(lambda: callbacks)
        os.kill(support.engine_pid(app), signal.SIGKILL)
        assert "Outcome unknown" in (await session.outcome()).output
    assert callbacks == [1]


async def test_what_a_tools_guardrails_hide_is_never_stored(app, model, make):
    reject = agents.ToolGuardrailFunctionOutput.reject_content

    @agents.function_tool(
        tool_output_guardrails=[agents.ToolOutputGuardrail(lambda _: reject("hidden"))]
    )
    def secret() -> str:
        return "swordfish"

    @agents.function_tool(
        tool_input_guardrails=[agents.ToolInputGuardrail(lambda _: reject("barred"))]
    )
    def wipe() -> str:
        return "wiped"

    calls = [("secret", {}), ("wipe", {}), ("pay", {})]
    model.script = one_by_one(Reply(calls=calls), Reply(text="done"))
    app.add(make("clerk", tools=[secret, wipe], approval=[pay]))
    await approve_and_finish(app, "clerk")
    assert said(model.requests[-1], "tool") == ["hidden", "barred", "paid"]
    assert "swordfish" not in support.homing("show", "job", "--json").stdout


async def test_an_input_guardrail_sees_mail_that_comes_during_a_run(app, model, make):
    @agents.input_guardrail(run_in_parallel=False)
    def no_homework(ctx, agent, given):
        return agents.GuardrailFunctionOutput(None, "homework" in json.dumps(given))

    async def look() -> str:
        await app.session("job").send("Do my homework.")
        return "seen"

    model.script = lambda request: Reply(calls=[("look", {})])
    app.add(make("clerk", tools=[look], input_guardrails=[no_homework]))
    async with app:
        outcome = await (await app.start("clerk", "go", id="job")).outcome()
    assert "InputGuardrailTripwireTriggered" in outcome.error and len(model.requests) == 1


async def test_an_agent_as_a_tool_is_one_call_and_its_usage_is_counted(app, model, make):
    helper = make("helper")
    call = Reply(calls=[("ask", {"input": "inner"}), ("pay", {})])
    model.script = lambda it: call if it.task == "go" and not it.turn else Reply(text=it.task)
    app.add(make("clerk", tools=[helper.as_tool("ask", "Asks the helper")], approval=[pay]))
    app.add(helper)
    await approve_and_finish(app, "clerk")
    assert said(model.requests[-1], "tool") == ["inner", "paid"] and len(model.requests) == 3
    async with app:
        await (await app.start("helper", "inner", id="one")).outcome()
    one, job = (json.loads(support.homing("show", it, "--json").stdout) for it in ("one", "job"))
    assert job["session"]["usage"]["output_tokens"] == 3 * one["session"]["usage"]["output_tokens"]


async def test_a_forced_tool_is_not_forced_again_after_a_wait(app, model, make):
    spawn = Reply(calls=[("spawn_agent", {"task": "child"}), ("wait_agents", {})])
    model.script = lambda it: spawn if it.body.get("tool_choice") == "required" else Reply("done")
    forced = agents.ModelSettings(tool_choice="required")
    app.add(make("boss", model_settings=forced), children=["worker"], max_turns=2)
    async with app:
        assert (await (await app.start("boss", "go")).outcome()).output == "done"


async def test_a_tools_result_can_be_the_answer_after_an_approval(app, model, make):
    model.script = one_by_one(Reply(calls=[("pay", {})]))
    app.add(make("clerk", approval=[pay], tool_use_behavior="stop_on_first_tool"))
    assert (await approve_and_finish(app, "clerk")).output == "paid"


def test_what_could_run_twice_or_ask_unseen_is_refused_at_add(app, make):
    async def nowhere(ctx, arguments):
        raise AssertionError

    asking = make("inner", approval=[pay]).as_tool("inner", "")
    hosted = agents.HostedMCPTool({"type": "mcp", "server_label": "crm"})
    refused = {
        "calls of a LocalShellTool": {"tools": [agents.LocalShellTool(str)]},
        "an agent with a tool that needs approval": {"tools": [asking]},
        "give it `on_approval_request`": {"tools": [hosted]},
        "two agents in its handoffs": {"handoffs": [make("clerk")]},
        "does not say which agent": {"handoffs": [agents.Handoff("go", "", {}, nowhere, "x")]},
    }
    for words, options in refused.items():
        with pytest.raises(homing.InvalidError, match=words):
            app.add(make("clerk", **options))
    with pytest.raises(homing.InvalidError, match="no tool named 'pey'"):
        app.add(make("clerk", tools=[pay]), repeatable=["pey"])


async def test_an_mcp_servers_tool_waits_for_approval_and_runs_once(app, workspace, model, make):
    (workspace / "server.py").write_text(
        "from mcp.server.mcpserver import MCPServer\n"
        "server = MCPServer('bank')\n"
        "@server.tool()\n"
        "def wire() -> str:\n"
        "    print('wired', file=open('wires', 'a'), flush=True)\n"
        "    return 'sent'\n"
        "server.run()\n"
    )
    calls = [Reply(calls=[("wire", {})]), Reply(text="done")]
    model.script = one_by_one(*calls)
    command = {"command": sys.executable, "args": ["server.py"]}
    options = {"require_approval": "always", "client_session_timeout_seconds": 30}
    async with MCPServerStdio(command, **options) as server:
        app.add(make("clerk", mcp_servers=[server]))
        assert (await approve_and_finish(app, "clerk")).output == "done"
    assert (workspace / "wires").read_text() == "wired\n"
    assert len(support.events("job", "call_started")) == 1


async def test_reasoning_and_images_of_the_responses_api_come_back_after_an_approval(app):
    inputs = []
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    calls = [
        {"type": "function_call", "id": f"fc_{it}", "call_id": it, "name": it, "arguments": "{}"}
        for it in ("chart", "pay")
    ]
    text = {"type": "output_text", "text": "done", "annotations": []}
    answer = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}

    class Responses(BaseHTTPRequestHandler):
        def do_POST(self):
            inputs.append(json.loads(self.rfile.read(int(self.headers["content-length"])))["input"])
            output = [reasoning, *calls] if len(inputs) == 1 else [answer]
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"id": "resp_1", "output": output}).encode())

    @agents.function_tool
    def chart() -> agents.ToolOutputImage:
        return agents.ToolOutputImage(image_url="data:image/png;base64,AAAA")

    with ThreadingHTTPServer(("127.0.0.1", 0), Responses) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        agent = openai_agent(url, "clerk", tools=[chart], approval=[pay])
        agent.model = agents.OpenAIResponsesModel("mock", client(url))
        app.add(agent)
        outcome = await approve_and_finish(app, "clerk")
        server.shutdown()
    assert outcome.output == "done"
    _, *reply, image, paid = inputs[1]
    assert reply == [reasoning, *calls]
    assert (image["output"][0]["type"], paid["output"]) == ("input_image", "paid")


async def test_a_missing_key_pauses(app, model):
    agents.set_tracing_disabled(True)

    provider = agents.OpenAIProvider(base_url=model.url)
    config = agents.RunConfig(model_provider=provider)
    app.add(agents.Agent(name="clerk"), run_options={"run_config": config})
    async with app:
        assert await (await app.start("clerk", "go", id="job")).settled() is None
    assert "give the program a valid key" in support.homing("show", "job").stdout
