"""Declaring agents, running them, and steering their sessions."""

import asyncio
import json
import os
import threading
from dataclasses import dataclass
from pathlib import Path

import homing
import pytest
from homing import App
from support import MockModel, ModelRequest, Program, Reply, engine_pid, is_alive, soon
from support import homing as command


def with_refunds(app: App, model: MockModel) -> list[str]:
    """Adds an agent whose one tool needs approval, and gives the refunds that are made."""
    made = []

    @app.tool(approval=True)
    def refund(order: str) -> str:
        made.append(order)
        return "refunded"

    app.agent("support", tools=[refund])
    model.script = lambda it: (
        Reply(it.last) if it.turn else Reply(calls=[("refund", {"order": it.task})])
    )
    return made


def test_run_gives_the_outcome_and_the_same_id_gives_it_again(app: App, model: MockModel) -> None:
    app.agent("poet", prompt="Write in couplets.")
    model.script = lambda _: Reply("Roses are red")

    outcome = app.run("poet", "Flowers", id="poem")

    assert outcome == homing.Outcome(session="poem", status="completed", output="Roses are red")
    assert app.run("poet", "Flowers", id="poem") == outcome
    [request] = model.requests
    assert "Write in couplets." in json.dumps(request.messages[0])
    assert request.tools == []
    with pytest.raises(homing.ConflictError, match="choose another id"):
        app.run("poet", "Trees", id="poem")


def test_a_store_and_a_workspace_can_be_named(model: MockModel, tmp_path: Path) -> None:
    other = tmp_path / "my project é"
    other.mkdir()
    (other / "homing.toml").write_text('[agents.local]\nprompt = "From the file."\r\n')

    assert App(tmp_path / "store", workspace=other).run("local", "x", id="here").ok

    assert "here" in command("--store", str(tmp_path / "store"), "ls").stdout
    assert "here" not in command("ls").stdout


def test_a_typed_answer_is_checked_and_parsed(app: App, model: MockModel) -> None:
    @dataclass
    class Verdict:
        score: int

    app.agent("judge", report=Verdict)
    model.script = lambda it: Reply(calls=[("submit_report", {"score": 7 if it.turn else "high"})])

    outcome = app.run("judge", {"essay": "é"})

    assert outcome.parse(Verdict) == Verdict(7)
    assert model.requests[0].task == '{"essay":"é"}'
    with pytest.raises(homing.InvalidError, match="is no list"):
        outcome.parse(list[int])


def test_an_agent_spawns_its_children_and_no_others(app: App, model: MockModel) -> None:
    Path("homing.toml").write_text('[agents.counter]\nprompt = "Count."\n')
    app.agent("lead", children=["counter", "helper"])
    app.agent("helper", description="Helps out")

    def script(request: ModelRequest) -> Reply:
        if request.task != "lead":
            return Reply(f"{request.task} did it")
        if request.turn:
            return Reply("all done")
        names = ["counter", "helper", "worker"]
        spawns = [("spawn_agent", {"agent": name, "name": name, "task": name}) for name in names]
        return Reply(calls=[*spawns, ("wait_agents", {})])

    model.script = script
    assert app.run("lead", "lead").output == "all done"
    assert {it.task for it in model.requests} == {"lead", "counter", "helper"}


def test_run_says_what_a_person_must_do_and_goes_on_afterwards(app: App, model: MockModel) -> None:
    made = with_refunds(app, model)

    with pytest.raises(homing.PausedError) as paused:
        app.run("support", "A1", id="case")

    [request] = paused.value.requests
    assert (request.session, request.tool, request.arguments) == ("case", "refund", {"order": "A1"})
    assert f"`homing approve case {request.id}`" in str(paused.value)
    assert made == []
    command("approve", "case", str(request.id))
    assert app.run("support", "A1", id="case").output == "refunded"
    assert made == ["A1"]


def test_run_names_the_cause_of_a_pause_and_lifts_it_next_time(app: App, model: MockModel) -> None:
    model.script = lambda _: Reply("bad key", status=401)
    with pytest.raises(homing.PausedError, match="(?s)job is paused because .*id='job'"):
        app.run("worker", "x", id="job")

    model.script = lambda _: Reply("fine")
    assert app.run("worker", "x", id="job").output == "fine"


def test_run_pauses_at_a_cap_until_it_is_given_a_higher(app: App, model: MockModel) -> None:
    model.script = lambda it: (
        Reply("done") if it.turn else Reply(calls=[("glob", {"pattern": "*"})])
    )
    for _ in range(2):
        with pytest.raises(homing.PausedError, match="id='job' and a higher `max_tokens`"):
            app.run("worker", "x", id="job", max_tokens=50)
    assert len(model.requests) == 1

    assert app.run("worker", "x", id="job", max_tokens=1e6).output == "done"


@pytest.mark.parametrize("name", ["max_tokens", "max_cost_usd", "timeout"])
def test_a_bad_limit_is_named(app: App, name: str) -> None:
    for value in (0, -1, float("nan"), 10**30, "5"):
        with pytest.raises(homing.InvalidError, match=f"`{name}` is"):
            app.run("worker", "x", **{name: value})


def test_the_largest_limits_are_taken(app: App, model: MockModel) -> None:
    assert app.run("worker", "x", max_tokens=10**15, timeout=10**15).ok


async def test_requests_are_found_approved_and_denied(app: App, model: MockModel) -> None:
    made = with_refunds(app, model)
    async with app:
        for order in ("a", "b"):
            assert await (await app.start("support", order, id=order)).settled() is None

    async with app:
        requests = {request.session: request for request in await app.requests()}
        first = app.session("a")
        second = app.session("b")
        assert await first.requests() == [requests["a"]]
        assert await first.status() == "paused"
        with pytest.raises(homing.NotFoundError):
            await first.approve(requests["b"])

        await first.approve(requests["a"])
        await second.deny(reason="too late")

        assert (await first.outcome()).output == "refunded"
        assert "too late" in (await second.outcome()).output
        assert await app.requests() == []
    assert made == ["a"]


