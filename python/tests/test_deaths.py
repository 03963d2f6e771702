"""Python dies, the engine dies, or somebody presses Ctrl-C."""

import asyncio
import os
import signal
import threading
from pathlib import Path

import homing
import pytest
from homing import App
from support import MockModel, Program, Reply, descendant, engine_pid, events, is_alive, soon, until

# Its tool notes each call in a file, and hangs in the first.
PROGRAM = """
    import asyncio, os, pathlib, sys, time, homing

    app = homing.App(allow=["shell"])
    calls = pathlib.Path("calls")

    @app.tool(read_only="read-only" in sys.argv)
    async def charge() -> str:
        is_first = not calls.exists()
        if "fork" in sys.argv and (child := os.fork()):
            pathlib.Path("child").write_text(str(child))
        elif "fork" in sys.argv:
            time.sleep(60)
            os._exit(0)
        with calls.open("a") as file:
            file.write("x")
        if "die" in sys.argv:
            os._exit(9)
        try:
            await asyncio.sleep(600 if is_first else 0)
        finally:
            print("tidied")
        return "charged"

    app.agent("clerk", tools=[charge, "shell"])
    outcome = app.run("clerk", "x", id="job")
    print(outcome.output or outcome.error)
"""


@pytest.fixture
def model(model: MockModel) -> MockModel:
    model.script = lambda it: Reply(it.last) if it.turn else Reply(calls=[("charge", {})])
    return model


def calls() -> str:
    return Path("calls").read_text() if Path("calls").exists() else ""


def run_ends(session: str) -> list[str]:
    return [event["data"]["end"] for event in events(session, "run_ended")]


def finish(*arguments: str) -> str:
    program = Program(PROGRAM, *arguments)
    assert program.wait() == 0
    return program.output()


def test_pythons_death_is_a_crash_and_no_side_effect_is_repeated(model: MockModel) -> None:
    program = Program(PROGRAM)
    until(calls)
    engine = program.engine_pid()

    program.kill()

    until(lambda: not is_alive(engine))
    assert "Outcome unknown" in finish()
    assert calls() == "x"
    assert run_ends("job") == ["interrupted", "done"]


def test_a_read_only_tool_is_called_again(model: MockModel) -> None:
    program = Program(PROGRAM, "read-only")
    until(calls)
    program.kill()
    assert finish("read-only").endswith("charged\n")
    assert calls() == "xx"


def test_the_engine_goes_though_a_forked_child_has_its_socket(model: MockModel) -> None:
    program = Program(PROGRAM, "fork")
    until(calls)
    engine = program.engine_pid()
    child = int(Path("child").read_text())
    try:
        program.kill()
        until(lambda: not is_alive(engine))
        assert is_alive(child)
        assert "Outcome unknown" in finish()
    finally:
        os.kill(child, signal.SIGKILL)


def test_the_engine_ends_its_processes_when_python_dies(model: MockModel) -> None:
    shell = ("shell", {"command": "echo started > marker; exec sleep 613"})
    model.script = lambda _: Reply(calls=[shell])
    program = Program(PROGRAM)
    until(Path("marker").exists)
    sleeper = until(lambda: descendant(program.engine_pid(), "sleep 613"))

    program.kill()

    until(lambda: not is_alive(sleeper))
    assert events("job", "returned") == []


def test_code_that_keeps_killing_python_fails_its_session(model: MockModel) -> None:
    Path("homing.toml").write_text("[limits]\nmax_recoveries = 1\n")
    for _ in range(2):
        assert Program(PROGRAM, "read-only", "die").wait() == 9
    assert "max_recoveries" in finish("read-only", "die")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_suspends_the_runs_and_then_ends_python(model: MockModel, number: int) -> None:
    program = Program(PROGRAM, "read-only")
    until(calls)
    engine = program.engine_pid()

    # As a terminal or a service manager does it.
    os.killpg(program.process.pid, number)
    if number == signal.SIGTERM:
        os.kill(engine, number)

    assert program.wait() == -number
    assert not is_alive(engine)
    assert program.output().startswith("tidied\n")
    assert program.output().count("Traceback") == (number == signal.SIGINT)
    assert finish("read-only").endswith("charged\n")
    assert run_ends("job") == ["suspended", "done"]


def test_a_second_ctrl_c_does_not_wait(model: MockModel) -> None:
    program = Program(PROGRAM.replace("await asyncio.sleep", "time.sleep"))
    until(calls)
    engine = program.engine_pid()

    def has_ended() -> bool:
        program.process.send_signal(signal.SIGINT)
        return program.process.poll() is not None

    until(has_ended)
    until(lambda: not is_alive(engine))
    assert events("job", "published") == []


async def test_runs_end_before_another_engine_continues_them(app: App, model: MockModel) -> None:
    steps = []

    @app.tool(read_only=True)
    async def charge(call: homing.ToolCall) -> str:
        steps.append(call.key)
        if len(steps) == 1:
            try:
                await asyncio.Event().wait()
            finally:
                await asyncio.sleep(0.5)
                steps.append("tidied")
        return "charged"

    app.agent("clerk", tools=[charge])
    async with app:
        session = await app.start("clerk", "x", id="job")
        waiter = asyncio.create_task(session.outcome())
        seen = []
        async for event in session.events():
            seen.append(event.cursor)
            if event.type == "replied" and len(steps) < 2:
                await soon(lambda: steps)
                os.kill(engine_pid(app), signal.SIGKILL)

        assert (await waiter).output == "charged"
        assert seen == [event.cursor async for event in session.events()]
    assert steps == [steps[0], "tidied", steps[0]]
    assert run_ends("job") == ["interrupted", "done"]


async def test_commands_take_effect_once_through_the_engines_deaths(
    app: App, model: MockModel
) -> None:
    Path("homing.toml").write_text("[limits]\nmax_recoveries = 100\n")
    gate = threading.Event()
    model.script = lambda _: Reply(str(gate.wait()))
    async with app:
        session = await app.start("worker", "x", id="job")
        for round in range(8):
            sends = [asyncio.create_task(session.send(f"{round}.{it}")) for it in range(5)]
            await asyncio.sleep(round / 1000)
            engine = engine_pid(app)
            os.kill(engine, signal.SIGKILL)
            await asyncio.gather(*sends)
            await soon(lambda dead=engine: engine_pid(app) != dead)
            await session.status()
        gate.set()
        assert (await session.outcome()).ok
    texts = [event["data"]["text"] for event in events("job", "delivered")]
    assert sorted(texts[1:]) == [f"{round}.{it}" for round in range(8) for it in range(5)]


async def test_waiters_are_told_if_no_other_engine_can_start(app: App, model: MockModel) -> None:
    async with app:
        Path("homing.toml").write_text("not toml")
        os.kill(engine_pid(app), signal.SIGKILL)
        with pytest.raises(homing.InvalidError, match="homing.toml"):
            await app.requests()
