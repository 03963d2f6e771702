"""Calling a user's function, whether it is async or blocks."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import inspect
import threading
from collections.abc import Callable
from typing import Any


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Awaits an async function, or runs a blocking one in a thread.

    Nothing can stop a thread. A cancel returns at once, and the thread's result is dropped.
    """
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await _in_thread(lambda: function(*args, **kwargs))
    # A lambda or a decorator can hide an async function.
    return await result if inspect.isawaitable(result) else result


async def _in_thread(work: Callable[[], Any]) -> Any:
    loop = asyncio.get_running_loop()
    context = contextvars.copy_context()
    # The error is a value here, since a future cannot carry every exception.
    ended: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

    def settle(result: Any, error: BaseException | None) -> None:
        if not ended.done():
            ended.set_result((result, error))

    def run() -> None:
        result = None
        error = None
        try:
            result = context.run(work)
        except BaseException as raised:  # noqa: BLE001 - it is raised again on the loop
            error = raised
        # The loop may have closed meanwhile.
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(settle, result, error)

    # Not the loop's executor: calls that were given up would fill it, and hold up the exit.
    threading.Thread(target=run, name="homing-call", daemon=True).start()
    result, error = await ended
    if error is not None:
        raise error
    return result
