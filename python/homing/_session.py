"""A handle on one session, and what it shows."""

from __future__ import annotations

import contextlib
import itertools
import uuid
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from . import _values
from ._client import Client
from ._errors import HomingError, NotFoundError
from ._limits import tree_limits
from ._outcome import Outcome, outcome_from

_readers = itertools.count(1)


@dataclass(frozen=True, kw_only=True)
class Request:
    """A call that waits for approval."""

    session: str
    """The id of the session that made it."""
    id: int
    """Its number in the tree."""
    tool: str
    arguments: Any


@dataclass(frozen=True, kw_only=True)
class Event:
    """One thing that happened. Later releases add types, and fields to `data`."""

    type: str
    """Such as `spawned`, `requested` or `published`."""
    session: str
    at: datetime
    data: Mapping[str, Any]
    cursor: str
    """Give it to `Session.events` to read on after this event."""


class Session:
    """A root or a child, whichever process runs it. Get one from `App.start` or `App.session`.

    A command returns once it is stored.
    """

    def __init__(self, client: Callable[[], Client], id: str, incarnation: str | None) -> None:
        self._client = client
        self._id = id
        self._incarnation = incarnation

    @property
    def id(self) -> str:
        """Such as `audit` for a root, and `audit.parser` for its child."""
        return self._id

    def __repr__(self) -> str:
        return f"<homing.Session {self._id}>"

    async def outcome(self) -> Outcome:
        """Waits for the outcome, also through pauses. Giving up the wait cancels nothing."""
        return outcome_from(await self._request("outcome"))

    async def settled(self) -> Outcome | None:
        """Waits as `outcome` does, but gives `None` once nothing can go on without a person."""
        outcome = await self._request("settled")
        return None if outcome is None else outcome_from(outcome)

    async def status(self) -> str:
        """Where it stands now, such as `running`, `waiting`, `paused` or `completed`."""
        return str(await self._request("status"))

    async def send(self, message: object) -> None:
        """Delivers a user's message. A session that has finished starts again for it."""
        await self._command("send", text=_values.to_text(message))

    async def cancel(self) -> None:
        """Cancels the session and its descendants, and returns once their runs have ended."""
        await self._command("cancel")

    async def resume(
        self,
        *,
        retry_failed: bool = False,
        max_tokens: int | None = None,
        max_cost_usd: float | None = None,
        timeout: float | None = None,
    ) -> None:
        """Lifts the pauses that wait for no decision, and may give failed sessions another try.

        Limits that are given first replace the tree's, as those of `App.start` do.
        """
        if limits := tree_limits(max_tokens, max_cost_usd, timeout):
            await self._command("set_limits", **limits)
        await self._command("resume", retry_failed=retry_failed)

    async def requests(self) -> list[Request]:
        """The calls of this session and its descendants that wait for approval."""
        return [request_from(call) for call in await self._request("requests")]

    async def approve(self, request: Request | int | None = None) -> None:
        """Lets a waiting call run. Leave the request out where only one waits."""
        await self._decide(request, deny=None)

    async def deny(self, request: Request | int | None = None, *, reason: str = "") -> None:
        """Refuses a waiting call. The agent is told the reason."""
        await self._decide(request, deny=reason)

    async def events(self, *, after: str | None = None) -> AsyncIterator[Event]:
        """The events of this session and its descendants, until it has finished."""
        client = self._client()
        reader = next(_readers)
        try:
            while batch := await self._request("events", reader=reader, after=after):
                for event in batch:
                    after = event["cursor"]
                    at = datetime.fromtimestamp(event["at"] / 1000, timezone.utc)
                    yield Event(
                        type=event["type"],
                        session=event["session"],
                        at=at,
                        data=event["data"],
                        cursor=event["cursor"],
                    )
        finally:
            # The app may have closed, and its readers with it.
            with contextlib.suppress(HomingError):
                await client.request("close_events", reader=reader)

    async def _decide(self, request: Request | int | None, deny: str | None) -> None:
        if not isinstance(request, Request):
            return await self._command("decide", request=request, deny=deny)
        # Numbers are per tree, so another tree's request must not decide one of this tree's.
        if not f"{request.session}.".startswith(f"{self._id}."):
            raise NotFoundError(f"that request is of `{request.session}`, not of `{self._id}`")
        await self._command("decide", request=request.id, deny=deny)

    async def _command(self, method: str, /, **params: object) -> None:
        # With a key, repeating it to another engine has no second effect.
        await self._request(method, key=uuid.uuid4().hex, **params)

    async def _request(self, method: str, /, **params: object) -> Any:
        return await self._client().request(
            method, session=self._id, incarnation=self._incarnation, **params
        )


def request_from(call: Mapping[str, Any]) -> Request:
    """Reads a waiting call as the engine sends it."""
    return Request(
        session=call["session"], id=call["id"], tool=call["tool"], arguments=call["arguments"]
    )
