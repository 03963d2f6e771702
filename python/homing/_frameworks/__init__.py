"""Agents of other frameworks. A framework is imported only when one of its agents is added."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any, Protocol

from homing import _threads
from homing._declarations import Declarations
from homing._errors import InvalidError
from homing._link import Link

from .conversation import AgentChanged, Conversation, Json
from .settings import Settings
from .trouble import Trouble
from .usage import Price as Price


class Adapter(Protocol):
    """One agent, and how its framework is driven."""

    framework: str
    """Stored with each reply."""
    description: str

    async def run(self, conversation: Conversation, deps: object) -> None:
        """Runs the agent on the stored history, and gives its output as the answer."""

    def trouble(self, error: Exception) -> Trouble | None:
        """What an error says of the provider, if it is not the agent's own."""


def register(
    declared: Declarations,
    agent: object,
    *,
    name: str | None,
    description: str | None,
    children: Collection[str],
    tools: Collection[str],
    deps: object,
    make_deps: Callable[[str], object] | None,
    read_only: Collection[str],
    repeatable: Collection[str],
    price: Price | None,
    max_turns: int | None,
    timeout: float | None,
    run_options: Mapping[str, Any] | None,
) -> None:
    make_adapter = _adapter_for(agent)
    settings = Settings(
        name=_name_of(agent) if name is None else name,
        children=_names("children", children),
        tools=_names("tools", tools),
        read_only=frozenset(_names("read_only", read_only)),
        repeatable=frozenset(_names("repeatable", repeatable)),
        price=price,
        run_options=dict(run_options or {}),
    )
    if deps is not None and make_deps is not None:
        raise settings.refuse("give it `deps` or `make_deps`, not both")
    if price is not None and not isinstance(price, Price):
        raise settings.refuse("`price` must be a homing.Price")
    adapter = make_adapter(agent, settings)

    async def run(link: Link, start: Json) -> Json:
        """The engine cancels this when the run is over, so it returns only in trouble."""
        conversation = Conversation(link, start, adapter.framework, settings)
        try:
            await conversation.load()
            run_deps = await _threads.call(make_deps, link.session) if make_deps else deps
            while True:
                await adapter.run(conversation, run_deps)
        except AgentChanged as error:
            return Trouble("changed").to_wire(error)
        except Exception as error:
            if trouble := adapter.trouble(error):
                return trouble.to_wire(error)
            raise

    declared.add_hosted(
        settings.name,
        "foreign",
        run,
        description=adapter.description if description is None else description,
        max_turns=max_turns,
        timeout=timeout,
        tools=settings.tools,
        children=settings.children,
    )


def _adapter_for(agent: object) -> Callable[[Any, Settings], Adapter]:
    # An agent's framework has been imported by whoever made the agent.
    module = sys.modules.get("pydantic_ai.agent")
    if module and isinstance(agent, module.AbstractAgent):
        from .pydantic_ai import PydanticAgent

        return PydanticAgent
    module = sys.modules.get("agents.agent")
    if module and isinstance(agent, getattr(module, "Agent", ())):
        from .openai_agents import OpenAIAgent

        return OpenAIAgent
    raise InvalidError(
        f"add takes an Agent of Pydantic AI or of the OpenAI Agents SDK, not {type(agent)!r}; "
        "for plain code, use @app.script"
    )


def _name_of(agent: object) -> str:
    """The agent's own name, in the letters that Homing allows: `Triage Agent` is `triage-agent`."""
    own: str = getattr(agent, "name", None) or ""
    name = re.sub(r"[^a-z0-9_]+", "-", own.lower()).strip("-")
    if not name:
        raise InvalidError('the agent has no name that can be used; add it with name="..."')
    return name


def _names(argument: str, names: Collection[str]) -> tuple[str, ...]:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise InvalidError(f"`{argument}` takes a list of names, not {names!r}")
    return tuple(names)
