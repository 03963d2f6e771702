"""An open app's hold on an engine, which outlasts that engine's death."""

from __future__ import annotations

import asyncio
import logging
import os
from typing import Any

from ._engine import Engine, Launch
from ._errors import HomingError, InvalidError, UnavailableError
from ._wire import EngineGoneError

log = logging.getLogger("homing")

# How often the first engine may die before it has answered.
FIRST_TRIES = 5
FIRST_DELAY = 0.02
LONGEST_DELAY = 5.0


class Client:
    """Starts another engine when one dies, and repeats the requests that it had not answered."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._loop = asyncio.get_running_loop()
        self._pid = os.getpid()
        self._engine: Engine | None = None
        # Set while requests can be sent, or are to fail with `_failure`.
        self._ready = asyncio.Event()
        self._failure: HomingError | None = None
        self._keeper: asyncio.Task[None] | None = None

    @property
    def engine(self) -> Engine:
        """The latest engine."""
        if self._engine is None:
            raise UnavailableError("the engine has not started")
        return self._engine

    async def open(self) -> None:
        try:
            await self._start_first()
        except BaseException:
            await self.close()
            raise
        for warning in self.engine.greeting["warnings"]:
            log.warning("%s", warning)
        self._keeper = asyncio.create_task(self._keep_running(), name="homing engine")

    async def close(self) -> None:
        self._fail(UnavailableError("the app was closed; open it again to go on"))
        if self._keeper is not None:
            self._keeper.cancel()
        if self._engine is not None:
            await self._engine.close()

    async def until_failed(self) -> None:
        """Raises once no engine can be started any more."""
        if self._keeper is not None:
            await asyncio.shield(self._keeper)
        if self._failure is not None:
            raise self._failure

    async def request(self, method: str, /, **params: object) -> Any:
        self._check_caller()
        while True:
            await self._ready.wait()
            if self._failure is not None:
                raise type(self._failure)(str(self._failure))
            engine = self.engine
            try:
                return await engine.wire.request(method, params)
            except EngineGoneError:
                # The keeper may not have heard yet.
                if self._failure is None and engine is self._engine:
                    self._ready.clear()

    def _check_caller(self) -> None:
        if os.getpid() != self._pid:
            raise InvalidError("the app was opened before this process forked; open it after")
        if asyncio.get_running_loop() is not self._loop:
            raise InvalidError(
                "the app is open on another event loop; "
                "reach it from here with `asyncio.run_coroutine_threadsafe`"
            )

    async def _start_first(self) -> None:
        for _ in range(FIRST_TRIES):
            try:
                return await self._start()
            except EngineGoneError:
                code = await self.engine.close()
        raise UnavailableError(f"the engine ended as it started, with code {code}; see stderr")

    async def _start(self) -> None:
        self._engine = Engine(self._launch)
        await self._engine.greet()
        if server := self._engine.greeting["server"]:
            # A port that was picked stays the same for the next engine.
            self._launch.hello["serve"]["port"] = server["port"]
        self._ready.set()

    async def _keep_running(self) -> None:
        while self._failure is None:
            await self.engine.lost.wait()
            self._ready.clear()
            # Its runs end before the next engine can continue them.
            code = await self.engine.close()
            log.warning("the engine ended with code %s; starting another", code)
            await self._restart()

    async def _restart(self) -> None:
        delay = FIRST_DELAY
        while True:
            await asyncio.sleep(delay)
            delay = min(2 * delay, LONGEST_DELAY)
            try:
                return await self._start()
            except EngineGoneError:
                log.warning("the engine ended as it started; trying again")
            except UnavailableError as error:
                log.warning("%s; trying again", error)
            except HomingError as error:
                log.error("no engine can be started: %s", error)
                return self._fail(error)
            await self.engine.close()

    def _fail(self, error: HomingError) -> None:
        self._failure = error
        self._ready.set()
