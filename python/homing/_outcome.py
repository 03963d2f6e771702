"""How a session ended."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from . import _values
from ._errors import InvalidError

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How a session ended. The status comes from the runtime, never from the text."""

    session: str
    """The session's id."""
    status: Literal["completed", "failed", "cancelled", "timed_out"]
    output: str | None = None
    """The answer. One that is not text is given as JSON, which `parse` reads."""
    error: str | None = None
    """Why it did not complete."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further facts, such as a worktree's branch."""

    @property
    def ok(self) -> bool:
        """Whether it completed."""
        return self.status == "completed"

    @property
    def name(self) -> str:
        """The name by which its parent knows the session."""
        return self.session.rpartition(".")[2]

    @property
    def traceback(self) -> str | None:
        """Where the exception came from, if one failed the session."""
        return self.details.get("traceback")

    def parse(self, type: type[T], /) -> T:
        """The output as a value of this type. Raises `InvalidError` if it is not one."""
        if self.output is None:
            raise InvalidError(f"`{self.session}` has no output; it is {self.status}: {self.error}")
        parsed: T = _values.from_text(self.output, type)
        return parsed


def outcome_from(wire: Mapping[str, Any]) -> Outcome:
    """Reads an outcome as the engine sends it."""
    causes = [cause["message"] for cause in wire["causes"]]
    return Outcome(
        session=wire["session"],
        status=wire["status"],
        output=wire["output"],
        error="; then ".join(causes) or None,
        details=wire["details"],
    )
