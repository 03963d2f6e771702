"""A script's open requests, which tell the engine when the script can only wait."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import itertools
from collections.abc import Awaitable, Iterator
from typing import Any, TypeVar

from ._errors import InvalidError
from ._link import Link

T = TypeVar("T")

# A result takes two turns of the event loop to pass through each `gather`. Saying too early that
# a script is idle costs two commits and nothing else, since its next request wakes the session.
QUIET_TURNS = 8

in_step: contextvars.ContextVar[Requests | None] = contextvars.ContextVar("in_step", default=None)
"""The script whose step the current code belongs to."""

in_handler: contextvars.ContextVar[int | None] = contextvars.ContextVar("in_handler", default=None)
"""The question whose handler the current code belongs to."""


class Requests:
    """The requests of one pass over a script's code."""

    def __init__(self, link: Link) -> None:
        self.session = link.session
        self._link = link
        self._ids = itertools.count(1)
        self._open = 0
        self._waiting = 0
        self._steps: dict[int, asyncio.Task[Any] | None] = {}
        self._steps_ended: asyncio.Event | None = None
        self._quiet_turns: int | None = None
        self._has_ended = False

    def new_id(self) -> int:
        """Begins an operation, if the script may."""
        if in_step.get() is self:
            raise InvalidError(
                "a step cannot use the context, since a stored step is not run again; "
                "return what the script needs, and do this outside the step"
            )
        if self._has_ended or not self._link.is_open:
            raise asyncio.CancelledError
        return next(self._ids)

    def send(self, method: str, /, **params: object) -> None:
        self._link.send(method, **params)
        self._note_activity()

    async def call(self, method: str, /, **params: object) -> tuple[str, Any]:
        """The kind of the reply, and what it holds."""
        self._open += 1
        self._note_activity()
        try:
            reply = await self._link.call(method, scope=in_handler.get(), **params)
        finally:
            self._open -= 1
            self._note_activity()
        return reply["is"], reply.get("of")

    async def wait(self, method: str, /, **params: object) -> tuple[str, Any]:
        """As `call`, for a reply that may take days."""
        self._waiting += 1
        try:
            return await self.call(method, **params)
        finally:
            self._waiting -= 1

    @contextlib.contextmanager
    def operation(self) -> Iterator[int]:
        """Gives an operation its id, and tells the engine if it is left before its end."""
        id = self.new_id()
        try:
            yield id
        except BaseException:
            self.send("abandon", id=id)
            raise

    @contextlib.contextmanager
    def step(self) -> Iterator[int]:
        """As `operation`, for one that keeps the script from being idle."""
        id = self.new_id()
        self._steps[id] = asyncio.current_task()
        try:
            yield id
        except BaseException:
            self._link.send("abandon", id=id)
            raise
        finally:
            del self._steps[id]
            self._note_activity()
            if self._steps_ended is not None and not self._steps:
                self._steps_ended.set()

    async def outlast_steps(self, script: Awaitable[T]) -> T:
        """Awaits the script and then its steps, whose outcomes would otherwise be unknown.

        Steps are left running when one of several in a `gather` fails.
        """
        try:
            result = await script
        except Exception:
            await self._end()
            raise
        await self._end()
        return result

    def cancel_steps(self) -> None:
        """Cancels the steps in tasks that a cancel of the script does not reach."""
        self._has_ended = True
        for task in self._steps.values():
            if task is not None:
                task.cancel()

    async def _end(self) -> None:
        self._has_ended = True
        if self._steps and self._link.is_open:
            self._steps_ended = asyncio.Event()
            await self._steps_ended.wait()

    def _only_waits(self) -> bool:
        return self._waiting > 0 and not self._steps and not self._has_ended

    def _note_activity(self) -> None:
        if self._quiet_turns is not None:
            self._quiet_turns = 0
        elif self._only_waits():
            self._quiet_turns = 0
            asyncio.get_running_loop().call_soon(self._count_quiet_turn)

    def _count_quiet_turn(self) -> None:
        if self._quiet_turns is None or not self._only_waits():
            self._quiet_turns = None
        elif self._quiet_turns < QUIET_TURNS:
            self._quiet_turns += 1
            asyncio.get_running_loop().call_soon(self._count_quiet_turn)
        else:
            self._quiet_turns = None
            self._link.send("idle", requests=self._open)
