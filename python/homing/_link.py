"""One task's line to the engine."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from ._wire import Wire


class Link:
    """Carries the requests of one run, or of one call of a tool."""

    def __init__(self, wire: Wire, id: int, session: str) -> None:
        self.session = session
        self.kept: object = None
        """What the session's last run kept, unless that has been dropped since."""
        self.to_keep: object = None
        self.is_open = True
        self._wire = wire
        self._id = id
        self._awaited: set[asyncio.Future[Any]] = set()

    async def call(self, method: str, /, **params: object) -> Any:
        """Sends a request, and awaits its reply. Both are plain JSON."""
        if not self.is_open:
            raise asyncio.CancelledError
        with self._wire.asking(method, params, self._id) as reply:
            self._awaited.add(reply)
            try:
                return await reply
            finally:
                self._awaited.discard(reply)

    def send(self, method: str, /, **params: object) -> None:
        """Sends a request that has no reply. It keeps its place among the others."""
        if self.is_open:
            self._wire.send({"type": "request", "link": self._id, "method": method, "body": params})

    def keep(self, cache: object) -> None:
        """Offers the session's next run something that it could otherwise only fetch again."""
        self.to_keep = cache

    def end(self, how: str, body: object) -> None:
        """Says that the task has ended, unless the engine has given it up."""
        if self.is_open:
            self._wire.send({"type": how, "link": self._id, "body": body})
            self.close()

    def close(self) -> None:
        """Cancels the calls that wait, whichever task made them, and refuses later ones."""
        self.is_open = False
        for reply in self._awaited:
            reply.cancel()


Handler = Callable[[Link, Any], Awaitable[object]]
"""Does one run. It is given the engine's parameters, and returns plain JSON."""
