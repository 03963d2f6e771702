"""What a provider charges and how it fails, for the agents of every framework."""

from functools import partial

import homing
import pytest
import support
from frameworks import MAKERS
from support import Reply, calls_then_done, state


@pytest.fixture(params=MAKERS, ids=lambda make: make.__name__)
def make(request, model):
    return partial(request.param, model.url)


async def test_tokens_and_cost_are_counted_once_over_a_replayed_turn(app, model, make):
    def pay() -> str:
        return "paid"

    model.script = calls_then_done(("pay", {}))
    app.add(make("clerk", approval=[pay]), price=homing.Price(input=1e6, output=2e6))
    async with app:
        session = await app.start("clerk", "go")
        await session.settled()
        one = state(session)["usage"]
        await session.approve()
        await session.outcome()
    two = state(session)["usage"]
    assert one["output_tokens"] > 0
    assert two["output_tokens"] == 2 * one["output_tokens"]
    assert two["cost_usd"] == two["input_tokens"] + 2 * two["output_tokens"]


@pytest.mark.parametrize(
    ("name", "reason"), [("gpt-4o", "max_cost_usd"), ("mock", "has no known price")]
)
async def test_a_dollar_cap_pauses_at_the_listed_price_or_for_lack_of_one(
    workspace, model, make, name, reason
):
    def look() -> str:
        return "seen"

    (workspace / "cap.toml").write_text("[limits]\nmax_cost_usd = 0.000001\n")
    model.script = calls_then_done(("look", {}))
    app = homing.App(config="cap.toml")
    app.add(make("clerk", tools=[look], model=name))
    async with app:
        session = await app.start("clerk", "go")
        await session.settled()
        view = state(session)
    assert (view["status"], len(model.requests)) == ("paused", 1)
    assert reason in view["reason"]
    assert (view["usage"]["cost_usd"] is None) == (name == "mock")


async def test_a_rate_limit_waits_on_a_timer_and_repeats_no_tool(app, model, make):
    runs = []

    def pay() -> str:
        runs.append("pay")
        return "paid"

    replies = [Reply(calls=[("pay", {})]), Reply(status=429, headers={"retry-after": "0.2"})]
    model.script = lambda request: replies.pop(0) if replies else Reply(text=request.last)
    app.add(make("clerk", tools=[pay]))
    async with app:
        session = await app.start("clerk", "go")
        assert (await session.outcome()).output == "paid"
    assert (runs, state(session)["runs"]) == (["pay"], 2)


async def test_a_long_retry_after_is_kept_and_holds_no_run(app, model, make):
    model.script = lambda request: Reply(status=429, headers={"retry-after": "900"})
    app.add(make("clerk"))
    async with app:
        session = await app.start("clerk", "go")
        await support.soon(lambda: "is rate limited" in (state(session).get("reason") or ""))
    [slept] = support.events(session.id, "slept")
    assert slept["data"]["until"] - slept["at"] == 900_000


async def test_a_bad_key_pauses_until_it_is_resumed(app, model, make):
    model.script = lambda request: Reply(status=401)
    app.add(make("clerk"))
    async with app:
        session = await app.start("clerk", "go")
        await session.settled()
        view = state(session)
        assert view["status"] == "paused" and "give the program a valid key" in view["reason"]
        model.script = lambda request: Reply(text="in")
        await session.resume()
        assert (await session.outcome()).output == "in"


async def test_a_refused_request_fails_with_its_traceback(app, model, make):
    model.script = lambda request: Reply(status=400)
    app.add(make("clerk"))
    async with app:
        outcome = await (await app.start("clerk", "go")).outcome()
    assert outcome.status == "failed" and "400" in outcome.error
    assert "Traceback (most recent call last)" in outcome.traceback
