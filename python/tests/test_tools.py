"""Functions as the tools of Homing's own loop."""

import asyncio
import contextvars
import datetime
import enum
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import homing
import pytest
from homing import App
from pydantic import Field
from support import MockModel, Reply, soon


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


@dataclass
class Parcel:
    grams: int
    due: datetime.date


def call_once(model: MockModel, tool: str, **arguments: object) -> None:
    """The model makes one call, and answers with its result."""
    model.script = lambda it: Reply(it.last) if it.turn else Reply(calls=[(tool, arguments)])


def test_type_hints_give_the_schema_and_the_arguments(app: App, model: MockModel) -> None:
    seen = []

    @app.tool
    def ship(
        parcel: Parcel,
        /,
        schema: Annotated[str, Field(description="Its label")],
        call: homing.ToolCall,
        *,
        speed: Speed = Speed.SLOW,
        copies: Annotated[int, Field(gt=0)] = 1,
    ) -> Parcel:
        """Ships a parcel."""
        seen.append((parcel, schema, speed, copies, call.session, bool(call.key)))
        return parcel

    app.agent("clerk", tools=[ship, "read_file"])
    call_once(model, "ship", parcel={"grams": 5, "due": "2031-02-03"}, schema="é", speed="fast")

    assert app.run("clerk", "x", id="job").output == '{"grams":5,"due":"2031-02-03"}'
    assert seen == [(Parcel(5, datetime.date(2031, 2, 3)), "é", Speed.FAST, 1, "job", True)]
    offered = {it["function"]["name"]: it["function"] for it in model.requests[0].body["tools"]}
    assert set(offered) == {"ship", "read_file"}
    parameters = offered["ship"]["parameters"]
    assert offered["ship"]["description"] == "Ships a parcel."
    assert set(parameters["properties"]) == {"parcel", "schema", "speed", "copies"}
    assert set(parameters["required"]) == {"parcel", "schema"}
    assert parameters["properties"]["schema"]["description"] == "Its label"


def test_bad_arguments_go_back_to_the_model(app: App, model: MockModel) -> None:
    def remind(day: datetime.date) -> None:
        raise AssertionError

    app.agent("clerk", tools=[remind])
    call_once(model, "remind", day="tomorrow")
    assert "invalid arguments" in app.run("clerk", "x").output


@pytest.mark.parametrize("error", [ValueError("no \udc80 order"), SystemExit(2), StopIteration()])
def test_an_exception_goes_to_the_model(app: App, model: MockModel, error: BaseException) -> None:
    def look() -> None:
        raise error

    app.agent("clerk", tools=[look])
    call_once(model, "look")
    assert type(error).__name__ in app.run("clerk", "x").output


def test_the_log_has_a_tools_traceback(
    app: App, model: MockModel, caplog: pytest.LogCaptureFixture
) -> None:
    async def divide() -> float:
        return 1 / 0

    app.agent("clerk", tools=[divide])
    call_once(model, "divide")
    assert app.run("clerk", "x").output.endswith("ZeroDivisionError: division by zero")
    assert "return 1 / 0" in caplog.text


def test_a_cancel_that_escapes_a_tool_is_its_error(app: App, model: MockModel) -> None:
    async def leak() -> None:
        raise asyncio.CancelledError

    app.agent("clerk", tools=[leak])
    call_once(model, "leak")
    assert "CancelledError" in app.run("clerk", "x").output


def test_large_arguments_arrive_whole(app: App, model: MockModel) -> None:
    text = "é\n\u2028" * 200_000
    app.tool(name="same")(same := lambda given: given == text)
    app.agent("clerk", tools=[same])
    call_once(model, "same", given=text)
    assert app.run("clerk", "x").output == "true"


def test_blocking_tools_run_in_threads_with_the_callers_context(app: App, model: MockModel) -> None:
    tenant = contextvars.ContextVar("tenant")
    together = threading.Barrier(4, timeout=30)

    @app.tool(read_only=True)
    def meet(seat: int) -> str:
        together.wait()
        return tenant.get()

    app.agent("clerk", tools=[meet])
    calls = [("meet", {"seat": seat}) for seat in range(4)]
    model.script = lambda it: Reply(it.last) if it.turn else Reply(calls=calls)
    tenant.set("acme")
    assert app.run("clerk", "x").output == "acme"


def test_one_loop_serves_every_run(app: App, model: MockModel) -> None:
    loops = []

    async def note() -> None:
        loops.append(asyncio.get_running_loop())

    app.agent("clerk", tools=[note])
    call_once(model, "note")
    app.run("clerk", "x")
    app.run("clerk", "y")
    assert loops[0] is loops[1]


def test_a_rule_can_make_a_tool_ask(app: App, model: MockModel) -> None:
    Path("homing.toml").write_text('[permissions]\nask = ["wipe*"]\n')

    def wipe() -> None:
        sys.exit("it ran")

    app.agent("clerk", tools=[wipe])
    call_once(model, "wipe")
    with pytest.raises(homing.PausedError, match="approval of wipe"):
        app.run("clerk", "x")


async def test_a_cancel_reaches_a_coroutine(app: App, model: MockModel) -> None:
    steps = []

    async def linger() -> None:
        steps.append("began")
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            await asyncio.sleep(0.05)
            steps.append("tidied")
            raise

    app.agent("clerk", tools=[linger])
    call_once(model, "linger")
    async with app:
        session = await app.start("clerk", "x")
        await soon(lambda: steps)
        await session.cancel()
        assert (await session.outcome()).status == "cancelled"
    assert steps == ["began", "tidied"]


async def test_a_cancel_does_not_wait_for_a_thread(app: App, model: MockModel) -> None:
    gate = threading.Event()
    steps = []

    def block() -> None:
        steps.append("began")
        gate.wait()
        steps.append("ended")

    app.agent("clerk", tools=[block])
    call_once(model, "block")
    async with app:
        session = await app.start("clerk", "x")
        await soon(lambda: steps)
        await session.cancel()
        assert (await session.outcome()).status == "cancelled"
    assert steps == ["began"]
    gate.set()
    await soon(lambda: steps == ["began", "ended"])


def test_a_function_that_cannot_be_a_tool_is_named(app: App) -> None:
    def starred(*paths: str) -> None: ...
    def opaque(lock: threading.Event) -> None: ...
    def unresolved(order: "Missing") -> None: ...  # noqa: F821
    def spawn_agent() -> None: ...

    for function, message in [
        (starred, "name each one"),
        (opaque, "no form in JSON"),
        (unresolved, "'Missing' is not defined"),
        (lambda: None, "has no name"),
        ("refund", "is no function"),
    ]:
        with pytest.raises(homing.InvalidError, match=message):
            app.tool(function)
    app.tool(spawn_agent)
    with pytest.raises(homing.InvalidError, match="already"):
        app.tool(name="other")(spawn_agent)
    with pytest.raises(homing.InvalidError, match="keeps for its own tools"):
        app.run("worker", "x")
