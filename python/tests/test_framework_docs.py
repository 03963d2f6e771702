"""The programs in the frameworks' page run as they are written."""

import re

import pytest
import support
from support import Reply

PAGE = (support.ROOT / "docs/reference/python-frameworks.md").read_text()
PARENT, APPROVAL = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)

# The mock speaks Chat Completions only.
CHAT = "import agents; agents.set_default_openai_api('chat_completions')\n"


@pytest.fixture(autouse=True)
def provider(model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")


def last_line(source):
    program = support.Program(re.sub(r'"openai:[^"]+"', '"openai-chat:mock"', source))
    assert program.wait() == 0
    return program.output().splitlines()[-1]


def test_a_parent_of_one_framework_has_a_child_of_the_other(model):
    def script(request):
        if "look_up" in request.tools:
            search = Reply(calls=[("look_up", {"topic": "Rome"})])
            return Reply(request.last) if request.turn else search
        if request.turn:
            return Reply(calls=[("final_result", {"errors": request.last.splitlines()[1:2]})])
        spawn = ("spawn_agent", {"agent": "checker", "task": "The Seine"})
        return Reply(calls=[spawn, ("wait_agents", {})])

    model.script = script
    assert last_line(CHAT + PARENT) == "['The archive has nothing on Rome.']"


def test_a_refund_is_approved(model):
    refund = Reply(calls=[("refund", {"order": "17"})])
    model.script = lambda request: Reply(request.last) if request.turn else refund
    assert last_line(APPROVAL) == "The shop has refunded 17."
