"""Scripts through the death of either process."""

import json

import kills
from support import Program, events, homing

CHILDREN = 50

DIES_ONCE = """
    import os, sys, homing, kills

    app = homing.App()
    is_first = sys.argv[1] == "first"

    def note(text):
        kills.effect(text)
        return text

    def die():
        if is_first:
            os.kill(os.getpid(), 9)
        return "survived"

    @app.script
    async def lead(ctx, task):
        {body}

    outcome = app.run("lead", "x", id="t")
    print(outcome.output or outcome.error)
"""

FIFTY = """
    import homing, kills

    app = homing.App(config="kills.toml")

    async def charge(name):
        await kills.tick()
        kills.effect(name)
        await kills.tick()
        return "charged"

    @app.script
    async def kid(ctx, name):
        await ctx.step("look", kills.tick, repeatable=True)
        results = []
        for step in map(str, range(kills.STEPS)):
            try:
                results.append(await ctx.step(step, charge, f"{name}/{step}"))
            except homing.OutcomeUnknownError:
                results.append("unknown")
        told = await ctx.ask("Colour?") if name == "child-7" else None
        return {"results": results, "told": told}

    @app.script
    async def boss(ctx, task):
        names = [f"child-{number}" for number in range(int(task))]
        children = [ctx.spawn("kid", name, name=name) for name in names]
        outcomes = await ctx.wait(children, on_question=lambda mail: "Blue.")
        return [(it.name, it.parse(dict)) for it in outcomes]

    print(app.run("boss", "50", id="kills").output)
"""


def after_a_death(*lines):
    source = DIES_ONCE.format(body="\n        ".join(lines))
    assert Program(source, "first").wait() == -9
    second = Program(source, "second")
    assert second.wait() == 0
    return second.output().strip()


def test_steps_give_their_results_in_any_order():
    output = after_a_death(
        'order = "ab" if is_first else "ba"',
        "results = [await ctx.step(name, note, name) for name in order]",
        'return [*results, await ctx.step("die", die, repeatable=True)]',
    )
    assert json.loads(output) == ["b", "a", "survived"]
    assert kills.effects() == ["a", "b"]


def test_a_step_that_was_cut_off_has_an_unknown_outcome():
    output = after_a_death('return await ctx.step("die", die)')
    assert output.startswith("OutcomeUnknownError: outcome unknown: the step `die`")


def test_a_name_with_other_input_is_an_error():
    output = after_a_death('await ctx.step("note", note, sys.argv[1])', "die()")
    assert "the step `note` had other input before the restart" in output
    assert kills.effects() == ["first"]


def test_a_stored_error_is_raised_again():
    output = after_a_death(
        'try: await ctx.step("divide", lambda: 1 / (not is_first))',
        "except homing.StepError as error: return [die(), error.kind]",
    )
    assert json.loads(output) == ["survived", "ZeroDivisionError"]


def test_a_sleep_keeps_its_first_deadline():
    output = after_a_death(
        'await ctx.sleep(0.01 if is_first else 3600, name="nap")', "return die()"
    )
    assert output == "survived"


def test_fifty_children_through_random_kills(workspace):
    (workspace / "kills.toml").write_text(kills.LIMITS)
    answer = json.loads(kills.run(FIFTY, ticks=CHILDREN * (1 + kills.STEPS), seed=1))

    names = [f"child-{number}" for number in range(CHILDREN)]
    assert [name for name, _ in answer] == names
    published = sorted(event["session"] for event in events("kills", "published"))
    assert published == sorted(["kills", *(f"kills.{name}" for name in names)])
    effects = kills.effects()
    assert len(effects) == len(set(effects))
    for name, report in answer:
        assert report["told"] == ("Blue." if name == "child-7" else None)
        for step, result in zip(range(kills.STEPS), report["results"], strict=True):
            assert result == "unknown" or f"{name}/{step}" in effects
    homing("store", "verify")
