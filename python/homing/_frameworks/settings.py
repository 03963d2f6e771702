"""What `App.add` was told of an agent."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from homing._errors import InvalidError

from .usage import Price

# What an agent with children gets.
PARENTS_TOOLS = (
    "spawn_agent",
    "wait_agents",
    "send_message",
    "cancel_agent",
    "list_agents",
    "read_result",
)


@dataclass(frozen=True)
class Settings:
    name: str
    children: tuple[str, ...]
    tools: tuple[str, ...]
    read_only: frozenset[str]
    repeatable: frozenset[str]
    price: Price | None
    run_options: Mapping[str, Any]

    def refuse(self, reason: str) -> InvalidError:
        return InvalidError(f"the agent {self.name!r} cannot be added: {reason}")

    def check_options(self, allowed: Collection[str]) -> None:
        """Refuses the arguments of a framework's run that Homing sets itself, or cannot honour."""
        for option in self.run_options:
            if option not in allowed:
                raise self.refuse(
                    f"run_options cannot have {option!r}; it can have {', '.join(sorted(allowed))}"
                )

    def check_tools(self, own: Collection[str], *, is_complete: bool) -> None:
        """Checks the names given against the agent's own tools, as far as those are known yet."""
        for name in (*self.tools, *(PARENTS_TOOLS if self.children else ())):
            if name in own:
                raise self.refuse(f"it has a tool named {name!r} already, as Homing has; rename it")
        unknown = sorted((self.read_only | self.repeatable).difference(own))
        if unknown and is_complete:
            raise self.refuse(
                f"it has no tool named {unknown[0]!r} to mark read-only or repeatable; "
                f"its tools are: {', '.join(sorted(own)) or 'none'}"
            )
