"""The agents and tools that a program has declared."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Literal

from ._errors import InvalidError
from ._link import Handler
from ._tasks import Code
from ._tools import Tool


class Declarations:
    """What the engine is told of, and the code behind it."""

    def __init__(self) -> None:
        # An engine is told once, as it starts, so nothing can be added while one runs.
        self.is_frozen = False
        self._tools: dict[str, Tool] = {}
        self._agents: dict[str, dict[str, object]] = {}
        self._handlers: dict[str, Handler] = {}

    def to_wire(self) -> dict[str, object]:
        return {
            "agents": list(self._agents.values()),
            "tools": [tool.declaration for tool in self._tools.values()],
        }

    def code(self) -> Code:
        return Code(self._handlers, {name: tool.run for name, tool in self._tools.items()})

    def add_hosted(
        self,
        name: str,
        flavour: Literal["script", "foreign"],
        handler: Handler,
        *,
        description: str = "",
        max_turns: int | None = None,
        timeout: float | None = None,
        tools: Sequence[str] | None = None,
        children: Sequence[str] = (),
    ) -> None:
        """Declares an agent whose runs `handler` does."""
        named = None if tools is None else list(tools)
        self.add_agent(
            name,
            max_turns,
            timeout,
            flavour=flavour,
            description=description,
            tools=named,
            children=list(children),
        )
        self._handlers[name] = handler

    def add_agent(
        self, name: str, max_turns: int | None, timeout: float | None, **rest: object
    ) -> None:
        self._refuse_if_frozen(f"the agent `{name}`")
        if name in self._agents:
            raise InvalidError(f"the app already has an agent `{name}`; rename one of them")
        if max_turns is not None and max_turns < 1:
            raise InvalidError(f"the agent `{name}` needs a `max_turns` of at least 1")
        if timeout is not None and not 0 < timeout < math.inf:
            raise InvalidError(f"the agent `{name}` needs a `timeout` in seconds above 0")
        timeout_ms = None if timeout is None else math.ceil(timeout * 1000)
        self._agents[name] = {
            "name": name,
            "max_turns": max_turns,
            "timeout_ms": timeout_ms,
            **rest,
        }

    def add_tool(self, tool: Tool) -> Tool:
        self._refuse_if_frozen(f"the tool `{tool.name}`")
        if tool.name in self._tools:
            raise InvalidError(f"the app already has a tool `{tool.name}`; rename one of them")
        # An agent lists a tool as its function, and must not get the form that needs no approval.
        if any(other.function == tool.function for other in self._tools.values()):
            raise InvalidError(f"the function of `{tool.name}` is a tool of the app already")
        self._tools[tool.name] = tool
        return tool

    def tool_of(self, function: Callable[..., object]) -> Tool:
        declared = (tool for tool in self._tools.values() if tool.function == function)
        return next(declared, None) or self.add_tool(Tool(function))

    def _refuse_if_frozen(self, what: str) -> None:
        if self.is_frozen:
            raise InvalidError(f"{what} comes too late; declare it before the app is opened")
