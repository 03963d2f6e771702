"""The tasks that an engine starts in this process: agents' runs and tools' calls."""

from __future__ import annotations

import asyncio
import logging
import os
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._link import Handler, Link
from ._wire import Frame, Wire

log = logging.getLogger("homing")

# How long a cancelled task may take before it is named in the log and cancelled again.
PATIENCE = 5.0

# A loop that is shutting down cancels every task, and closes the app within this time.
SHUTDOWN_GRACE = 1.0

# How many sessions' caches are kept between their runs.
MAX_KEPT = 256

SessionKey = tuple[str, str]
"""A session's id and its tree's incarnation."""

_PACKAGE = os.path.dirname(__file__)


@dataclass(frozen=True)
class Code:
    """An app's handlers, by name."""

    agents: Mapping[str, Handler]
    tools: Mapping[str, Handler]


class Tasks:
    """Starts and cancels tasks as the engine says, and tells it how each ends."""

    def __init__(self, wire: Wire, code: Code) -> None:
        self._wire = wire
        self._code = code
        self._kept: dict[SessionKey, object] = {}
        self._running: dict[int, tuple[Link, asyncio.Task[None]]] = {}
        self._latest_run: dict[SessionKey, asyncio.Task[None]] = {}

    def handle(self, frame: Frame) -> None:
        id = frame["link"]
        if frame["type"] == "start":
            self._start(id, frame["code"], frame["body"])
        elif id in self._running:
            self._cancel(id)

    def cancel_all(self) -> None:
        for id in self._running:
            self._cancel(id)

    async def wait_until_ended(self) -> None:
        """Waits for the cancelled tasks."""
        while left := [task for _, task in self._running.values()]:
            _, stuck = await asyncio.wait(left, timeout=PATIENCE)
            for task in stuck:
                log.warning("waiting for a task that goes on after its cancel: %r", task)
                task.cancel()

    def _cancel(self, id: int) -> None:
        link, task = self._running[id]
        # A second cancel would cut the task's own cleanup short.
        if link.is_open:
            task.cancel()
            link.close()

    def _start(self, id: int, code: Mapping[str, str], params: Any) -> None:
        link = Link(self._wire, id, code["session"])
        if "tool" in code:
            work = _report(self._code.tools[code["tool"]], link, params)
            task = asyncio.create_task(work, name=f"{link.session}: {code['tool']}")
        else:
            task = self._start_run(self._code.agents[code["agent"]], link, code, params)
        self._running[id] = (link, task)
        task.add_done_callback(lambda _: self._running.pop(id))

    def _start_run(
        self, handler: Handler, link: Link, code: Mapping[str, str], params: Any
    ) -> asyncio.Task[None]:
        key = (link.session, code["incarnation"])
        previous = self._latest_run.get(key)

        async def run() -> None:
            # A session has one run at a time, also while the last one handles its cancel.
            if previous is not None:
                await _outlast(previous)
            if not link.is_open:
                return
            link.kept = self._kept.pop(key, None)
            try:
                await _report(handler, link, params)
            finally:
                self._keep(key, link.to_keep)

        def forget(task: asyncio.Task[None]) -> None:
            if self._latest_run.get(key) is not task:
                return
            # One that was cancelled before its first step has not waited for its predecessor.
            if previous is not None and not previous.done():
                self._latest_run[key] = previous
            else:
                del self._latest_run[key]

        task = self._latest_run[key] = asyncio.create_task(run(), name=link.session)
        task.add_done_callback(forget)
        return task

    def _keep(self, key: SessionKey, cache: object) -> None:
        if cache is not None:
            self._kept[key] = cache
        if len(self._kept) > MAX_KEPT:
            del self._kept[next(iter(self._kept))]


async def _outlast(task: asyncio.Task[None]) -> None:
    """Waits for the task even through a cancel, so that whoever waits for this one waits for both."""
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            continue


async def _report(handler: Handler, link: Link, params: Any) -> None:
    try:
        link.end("return", await handler(link, params))
    except asyncio.CancelledError as error:
        # Unless the engine asked for it, either the loop is shutting down, which must fail no
        # session, or the code let another task's cancel escape, which must not leave it hanging.
        if link.is_open:
            asyncio.get_running_loop().call_later(SHUTDOWN_GRACE, link.end, "raise", raised(error))
        raise
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:
        if not link.is_open:
            log.warning("`%s` raised after its run had ended", link.session, exc_info=error)
        link.end("raise", raised(error))


def raised(error: BaseException) -> dict[str, str]:
    """An exception as the engine stores it, without the frames that led into the user's code."""
    trace = error.__traceback__
    while trace is not None and trace.tb_frame.f_code.co_filename.startswith(_PACKAGE + os.sep):
        trace = trace.tb_next
    lines = traceback.format_exception(type(error), error, trace or error.__traceback__)
    try:
        message = f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:  # noqa: BLE001 - a broken `__str__` must not leave the run hanging
        message = type(error).__name__
    return {"message": _valid(message), "traceback": _valid("".join(lines))}


def _valid(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
