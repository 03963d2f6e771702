"""What a script can do."""

from __future__ import annotations

import inspect
import math
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from . import _values
from ._errors import DeniedError, InvalidError
from ._outcome import Outcome, outcome_from
from ._requests import Requests, in_handler
from ._steps import run_step

if TYPE_CHECKING:
    from typing_extensions import TypeVarTuple, Unpack

    Args = TypeVarTuple("Args")

T = TypeVar("T")


class Child:
    """A child that a script has spawned."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._outcome: Outcome | None = None

    @property
    def name(self) -> str:
        """The name that it was spawned with."""
        return self._name

    @property
    def outcome(self) -> Outcome | None:
        """What the latest wait for it gave. It is `None` if that found it still working."""
        return self._outcome

    def __repr__(self) -> str:
        return f"Child({self._name!r})"


@dataclass(frozen=True, kw_only=True)
class Mail:
    """A message to a script, a child's question, or a timer's note."""

    id: int
    """Unique in the session and the same after a restart, so it can go into a step's name."""
    text: str
    sender: Child | Literal["parent", "user", "timer"]
    is_question: bool = False
    """Whether the sender waits for a reply."""

    def parse(self, type: type[T], /) -> T:
        """The text as a value of this type. Raises `InvalidError` if it is not one."""
        parsed: T = _values.from_text(self.text, type)
        return parsed


