"""What holds for the agents of every framework."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from functools import partial

import agents
import homing
import pytest
import support
from frameworks import MAKERS, openai_agent, said
from pydantic import BaseModel
from pydantic_ai.capabilities import AbstractCapability
from support import Reply, calls_then_done, shown, state


@pytest.fixture(params=MAKERS, ids=lambda make: make.__name__)
def make(request, model):
    return partial(request.param, model.url)


def kill_engine(app):
    os.kill(support.engine_pid(app), signal.SIGKILL)


def test_importing_homing_imports_no_framework():
    code = "import homing, sys; print({'pydantic_ai', 'agents', 'openai'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_an_unchanged_agent_runs_under_its_name_and_its_transcript_is_readable(
    app, model, make
):
    def add(a: int, b: int) -> dict[str, int]:
        return {"sum": a + b}

    model.script = calls_then_done(("add", {"a": 40, "b": 2}))
    app.add(make("Maths Tutor", tools=[add], instructions="Be exact."))
    async with app:
        session = await app.start("maths-tutor", "What is 40 + 2?")
        assert (await session.outcome()).output == "done"
    last = model.requests[-1]
    assert (last.tools, said(last, "system")) == (["add"], ["Be exact."])
    transcript = support.homing("show", session.id).stdout
    for text in ("What is 40 + 2?", "call add", "42", "assistant\n  done"):
        assert text in transcript
    assert "native" not in transcript
    assert state(session)["agent"] == "maths-tutor"
    assert json.dumps(shown(session)).count("What is 40 + 2?") == 1, "mail is stored once"


async def test_parallel_calls_overlap_and_mail_is_admitted_before_the_next_model_call(
    app, model, make
):
    entered = []
    go = asyncio.Event()

    async def work(part: str) -> str:
        entered.append(part)
        await go.wait()
        return f"did {part}"

    calls = [("work", {"part": "a"}), ("work", {"part": "b"})]
    model.script = lambda request: Reply(calls=calls) if request.turn < 2 else Reply(text="done")
    app.add(make("busy", tools=[work]))
    async with app:
        session = await app.start("busy", "go")
        await support.soon(lambda: len(entered) == 2)
        await session.send("hurry")
        go.set()
        assert (await session.outcome()).output == "done"
    contents = [message.get("content") for message in model.requests[1].messages]
    assert contents[-3:] == ["did a", "did b", "hurry"]
    assert said(model.requests[2], "user") == ["go", "hurry"]


@pytest.mark.parametrize("mark", [None, "read_only", "repeatable"])
async def test_a_call_that_was_cut_off_runs_again_only_if_it_is_marked(app, model, make, mark):
    runs = []

    async def quick() -> str:
        runs.append("quick")
        return "stored"

    async def slow() -> str:
        runs.append("slow")
        if runs.count("slow") == 1:
            await asyncio.Event().wait()
        return "second try"

    model.script = calls_then_done(("slow", {}), ("quick", {}))
    app.add(make("worker", tools=[quick, slow]), **({mark: ["slow"]} if mark else {}))
    async with app:
        session = await app.start("worker", "go")
        await support.soon(lambda: "slow" in runs and "stored" in json.dumps(shown(session)))
        kill_engine(app)
        assert (await session.outcome()).output == "done"
    slow_result, quick_result = said(model.requests[-1], "tool")
    assert quick_result == "stored"
    assert ("second try" if mark else "Outcome unknown") in slow_result
    assert sorted(runs) == ["quick", "slow", "slow"][: 3 if mark else 2]
    assert len(model.requests) == 2, "the stored reply is not asked for again"


async def test_approvals_wait_together_and_only_what_is_approved_runs(app, model, make):
    runs = []

    def look() -> str:
        runs.append("look")
        return "seen"

    def refund(order: str) -> str:
        runs.append(order)
        return f"refunded {order}"

    refunds = [("refund", {"order": order}) for order in ("a", "b")]
    model.script = calls_then_done(*refunds, ("look", {}))
    app.add(make("support", tools=[look], approval=[refund]))
    async with app:
        session = await app.start("support", "go")
        await session.settled()
        first, second = await session.requests()
        assert (first.tool, first.arguments, runs) == ("refund", {"order": "a"}, ["look"])
    # Nothing of the first run is left in memory.
    async with app:
        session = app.session(session.id)
        await session.approve(first.id)
        await session.deny(second.id, reason="Too late.")
        assert (await session.outcome()).output == "done"
    assert runs == ["look", "a"]
    # Each framework has its own order for results that come late.
    denied, approved, looked = sorted(said(model.requests[-1], "tool"), key=lambda it: -len(it))
    assert (approved, looked) == ("refunded a", "seen")
    assert "The user denied this call. Too late." in denied


async def test_rules_ask_for_and_deny_a_frameworks_tools(workspace, model, make):
    runs = []

    async def slow() -> str:
        await asyncio.sleep(0.1)
        runs.append("slow")
        return "finished"

    def pay() -> str:
        runs.append("pay")
        return "paid"

    def wipe() -> str:
        runs.append("wipe")
        return "wiped"

    (workspace / "rules.toml").write_text('[permissions]\nask = ["pay*"]\ndeny = ["wipe*"]\n')
    model.script = calls_then_done(("slow", {}), ("pay", {}), ("wipe", {}))
    app = homing.App(config="rules.toml")
    app.add(make("clerk", tools=[slow, pay, wipe]))
    async with app:
        session = await app.start("clerk", "go")
        await session.settled()
        assert [request.tool for request in await session.requests()] == ["pay"]
        await session.approve()
        assert (await session.outcome()).output == "done"
    assert runs == ["slow", "pay"]
    finished, paid, wiped = said(model.requests[-1], "tool")
    assert (finished, paid) == ("finished", "paid")
    assert "A permission rule denies this tool." in wiped


async def test_a_read_only_child_runs_only_its_read_only_tools(app, model, make):
    def look() -> str:
        return "seen"

    def change() -> str:
        return "changed"

    def script(request):
        if request.task == "child":
            both = Reply(calls=[("look", {}), ("change", {})])
            return both if request.turn == 0 else Reply(text=" ".join(said(request, "tool")))
        spawn = ("spawn_agent", {"task": "child", "agent": "kid", "read_only": True})
        return Reply(text=request.last) if request.turn else Reply(calls=[spawn, WAIT])

    model.script = script
    app.add(make("kid", tools=[look, change]), read_only=["look"])
    async with app:
        output = (await (await app.start("supervisor", "parent")).outcome()).output
    assert "seen" in output and "denies this tool" in output and "changed" not in output


WAIT = ("wait_agents", {})


async def test_a_parent_waits_with_no_slot_and_answers_its_childs_question(workspace, model, make):
    def script(request):
        if request.task == "ask":
            question = Reply(calls=[("ask_parent", {"question": "Which colour?"})])
            return Reply(text=request.last) if request.turn else question
        if request.turn == 0:
            return Reply(
                calls=[("spawn_agent", {"task": "ask", "agent": "kid", "name": "k"}), WAIT]
            )
        if "Which colour?" in request.last:
            return Reply(calls=[("send_message", {"to": "k", "text": "Blue."}), WAIT])
        return Reply(text=request.last)

    model.script = script
    (workspace / "one.toml").write_text("[limits]\nmax_running = 1\n")
    app = homing.App(config="one.toml")
    app.add(make("boss", instructions="Lead."), children=["kid"])
    app.add(make("kid"), tools=["ask_parent"], description="Asks before it acts")
    async with app:
        outcome = await (await app.start("boss", "lead")).outcome()
    assert 'child="k" status="completed"' in outcome.output and "Blue." in outcome.output
    first, *_, last = model.requests
    assert "Lead." in said(first, "system")[0]
    assert "Asks before it acts" in "".join(said(first, "system"))
    assert last.messages[: len(first.messages)] == first.messages, "a cached prompt stays valid"
    assert model.requests[1].tools == ["ask_parent"]


async def test_a_wait_does_not_overtake_a_spawn_that_a_hook_holds_up(app, model, make):
    async def audit(tool):
        await asyncio.sleep(0.2 if tool == "spawn_agent" else 0)

    class OpenAIHooks(agents.AgentHooks):
        async def on_tool_start(self, context, agent, tool):
            await audit(tool.name)

    class PydanticHooks(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            await audit(call.tool_name)
            return args

    def script(request):
        if request.task == "child":
            # A wait for a child that has ended is never armed.
            support.until(lambda: support.events("job", "wait_armed"))
            return Reply("found it")
        spawn = ("spawn_agent", {"task": "child", "agent": "worker"})
        return Reply("done") if request.turn else Reply(calls=[("spawn_agent", []), spawn, WAIT])

    model.script = script
    is_openai = make.func is openai_agent
    hooks = {"hooks": OpenAIHooks()} if is_openai else {"capabilities": [PydanticHooks()]}
    app.add(make("boss", **hooks), children=["worker"])
    async with app:
        session = await app.start("boss", "lead", id="job")
        assert (await session.outcome()).error is None
    assert len(support.events(session.id, "wait_armed")) == 1
    assert "found it" in model.requests[-1].last


async def test_an_answer_given_while_a_child_works_is_held(app, model, make):
    answered = threading.Event()

    def script(request):
        if request.task == "child":
            answered.wait(30)
            return Reply(text="found it")
        if request.turn == 0:
            return Reply(calls=[("spawn_agent", {"task": "child", "agent": "worker"})])
        return Reply(text="early" if request.turn == 1 else request.last)

    model.script = script
    app.add(make("boss"), tools=["spawn_agent"])
    async with app:
        session = await app.start("boss", "lead")
        await support.soon(lambda: "held back" in json.dumps(shown(session)))
        answered.set()
        assert "found it" in (await session.outcome()).output


async def test_a_finished_session_takes_a_follow_up_with_its_history(app, model, make):
    model.script = lambda request: Reply(text="+".join(said(request, "user")))
    app.add(make("echo"))
    async with app:
        session = await app.start("echo", "one")
        await session.outcome()
        await session.send("two")
        assert (await session.outcome()).output == "one+two"
    assert said(model.requests[-1], "assistant") == ["one"]


class Verdict(BaseModel):
    score: int


async def test_typed_output_is_the_outcomes_json(app, model, make):
    as_call = Reply(calls=[("final_result", {"score": 7})])
    model.script = lambda request: as_call if request.tools else Reply(text='{"score": 7}')
    app.add(make("judge", output_type=Verdict))
    async with app:
        outcome = await (await app.start("judge", "go")).outcome()
    assert outcome.parse(Verdict) == Verdict(score=7)


async def test_a_frameworks_agent_can_be_a_guardian(workspace, model, make):
    (workspace / "g.toml").write_text('[agents.writer]\nprompt = "Write."\nguardian = "guardian"\n')
    verdict = Reply(calls=[("submit_report", {"verdict": "approve"})])
    model.script = lambda it: verdict if "submit_report" in it.tools else Reply(text="draft")
    app = homing.App(config="g.toml")
    app.add(make("guardian"))
    async with app:
        session = await app.start("writer", "go")
        assert (await session.outcome()).output == "draft"
    assert shown(session)["outcome"]["review"] == "approved"


async def test_an_error_in_the_users_code_fails_with_its_traceback(app, make):
    def connect(session):
        raise KeyError(session)

    app.add(make("clerk"), make_deps=connect)
    async with app:
        outcome = await (await app.start("clerk", "go", id="job")).outcome()
    assert "KeyError: 'job'" in outcome.error and "in connect" in outcome.traceback


async def test_a_cancel_reaches_the_tools_coroutine(app, model, make):
    states = []

    async def hang() -> str:
        states.append("started")
        try:
            await asyncio.Event().wait()
        finally:
            states.append("cancelled")

    model.script = calls_then_done(("hang", {}))
    app.add(make("clerk", tools=[hang]))
    async with app:
        session = await app.start("clerk", "go")
        await support.soon(lambda: states)
        await session.cancel()
        assert (await session.outcome()).status == "cancelled"
        await support.soon(lambda: states == ["started", "cancelled"])


async def test_max_turns_takes_the_place_of_the_frameworks_own_limit(app, model, make):
    def look() -> str:
        return "seen"

    model.script = lambda request: Reply(calls=[("look", {})])
    app.add(make("clerk", tools=[look]), max_turns=52)
    async with app:
        outcome = await (await app.start("clerk", "go")).outcome()
    assert "max_turns" in outcome.error and len(model.requests) == 52


async def test_only_new_history_crosses_the_socket(app, model, make, monkeypatch):
    received = []
    call = homing._link.Link.call

    async def recording(self, method, /, **params):
        reply = await call(self, method, **params)
        received.append(json.dumps(reply))
        return reply

    monkeypatch.setattr(homing._link.Link, "call", recording)
    spawn = ("spawn_agent", {"task": "child", "agent": "worker"})

    def script(request):
        if request.task == "child":
            # A child that ended before the wait was stored would save its parent a run.
            support.until(lambda: state(app.session("job"))["status"] == "waiting")
            return Reply("ok")
        return Reply(calls=[spawn, WAIT]) if request.turn < 5 else Reply("ok")

    model.script = script
    app.add(make("boss"), children=["worker"])
    async with app:
        session = await app.start("boss", "the first task", id="job")
        await session.outcome()
    assert state(session)["runs"] == 6
    assert "".join(received).count("the first task") == 1


async def test_a_history_from_another_framework_pauses(model):
    model.script = lambda request: Reply(text="hi")
    first, second = homing.App(), homing.App()
    first.add(MAKERS[0](model.url, "clerk"))
    second.add(MAKERS[1](model.url, "clerk"))
    async with first:
        await (await first.start("clerk", "go", id="job")).outcome()
    async with second:
        session = second.session("job")
        await session.send("more")
        await session.settled()
    assert "its history is from pydantic-ai" in state(session)["reason"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"run_options": {"session": 1}}, "run_options cannot have 'session'"),
        ({"tools": "spawn_agent"}, "takes a list of names"),
        ({"children": ["worker"]}, "has a tool named 'list_agents' already"),
        ({"deps": 1, "make_deps": str}, "not both"),
        ({"price": 3}, "must be a homing.Price"),
    ],
)
def test_what_cannot_be_honoured_is_refused_at_add(app, make, options, words):
    def list_agents() -> str:
        return ""

    with pytest.raises(homing.InvalidError, match=words):
        app.add(make("clerk", tools=[list_agents]), **options)


def test_what_is_no_agent_or_has_no_name_is_refused(app, model):
    with pytest.raises(homing.InvalidError, match="takes an Agent of Pydantic AI"):
        app.add(print)
    with pytest.raises(homing.InvalidError, match="add it with name="):
        app.add(MAKERS[0](model.url, None))
    with pytest.raises(homing.InvalidError, match="0 or more"):
        homing.Price(input=-1, output=1)
