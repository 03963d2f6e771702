"""What is particular to Pydantic AI's agents."""

import json
import re
from functools import partial

import homing
import httpx
import pytest
import support
from frameworks import approve_and_finish, pay, pydantic_agent, said
from pydantic_ai import (
    ApprovalRequired,
    BinaryContent,
    FunctionToolset,
    ModelRetry,
    RunContext,
    ToolReturn,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls, ProcessHistory
from support import Reply


@pytest.fixture
def make(model):
    return partial(pydantic_agent, model.url)


def in_order(*replies):
    return lambda request: replies[request.turn]


async def test_deps_reach_prompts_instructions_and_toolsets_in_every_run(app, model, make):
    toolset = FunctionToolset()

    @toolset.tool
    def whoami(ctx: RunContext[str]) -> str:
        return ctx.deps

    agent = make("clerk", deps_type=str, approval=[pay], toolsets=[toolset.prefixed("crm")])
    agent.system_prompt(lambda ctx: f"Prompt for {ctx.deps}")
    agent.instructions(lambda ctx: f"Instructions for {ctx.deps}")

    async def connect(session):
        return f"db of {session}"

    model.script = in_order(
        Reply(calls=[("pay", {})]), Reply(calls=[("crm_whoami", {})]), Reply(text="done")
    )
    app.add(agent, make_deps=connect)
    assert (await approve_and_finish(app, "clerk")).output == "done"
    last = model.requests[-1]
    assert said(last, "system") == ["Prompt for db of job", "Instructions for db of job"]
    assert said(last, "tool") == ["paid", "db of job"]


async def test_a_restored_history_is_what_the_model_saw_with_retries_and_images(app, model, make):
    def picky(word: str) -> str:
        raise ModelRetry("Say please.")

    def chart() -> ToolReturn:
        image = BinaryContent(b"\x89PNG\xff", media_type="image/png")
        return ToolReturn({"points": [1, 2]}, content=["The chart:", image])

    agent = make("clerk", tools=[picky, chart], approval=[pay], retries=3)

    @agent.output_validator
    def polite(output: str) -> str:
        if output == "rude":
            raise ModelRetry("Be polite.")
        return output

    calls = [("picky", {"word": "now"}), ("picky", {}), ("chart", {}), ("nothing", {})]
    model.script = in_order(
        Reply(calls=calls), Reply(text="rude"), Reply(calls=[("pay", {})]), Reply(text="done")
    )
    app.add(agent)
    assert (await approve_and_finish(app, "clerk")).output == "done"
    *_, before, after = model.requests
    assert after.messages[: len(before.messages)] == before.messages
    assert "data:image/png;base64" in json.dumps(after.messages)
    transcript = support.homing("show", "job").stdout
    for text in ("Say please.", "Field required", "Unknown tool name", "Be polite."):
        assert text in transcript


async def test_a_tool_that_asks_for_approval_from_its_body_is_not_lost(app, model, make):
    runs = []

    def refund(ctx: RunContext, cents: int) -> str:
        if cents > 100 and not ctx.tool_call_approved:
            raise ApprovalRequired
        runs.append(cents)
        return "refunded"

    calls = [("refund", {"cents": 5}), ("refund", {"cents": 500})]
    model.script = in_order(Reply(calls=calls), Reply(text="done"))
    app.add(make("clerk", tools=[refund]))
    assert (await approve_and_finish(app, "clerk")).output == "done"
    assert (runs, said(model.requests[-1], "tool")) == ([5, 500], ["refunded", "refunded"])


async def test_a_rule_and_a_tools_body_ask_in_the_same_turn(workspace, model, make):
    def refund(ctx: RunContext) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return "refunded"

    (workspace / "rules.toml").write_text('[permissions]\nask = ["pay*"]\n')
    model.script = in_order(Reply(calls=[("refund", {}), ("pay", {})]), Reply(text="done"))
    app = homing.App(config="rules.toml")
    app.add(make("clerk", tools=[refund, pay]))
    async with app:
        session = await app.start("clerk", "go")
        await session.settled()
        for request in await session.requests():
            await session.approve(request.id)
        await session.outcome()
    assert said(model.requests[-1], "tool") == ["refunded", "paid"]


def test_a_deferred_call_waits_for_a_result_from_outside(model, monkeypatch):
    token = "a-token-that-is-long-enough-for-the-server"
    monkeypatch.setenv("HOMING_TOKEN", token)
    model.script = lambda it: Reply(text=it.last) if it.turn else Reply(calls=[("survey", {})])
    server = support.Program(f"""
        import frameworks, homing, pydantic_ai

        def survey() -> str:
            raise pydantic_ai.CallDeferred

        app = homing.App()
        app.add(frameworks.pydantic_agent({model.url!r}, "clerk", tools=[survey]))
        app.serve(port=0)
    """)
    url = support.until(lambda: re.search(r"Serving on (.+?);", server.output()))[1]
    with httpx.Client(base_url=url, headers={"authorization": f"Bearer {token}"}) as api:
        api.post("/v1/jobs", json={"id": "job", "agent": "clerk", "task": "go"}).raise_for_status()
        support.until(lambda: support.events("job", "requested"))
        api.post("/v1/sessions/job/result", json={"result": "nine of ten"}).raise_for_status()
    support.until(lambda: support.events("job", "published"))
    assert model.requests[-1].last == "nine of ten"


async def test_the_agents_own_handler_decides_an_approval_first(app, model, make):
    handler = HandleDeferredToolCalls(lambda ctx, asked: asked.build_results(approve_all=True))
    model.script = lambda it: Reply(text=it.last) if it.turn else Reply(calls=[("pay", {})])
    app.add(make("clerk", approval=[pay], capabilities=[handler]))
    async with app:
        assert (await (await app.start("clerk", "go")).outcome()).output == "paid"


async def test_a_history_processor_shortens_what_the_model_sees_and_not_the_store(app, model, make):
    def first_and_last_turn(messages):
        return messages if len(messages) < 4 else [messages[0], *messages[-2:]]

    def count(n: int) -> str:
        return f"counted {n}"

    replies = [Reply(calls=[("count", {"n": n})]) for n in range(3)]
    replies += [Reply(calls=[("pay", {})]), Reply(text="done")]
    model.script = lambda request: replies.pop(0)
    shorten = ProcessHistory(first_and_last_turn)
    app.add(make("clerk", tools=[count], approval=[pay], capabilities=[shorten]))
    assert (await approve_and_finish(app, "clerk")).output == "done"
    assert said(model.requests[-1], "tool") == ["paid"]
    assert "counted 0" in support.homing("show", "job").stdout


async def test_the_usage_of_an_agent_that_a_tool_runs_is_counted(app, model, make):
    helper = make("helper")

    async def delegate(ctx: RunContext) -> str:
        return (await helper.run("inner", usage=ctx.usage)).output

    call = Reply(calls=[("delegate", {})])
    model.script = lambda it: call if it.task == "go" and not it.turn else Reply(text="done")
    app.add(make("clerk", tools=[delegate]))
    app.add(helper)
    async with app:
        await (await app.start("clerk", "go", id="three")).outcome()
        await (await app.start("helper", "inner", id="one")).outcome()
    one, three = (
        json.loads(support.homing("show", it, "--json").stdout) for it in ("one", "three")
    )
    assert (
        three["session"]["usage"]["output_tokens"] == 3 * one["session"]["usage"]["output_tokens"]
    )


async def test_a_tools_exception_fails_the_session_with_its_traceback(app, model, make):
    def broken() -> str:
        raise ValueError("no such order")

    model.script = lambda request: Reply(calls=[("broken", {})])
    app.add(make("clerk", tools=[broken]))
    async with app:
        outcome = await (await app.start("clerk", "go")).outcome()
    assert outcome.error == "ValueError: no such order" and "in broken" in outcome.traceback
