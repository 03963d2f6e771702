"""The socket to one engine: frames, and the replies that are awaited."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import json
from collections.abc import Callable, Iterator
from typing import Any

from ._errors import InvalidError, error_from

Frame = dict[str, Any]

_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class EngineGoneError(Exception):
    """The engine died or was closed before it answered."""


class Wire(asyncio.BufferedProtocol):
    """Sends all the frames of one turn of the event loop in one write."""

    def __init__(self, on_task: Callable[[Frame], None], on_lost: Callable[[], None]) -> None:
        self._on_task = on_task
        self._on_lost = on_lost
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.WriteTransport | None = None
        self._unsent: list[bytes] = []
        # Without a buffer of its own, asyncio has the system map a new one for every read.
        self._buffer = memoryview(bytearray(256 << 10))
        self._partial = bytearray()
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Any]] = {}

    def send(self, frame: Frame) -> None:
        """Queues a frame. It is dropped if the engine has gone."""
        try:
            line = _to_json(frame).encode()
        except UnicodeEncodeError as error:
            raise InvalidError(f"the text is not valid Unicode: {error.reason}") from None
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidError(f"the value cannot be sent as JSON: {error}") from None
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent += (line, b"\n")

    async def request(self, method: str, params: object) -> Any:
        """Sends a request to the engine itself, and awaits its reply."""
        with self.asking(method, params, None) as reply:
            return await reply

    @contextlib.contextmanager
    def asking(
        self, method: str, params: object, link: int | None
    ) -> Iterator[asyncio.Future[Any]]:
        """Sends a request. A reply that comes after the block is ignored."""
        if self._transport is None:
            raise EngineGoneError
        id = next(self._ids)
        self.send({"type": "request", "link": link, "id": id, "method": method, "body": params})
        reply = self._replies[id] = self._loop.create_future()
        try:
            yield reply
        finally:
            was_unanswered = self._replies.pop(id, None) is not None
            if was_unanswered and link is None and self._transport is not None:
                self.send({"type": "abandon", "id": id})

    def abort(self) -> None:
        """Hangs up, which the engine takes for this process's death."""
        if self._transport is not None:
            self._transport.abort()

    def _flush(self) -> None:
        data = b"".join(self._unsent)
        self._unsent.clear()
        if self._transport is not None and not self._transport.is_closing():
            self._transport.write(data)

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        data = bytes(self._buffer[:nbytes])
        end = data.rfind(b"\n")
        if end < 0:
            self._partial += data
            return
        lines = bytes(self._partial) + data[:end]
        self._partial = bytearray(data[end + 1 :])
        # One call of the parser for all of them.
        for frame in json.loads(b"[" + lines.replace(b"\n", b",") + b"]"):
            if "id" in frame:
                self._settle(frame)
            else:
                self._on_task(frame)

    def _settle(self, frame: Frame) -> None:
        reply = self._replies.pop(frame["id"], None)
        if reply is None or reply.done():
            return
        if frame["type"] == "reply":
            reply.set_result(frame["body"])
        else:
            reply.set_exception(error_from(**frame["body"]))

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        # First, so that a run is cancelled rather than given an error that it might handle.
        self._on_lost()
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(EngineGoneError())
