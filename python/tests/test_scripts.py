"""Plain code as a parent or a child, within one process."""

import asyncio
import re
from dataclasses import dataclass
from datetime import datetime, timezone

import pytest
from homing import App, ConflictError, DeniedError, InvalidError, LimitError, PausedError, StepError
from support import ROOT, Program, Reply, events, homing, soon


@dataclass
class Count:
    lines: int


def count_lines(text: str) -> Count:
    return Count(len(text.splitlines()))


async def echo(ctx, task):
    if task == "fail":
        raise ValueError("as asked")
    if task == "never":
        await ctx.receive()
    return task


def test_the_first_example_of_the_docs_prints_what_they_say():
    page = (ROOT / "docs/reference/python-scripts.md").read_text()
    program = Program(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert program.wait() == 0
    assert f"It prints `{program.output().strip()}`" in page


def test_the_example_that_needs_no_key(workspace):
    (workspace / "One file.py").write_text("a\nb\n")
    (workspace / "one_file.py").write_text("a\n")
    program = Program((ROOT / "examples/python/count_lines.py").read_text())
    assert program.wait() == 0
    assert program.output().split() == ["2", "One", "file.py", "1", "one_file.py", "3", "in", "all"]


def test_tasks_steps_and_answers_keep_their_types(app):
    @app.script
    async def double(ctx, task: Count) -> Count:
        counted = await ctx.step("count", count_lines, "a\n" * task.lines)
        return Count(counted.lines * 2)

    assert app.run("double", Count(3)).parse(Count) == Count(6)
    assert "does not fit the script `double`" in app.run("double", "three").error


def test_an_exception_fails_the_session_and_keeps_its_traceback(app):
    app.script(echo)
    outcome = app.run("echo", "fail")
    assert (outcome.status, outcome.error) == ("failed", "ValueError: as asked")
    assert 'raise ValueError("as asked")' in outcome.traceback


def test_a_step_that_raises_is_a_step_error(app):
    @app.script
    async def divide(ctx, task):
        try:
            await ctx.step("divide", lambda: 1 / 0)
        except StepError as error:
            return error.kind

    assert app.run("divide", "x").output == "ZeroDivisionError"


def test_misuse_is_named(app):
    app.script(echo)

    @app.script
    async def misuse(ctx, task):
        await ctx.step("same", int)
        with pytest.raises(ConflictError, match="`same` is used twice"):
            await ctx.step("same", int)
        with pytest.raises(InvalidError, match="do not call the function"):
            await ctx.step("called", 3)
        with pytest.raises(StepError, match="a step cannot use the context"):
            await ctx.step("nested", ctx.sleep, 1)
        with pytest.raises(StepError, match="cannot be stored as JSON"):
            await ctx.step("object", lambda: object())
        with pytest.raises(InvalidError, match="`typo` was not spawned.*echo"):
            await ctx.wait([ctx.spawn("ecoh", "x", name="typo")])
        with pytest.raises(InvalidError, match="in brackets"):
            await ctx.wait(ctx.spawn("echo", "x", name="one"))
        return "named"

    outcome = app.run("misuse", "x")
    assert outcome.output == "named", outcome.traceback
    with pytest.raises(InvalidError, match="must be async"):
        app.script(count_lines)


def test_a_refused_spawn_that_nobody_waits_for_fails_the_script(app):
    @app.script
    async def careless(ctx, task):
        ctx.spawn("nobody", "x", name="lost")

    assert "`lost` was not spawned" in app.run("careless", "x").error


def test_a_wait_for_all_any_the_first_error_or_a_time(app):
    app.script(echo)

    @app.script
    async def lead(ctx, task):
        never = ctx.spawn("echo", "never", name="never")
        good = ctx.spawn("echo", "good", name="good")
        seen = [await ctx.wait([never, good], until="any")]
        bad = ctx.spawn("echo", "fail", name="bad")
        seen.append(await ctx.wait([never, bad, good], until="first_error"))
        seen.append(await ctx.wait([never], timeout=0.05))
        await ctx.cancel(never)
        seen.append(await ctx.wait([never, good]))
        return [[f"{it.name} {it.status}" for it in outcomes] for outcomes in seen]

    assert app.run("lead", "x").parse(list) == [
        ["good completed"],
        ["bad failed", "good completed"],
        [],
        ["never cancelled", "good completed"],
    ]


def test_a_large_output_reaches_the_parent_whole(app):
    @app.script
    async def big(ctx, task):
        return "é" * 500_000

    @app.script
    async def lead(ctx, task):
        [outcome] = await ctx.wait([ctx.spawn("big", "x", name="big")])
        return len(outcome.output)

    assert app.run("lead", "x").output == "500000"


def test_a_question_is_answered_or_declined(app):
    @app.script
    async def curious(ctx, task):
        return str(await ctx.ask("Colour?"))

    @app.script
    async def lead(ctx, task):
        async def answer(mail):
            return await ctx.step(f"look up {mail.id}", lambda: f"{mail.text} Blue.")

        told = await ctx.wait([ctx.spawn("curious", "x", name="told")], on_question=answer)
        ignored = await ctx.wait([ctx.spawn("curious", "x", name="ignored")])
        by_mail = ctx.spawn("curious", "x", name="by mail")
        mail = await ctx.receive()
        assert (mail.sender, mail.is_question) == (by_mail, True)
        await ctx.send(by_mail, "Red.")
        return [it.output for it in told + ignored + await ctx.wait([by_mail])]

    assert app.run("lead", "x").parse(list) == ["Colour? Blue.", "None", "Red."]


def test_a_message_starts_a_finished_child_again(app):
    app.script(echo)

    @app.script
    async def lead(ctx, task):
        child = ctx.spawn("echo", "first", name="child")
        outcomes = await ctx.wait([child])
        await ctx.send(child, "second")
        return [it.output for it in outcomes + await ctx.wait([child])]

    assert app.run("lead", "x").parse(list) == ["first", "second"]


def test_a_script_ends_after_the_children_that_it_left_working(app):
    @app.script
    async def slow(ctx, task):
        await ctx.sleep(0.1)

    @app.script
    async def lead(ctx, task):
        ctx.spawn("slow", "x", name="slow")
        return "early"

    assert app.run("lead", "x", id="t").output == "early"
    published = [(it["session"], it["data"]["status"]) for it in events("t", "published")]
    assert published == [("t.slow", "completed"), ("t", "completed")]


def test_approvals_wait_for_a_person_across_processes(app):
    @app.script
    async def careful(ctx, task):
        await ctx.require_approval("deploy", {"to": "staging"})
        try:
            await ctx.require_approval("release")
        except DeniedError as denied:
            return denied.reason

    with pytest.raises(PausedError) as paused:
        app.run("careful", "x", id="t")
    [request] = paused.value.requests
    assert (request.tool, request.arguments) == ("deploy", {"to": "staging"})
    homing("approve", "t")
    with pytest.raises(PausedError, match="release"):
        app.run("careful", "x", id="t")
    homing("deny", "t", "--reason", "Not on a Friday.")
    assert app.run("careful", "x", id="t").output == "Not on a Friday."


async def test_mail_is_received_in_order_and_a_receive_can_be_given_up(app):
    listening = asyncio.Event()

    @app.script
    async def listen(ctx, task):
        assert await ctx.receive(timeout=0.01) is None
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(ctx.receive(), 0.05)
        listening.set()
        return [(await ctx.receive()).text for _ in range(3)]

    async with app:
        session = await app.start("listen", "x")
        await listening.wait()
        for text in "abc":
            await session.send(text)
        assert (await session.outcome()).parse(list) == ["a", "b", "c"]


async def test_a_cancel_reaches_a_script_that_waits(app):
    seen = []

    @app.script
    async def wait(ctx, task):
        try:
            seen.append("waiting")
            await ctx.sleep(3600)
        finally:
            seen.append("left")

    async with app:
        session = await app.start("wait", "x", id="t")
        await soon(lambda: seen and events("t", "run_ended"))
        await session.cancel()
        assert (await session.outcome()).status == "cancelled"
        await soon(lambda: seen == ["waiting", "left"])


def test_waiting_holds_no_slot(workspace):
    (workspace / "one.toml").write_text("[limits]\nmax_running = 1\n")
    app = App(config="one.toml")

    @app.script
    async def nest(ctx, depth: int) -> int:
        if depth == 0:
            return 0
        [inner] = await ctx.wait([ctx.spawn("nest", depth - 1, name="inner")])
        return inner.parse(int) + 1

    assert app.run("nest", 2).output == "2"


def test_a_loop_of_waits_runs_the_function_once_and_stores_in_proportion(tmp_path):
    def stored_bytes(rounds):
        store = tmp_path / f"store-{rounds}"
        app = App(store)
        app.script(echo)
        passes = []

        @app.script
        async def loop(ctx, task):
            passes.append(task)
            for number in range(rounds):
                await ctx.wait([ctx.spawn("echo", "x", name=str(number))])

        assert app.run("loop", "x").ok
        assert len(passes) == 1
        return sum(file.stat().st_size for file in store.rglob("*") if file.is_file())

    assert stored_bytes(400) < 4.4 * stored_bytes(100)


async def test_a_retry_keeps_what_went_well(app):
    calls = []

    def flaky(name):
        calls.append(name)
        if calls == ["kept", "again"]:
            raise OSError("not yet")

    @app.script
    async def twice(ctx, task):
        await ctx.step("kept", flaky, "kept")
        await ctx.step("again", flaky, "again")

    async with app:
        session = await app.start("twice", "x")
        assert "not yet" in (await session.outcome()).error
        await session.resume(retry_failed=True)
        assert (await session.outcome()).ok
    assert calls == ["kept", "again", "again"]


def test_one_tree_mixes_scripts_models_and_commands(workspace, model):
    (workspace / "mix.toml").write_text('[agents.shout]\ncommand = ["tr", "a-z", "A-Z"]\n')
    app = App(config="mix.toml")
    app.script(echo)
    app.agent("middle", children=["echo"])
    spawn = ("spawn_agent", {"agent": "echo", "name": "leaf", "task": "deep"})
    model.script = lambda it: (
        Reply(it.last) if it.turn else Reply(calls=[spawn, ("wait_agents", {})])
    )

    @app.script
    async def lead(ctx, task):
        children = [ctx.spawn(agent, task, name=agent) for agent in ("shout", "middle")]
        return [outcome.output for outcome in await ctx.wait(children)]

    shouted, relayed = app.run("lead", "quiet", id="mix").parse(list)
    assert shouted.strip() == "QUIET"
    assert "deep" in relayed
    assert "`shout` as `shout`" in homing("show", "mix").stdout


def test_a_timer_arrives_as_mail_and_a_cancelled_one_does_not(app):
    @app.script
    async def watch(ctx, task):
        await ctx.set_timer("far", seconds=86_400)
        await ctx.set_timer("past", {"look": "again"}, at=datetime(2001, 1, 1, tzinfo=timezone.utc))
        await ctx.set_timer("soon", seconds=0.05)
        mail = [await ctx.receive(), await ctx.receive()]
        await ctx.cancel_timer("far")
        with pytest.raises(LimitError):
            await ctx.set_timer("never", seconds=1e300)
        return [(it.sender, it.text) for it in mail]

    outcome = app.run("watch", "x")
    assert outcome.parse(list) == [["timer", '{"look":"again"}'], ["timer", "soon"]], outcome