class Context:
    """A script's way to do things that last through a restart.

    After one, the function runs from the top, and whatever it has done before gives its stored
    result. A `name` is unique among the operations of its kind. An operation without one is known
    by its arguments, and by how often it has been given the same.
    """

    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self._children: dict[str, Child] = {}

    @property
    def session(self) -> str:
        """The id of the script's session."""
        return self._requests.session

    @overload
    async def step(
        self,
        name: str,
        function: Callable[[Unpack[Args]], Awaitable[T]],
        /,
        *args: Unpack[Args],
        repeatable: bool = False,
    ) -> T: ...

    @overload
    async def step(
        self,
        name: str,
        function: Callable[[Unpack[Args]], T],
        /,
        *args: Unpack[Args],
        repeatable: bool = False,
    ) -> T: ...

    # mypy does not see that `*args: Any` takes the variadic arguments of the overloads.
    async def step(  # type: ignore[misc]
        self, name: str, function: Callable[..., Any], /, *args: Any, repeatable: bool = False
    ) -> Any:
        """Calls a function once, and stores its result. One that blocks runs in a thread.

        Args:
            repeatable: If a crash cuts it off, it may simply run again.

        Raises:
            StepError: The function raised, now or before a restart.
            OutcomeUnknownError: It was cut off, and is not repeatable.
        """
        return await run_step(self._requests, _text("name", name), function, args, bool(repeatable))

    def spawn(self, agent: str, task: object, *, name: str) -> Child:
        """Starts a child in the background. If that is refused, a wait for the child raises."""
        self._requests.new_id()
        self._requests.send(
            "spawn",
            name=_text("name", name),
            agent=_text("agent", agent),
            text=_values.to_text(task),
        )
        return self._child(name)

    async def wait(
        self,
        children: Iterable[Child],
        *,
        until: Literal["all", "any", "first_error"] = "all",
        timeout: float | None = None,
        on_question: Callable[[Mail], object] | None = None,
        name: str | None = None,
    ) -> list[Outcome]:
        """Waits for children, and gives the outcomes of those that have ended, in the order given.

        Args:
            until: Whether all must end, or any, or all unless one does not complete.
            timeout: The most seconds to wait. The children work on, and nothing is raised.
            on_question: Gives the answer to a child's question, and may be async. Without it, or
                if it returns `None`, the child is told to go on with no answer.
        """
        if isinstance(children, Child):
            raise InvalidError(f"`wait` takes a list of children; put {children!r} in brackets")
        if until not in ("all", "any", "first_error"):
            raise InvalidError(f'`until` is "all", "any" or "first_error", and not {until!r}')
        awaited = list(children)
        with self._requests.operation() as id:
            kind, held = await self._requests.wait(
                "wait",
                id=id,
                name=_optional_name(name),
                children=[self._name_of(child) for child in awaited],
                until=until,
                seconds=_seconds(timeout),
                answers=on_question is not None,
            )
            while kind == "mail" and on_question is not None:
                answer = await _answer(on_question, self._mail(held))
                kind, held = await self._requests.wait("answer", id=id, text=answer)
        for child, outcome in zip(awaited, held, strict=True):
            child._outcome = outcome and outcome_from(outcome)
        return [child.outcome for child in awaited if child.outcome is not None]

    async def send(
        self, to: Child | Literal["parent"], message: object, *, name: str | None = None
    ) -> None:
        """Sends a message. It answers a child's question, and starts a finished child again."""
        await self._requests.call(
            "send",
            id=self._requests.new_id(),
            name=_optional_name(name),
            child=None if to == "parent" else self._name_of(to),
            text=_values.to_text(message),
        )

    async def cancel(self, child: Child) -> None:
        """Cancels a child and its descendants. A wait for it gives the outcome."""
        self._requests.new_id()
        await self._requests.call("cancel", child=self._name_of(child))

    @overload
    async def receive(self, *, timeout: None = None, name: str | None = None) -> Mail: ...

    @overload
    async def receive(self, *, timeout: float | None, name: str | None = None) -> Mail | None: ...

    async def receive(
        self, *, timeout: float | None = None, name: str | None = None
    ) -> Mail | None:
        """The next message from the user, the parent, a child or a timer, or `None` after the timeout."""
        kind, held = await self._wait_for("receive", name, seconds=_seconds(timeout))
        return self._mail(held) if kind == "mail" else None

    async def ask(self, question: object, *, name: str | None = None) -> str | None:
        """Asks the parent, and gives its reply, or `None` if it will give none."""
        kind, held = await self._wait_for("ask", name, text=_values.to_text(question))
        return held["text"] if kind == "mail" else None

    async def require_approval(
        self, name: str, details: Mapping[str, object] | None = None
    ) -> None:
        """Pauses until a person approves. They are shown the name and the details.

        Raises:
            DeniedError: They did not.
        """
        if not isinstance(details, Mapping | None):
            raise InvalidError(f"the details of `{name}` must be a dict, for a person to read")
        shown = _values.to_json(dict(details or {}))
        kind, reason = await self._wait_for("approval", _text("name", name), details=shown)
        if kind == "denied":
            raise DeniedError(f"`{name}` was denied: {reason}".removesuffix(": "), reason=reason)

    async def sleep(self, seconds: float, *, name: str | None = None) -> None:
        """Waits on a stored timer. A named sleep keeps its first deadline, whatever `seconds` is."""
        await self._wait_for("sleep", name, seconds=_seconds(seconds))

    async def set_timer(
        self,
        name: str,
        note: object = None,
        *,
        seconds: float | None = None,
        at: datetime | None = None,
    ) -> None:
        """Has `receive` give the note, or else the name, in `seconds` or `at` a time.

        The session does not finish until the timer has come or been cancelled.
        """
        if (seconds is None) == (at is None):
            raise InvalidError(f"the timer `{name}` needs either `seconds` or `at`")
        if not isinstance(at, datetime | None):
            raise InvalidError(f"`at` must be a datetime, and {at!r} is not")
        await self._requests.call(
            "set_timer",
            id=self._requests.new_id(),
            name=_text("name", name),
            text=_values.to_text(name if note is None else note),
            seconds=_seconds(seconds),
            at=at and max(0, math.ceil(at.timestamp() * 1000)),
        )

    async def cancel_timer(self, name: str) -> None:
        """Cancels a timer, unless it has come already."""
        id = self._requests.new_id()
        await self._requests.call("cancel_timer", id=id, text=_text("name", name))

    async def _wait_for(self, method: str, name: str | None, **params: object) -> tuple[str, Any]:
        with self._requests.operation() as id:
            return await self._requests.wait(method, id=id, name=_optional_name(name), **params)

    def _child(self, name: str) -> Child:
        return self._children.setdefault(name, Child(name))

    def _name_of(self, child: object) -> str:
        if not isinstance(child, Child) or self._children.get(child.name) is not child:
            raise InvalidError(f"{child!r} is no child of this script; use what `ctx.spawn` gave")
        return child.name

    def _mail(self, wire: Mapping[str, Any]) -> Mail:
        sender: Child | Literal["parent", "user", "timer"]
        sender = wire["kind"] if wire["kind"] in ("user", "timer") else "parent"
        if wire["child"] is not None:
            sender = self._child(wire["child"])
        is_question = wire["kind"] == "question"
        return Mail(id=wire["id"], text=wire["text"], sender=sender, is_question=is_question)


async def _answer(handler: Callable[[Mail], object], question: Mail) -> str:
    token = in_handler.set(question.id)
    try:
        answer = handler(question)
        return _values.to_text(await answer if inspect.isawaitable(answer) else answer)
    finally:
        in_handler.reset(token)


def _text(what: str, value: object) -> str:
    if not isinstance(value, str):
        raise InvalidError(f"the {what} must be a str, and {value!r} is not")
    return value


def _optional_name(name: str | None) -> str | None:
    return None if name is None else _text("name", name)


def _seconds(value: float | None) -> float | None:
    if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
        raise InvalidError(f"a time is a finite number of seconds, and {value!r} is not")
    return value