async def test_a_message_continues_a_session_and_events_follow_it(
    app: App, model: MockModel
) -> None:
    model.script = lambda it: Reply(f"heard {it.last}")
    async with app:
        session = await app.start("worker", "one")
        first = [event async for event in session.events()]
        await session.send("two")
        second = [event async for event in session.events(after=first[-1].cursor)]

        assert (await session.outcome()).output == "heard two"
    published = [it.data["assignment"] for it in first + second if it.type == "published"]
    assert published == [1, 2]
    assert len({event.cursor for event in first + second}) == len(first + second)


async def test_giving_up_a_wait_cancels_nothing(app: App, model: MockModel) -> None:
    gate = threading.Event()
    model.script = lambda _: Reply(str(gate.wait()))
    async with app:
        session = await app.start("worker", "x")
        waiter = asyncio.create_task(session.outcome())
        await soon(lambda: model.requests)
        waiter.cancel()
        gate.set()
        assert (await session.outcome()).output == "True"


async def test_a_failed_session_can_be_tried_again(app: App, model: MockModel) -> None:
    model.script = lambda _: Reply("malformed", status=400)
    async with app:
        session = await app.start("worker", "x")
        outcome = await session.outcome()
        assert (outcome.ok, outcome.status) == (False, "failed")
        with pytest.raises(homing.InvalidError, match="has no output.*malformed"):
            outcome.parse(int)

        model.script = lambda _: Reply("7")
        await session.resume(retry_failed=True)
        assert (await session.outcome()).parse(int) == 7


async def test_closing_ends_the_engine_and_tells_those_who_wait(app: App, model: MockModel) -> None:
    with_refunds(app, model)
    async with app:
        engine = engine_pid(app)
        session = await app.start("support", "x")
        waiter = asyncio.create_task(session.outcome())
        await session.settled()

    assert not is_alive(engine)
    with pytest.raises(homing.UnavailableError, match="closed"):
        await waiter
    with pytest.raises(homing.InvalidError, match="async with app"):
        await session.outcome()


async def test_misuse_is_named(app: App, model: MockModel) -> None:
    with pytest.raises(homing.InvalidError, match="event loop is running.*app.start"):
        app.run("worker", "x")
    async with app:
        with pytest.raises(homing.InvalidError, match="did you mean `worker`"):
            await app.start("wroker", "x")
        with pytest.raises(homing.InvalidError, match="not valid Unicode"):
            await app.start("worker", "\udc80")
        with pytest.raises(homing.InvalidError, match="cannot be stored as JSON"):
            await app.start("worker", object())
        with pytest.raises(homing.InvalidError, match="MiB"):
            await app.start("worker", "x" * (9 << 20))
        with pytest.raises(homing.InvalidError):
            await app.start("worker", "x", id="../x")
        with pytest.raises(homing.NotFoundError):
            await app.session("nobody").outcome()
        with pytest.raises(homing.InvalidError, match="before the app is opened"):
            app.agent("late")
        with pytest.raises(homing.InvalidError, match="open already"):
            await app.__aenter__()
        with pytest.raises(homing.InvalidError, match="another event loop"):
            await asyncio.to_thread(asyncio.run, app.requests())
        assert (await (await app.start("worker", "x")).outcome()).ok


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("Log Reader", {}, "such as `log-reader`"),
        ("a", {"tools": ["read_fiel"]}, "did you mean `read_file`"),
        ("a", {"tools": "shell"}, "takes a list"),
        ("a", {"children": ["nobody"]}, "there is no agent"),
        ("a", {"report": list[int]}, "object with named fields"),
        ("a", {"timeout": 0}, "above 0"),
        ("a", {"max_turns": 0}, "at least 1"),
    ],
)
def test_a_bad_declaration_is_named(app: App, name: str, keywords: dict, message: str) -> None:
    with pytest.raises(homing.InvalidError, match=message):
        app.agent(name, **keywords)
        app.run(name, "x")


def test_a_broken_config_is_named(app: App) -> None:
    Path("homing.toml").write_text("[limits]\nmax_runing = 3\n")
    with pytest.raises(homing.InvalidError, match="(?s)homing.toml.*max_runing"):
        app.run("worker", "x")


def test_an_engine_of_another_release_is_refused(app: App, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("homing._app.__version__", "0.0.1")
    with pytest.raises(homing.InvalidError, match="version 0.0.1.*install Homing again"):
        app.run("worker", "x")


def test_a_program_on_the_path_is_never_the_engine(monkeypatch: pytest.MonkeyPatch) -> None:
    folder = os.path.dirname(os.environ["HOMING_ENGINE"])
    monkeypatch.setenv("PATH", folder, prepend=os.pathsep)
    monkeypatch.delenv("HOMING_ENGINE")
    with pytest.raises(homing.InvalidError, match="has no engine"):
        App().run("worker", "x")


def test_an_engine_that_cannot_start_is_named(app: App, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HOMING_ENGINE", "false")
    with pytest.raises(homing.UnavailableError, match="with code 1"):
        app.run("worker", "x")


def test_plain_values_need_no_pydantic_and_a_run_leaves_nothing_open(model: MockModel) -> None:
    program = Program("""
        import sys, warnings, homing
        warnings.simplefilter("error")
        print(homing.App().run("worker", {"a": [1]}).output, "pydantic" in sys.modules)
    """)
    assert program.wait() == 0
    assert program.output() == "Done. False\n"
