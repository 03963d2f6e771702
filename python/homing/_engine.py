"""One engine process, from its start to its end."""

from __future__ import annotations

import asyncio
import os
import socket
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _threads
from ._binary import find_binary
from ._errors import UnavailableError
from ._tasks import Code, Tasks
from ._wire import Wire


@dataclass(frozen=True)
class Launch:
    """What an engine is started with."""

    workspace: str
    config: str | None
    store: str | None
    hello: dict[str, Any]
    code: Code


class Engine:
    """A child process with a socket as its stdin. It ends when this process does."""

    def __init__(self, launch: Launch) -> None:
        self.lost = asyncio.Event()
        """Set once the socket has closed, and every task has been cancelled."""
        self.greeting: Mapping[str, Any] = {}
        self.wire = Wire(lambda frame: self._tasks.handle(frame), self._on_lost)
        self._tasks: Tasks = Tasks(self.wire, launch.code)
        self._launch = launch
        self._socket, theirs = socket.socketpair()
        try:
            self.process = _spawn(launch, theirs)
        except BaseException:
            self._socket.close()
            raise
        finally:
            theirs.close()

    async def greet(self) -> None:
        """Declares the app's code, and returns once the store is open."""
        try:
            loop = asyncio.get_running_loop()
            await loop.create_unix_connection(lambda: self.wire, sock=self._socket)
        except BaseException:
            self._socket.close()
            self._on_lost()
            raise
        self.greeting = await self.wire.request("hello", self._launch.hello)

    async def close(self) -> int:
        """Has the engine suspend its runs and go, if it has not gone. Returns its exit code."""
        self.wire.send({"type": "close"})
        try:
            await self.lost.wait()
            await self._tasks.wait_until_ended()
        except BaseException:
            self.wire.abort()
            raise
        if self.process.poll() is None:
            await _threads.call(self.process.wait)
        return self.process.returncode

    def _on_lost(self) -> None:
        self._tasks.cancel_all()
        self.lost.set()


def _spawn(launch: Launch, stdin: socket.socket) -> subprocess.Popen[bytes]:
    binary = find_binary()
    command = [binary, "-C", launch.workspace]
    if launch.config is not None:
        command += ["--config", launch.config]
    environment = dict(os.environ)
    if launch.store is not None:
        # Other users can read a command line, and a URL may hold a password.
        environment["HOMING_STORE"] = launch.store
    try:
        return subprocess.Popen(
            [*command, "engine", str(os.getpid())],
            stdin=stdin.fileno(),
            stdout=subprocess.DEVNULL,
            env=environment,
            # Ctrl-C is for this process, which then closes the engine in order.
            start_new_session=True,
        )
    except OSError as error:
        raise UnavailableError(f"cannot start the engine {binary}: {error.strerror}") from error
