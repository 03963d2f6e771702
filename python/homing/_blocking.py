"""Running a coroutine from code that has no event loop, with an orderly end at Ctrl-C."""

from __future__ import annotations

import asyncio
import contextlib
import os
import selectors
import signal
import sys
import threading
import weakref
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

from ._errors import InvalidError

T = TypeVar("T")

_local = threading.local()


class _Loop:
    """A thread's loop. It lasts between calls, since a user's HTTP clients are tied to it."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        # A forked child shares an epoll set, and empties it for both when it exits.
        selector = selectors.PollSelector() if sys.platform == "linux" else None
        self.loop = asyncio.SelectorEventLoop(selector)
        weakref.finalize(self, _close, self.loop)


def _close(loop: asyncio.AbstractEventLoop) -> None:
    if not loop.is_running():
        loop.close()


def refuse_in_loop(call: str, instead: str) -> None:
    """A blocking call would stop the caller's loop, and every agent with it."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return
    raise InvalidError(f"`{call}` blocks, and an event loop is running here; {instead}")


def run(work: Coroutine[Any, Any, T]) -> T:
    """A signal cancels the work, and has its usual effect once that has ended."""
    kept: _Loop | None = getattr(_local, "loop", None)
    if kept is None or kept.pid != os.getpid():
        kept = _local.loop = _Loop()
    loop = kept.loop
    task = loop.create_task(work)
    caught: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        caught.append(number)
        loop.call_soon_threadsafe(task.cancel)
        # The user will not wait, or some code is blocking the loop.
        if len(caught) > 1:
            raise KeyboardInterrupt

    try:
        with _handling_signals(interrupt):
            loop.run_until_complete(task)
    except asyncio.CancelledError:
        if not caught:
            raise
    if caught:
        signal.raise_signal(caught[0])
    return task.result()


@contextlib.contextmanager
def _handling_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    """Takes the signals that would end the program, and leaves those that it handles itself."""
    usual: dict[int, Any] = {
        signal.SIGINT: signal.default_int_handler,
        signal.SIGTERM: signal.SIG_DFL,
        signal.SIGHUP: signal.SIG_DFL,
    }
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in usual if is_main and signal.getsignal(number) is usual[number]]
    pid = os.getpid()

    def handle(number: int, frame: object) -> None:
        if os.getpid() == pid:
            return handler(number, frame)
        # A forked child has inherited this handler, and must still end when it is told to.
        signal.signal(number, usual[number])
        signal.raise_signal(number)

    for number in taken:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, usual[number])
