"""A framework's parent with 50 children, through random kills of either process."""

import json
import re

import kills
import pytest
from frameworks import MAKERS, said
from support import Reply

CHILDREN = 50
ASKER = "child-7"
WAIT = ("wait_agents", {})

PROGRAM = """
import frameworks, homing, kills

async def look(name: str) -> str:
    await kills.tick()
    return "looked"

async def charge(name: str, step: int) -> str:
    await kills.tick()
    kills.effect(f"{{name}}/{{step}}")
    await kills.tick()
    return "charged"

app = homing.App(config="kills.toml")
make = frameworks.{make}
app.add(make({url!r}, "boss"), children=["kid"])
app.add(make({url!r}, "kid", tools=[look, charge]), tools=["ask_parent"], read_only=["look"])
print(app.run("boss", "lead", id="kills").output)
"""


def parent(request):
    heard = "\n".join(said(request, "user"))
    if request.turn == 0:
        names = [f"child-{number}" for number in range(CHILDREN)]
        spawns = [("spawn_agent", {"agent": "kid", "name": it, "task": it}) for it in names]
        return Reply(calls=[*spawns, WAIT])
    outcomes = re.findall(r'<homing:outcome child="(.+?)" status="(.+?)">\n(.*)', heard)
    if len(outcomes) >= CHILDREN:
        return Reply(text=json.dumps({"outcomes": outcomes, "questions": heard.count("Colour?")}))
    if "Colour?" in heard and '"sent":true' not in "".join(said(request, "tool")):
        return Reply(calls=[("send_message", {"to": ASKER, "text": "Blue."}), WAIT])
    return Reply(calls=[WAIT])


def child(request):
    name = request.task
    # Two in a turn, since a framework runs a turn's calls at once and one kill cuts them all off.
    steps = [2 * request.turn, 2 * request.turn + 1]
    if steps[0] < kills.STEPS:
        look = [("look", {"name": name})] if request.turn == 0 else []
        return Reply(calls=[*look, *(("charge", {"name": name, "step": it}) for it in steps)])
    if name == ASKER and steps[0] == kills.STEPS:
        return Reply(calls=[("ask_parent", {"question": "Colour?"})])
    told = "".join(said(request, "user")).count("Blue.")
    return Reply(
        text=json.dumps({"results": said(request, "tool")[: 1 + kills.STEPS], "told": told})
    )


@pytest.mark.parametrize("make", MAKERS, ids=lambda make: make.__name__)
def test_fifty_children_through_random_kills(workspace, model, make):
    def script(request):
        kills.tick_blocking()
        return parent(request) if request.task == "lead" else child(request)

    model.script = script
    (workspace / "kills.toml").write_text(kills.LIMITS)
    source = PROGRAM.format(make=make.__name__, url=model.url)
    answer = json.loads(kills.run(source, ticks=CHILDREN * (2 + kills.STEPS), seed=1))

    names = sorted(name for name, _, _ in answer["outcomes"])
    assert names == sorted(f"child-{number}" for number in range(CHILDREN))
    assert answer["questions"] == 1
    effects = kills.effects()
    assert len(effects) == len(set(effects))
    for name, status, output in answer["outcomes"]:
        assert status == "completed"
        report = json.loads(output)
        assert report["told"] == (name == ASKER)
        looked, *charges = report["results"]
        assert looked == "looked"
        for step, result in enumerate(charges):
            was_charged = result == "charged" and f"{name}/{step}" in effects
            assert was_charged or "Outcome unknown" in result
