"""A program's agents and tools, and the way to run them."""

from __future__ import annotations

import ipaddress
import os
import secrets
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

from . import _blocking, _frameworks, _script, _values
from ._client import Client
from ._declarations import Declarations
from ._engine import Launch
from ._errors import InvalidError
from ._limits import tree_limits
from ._outcome import Outcome
from ._pauses import paused_error
from ._session import Request, Session, request_from
from ._tools import Tool
from ._version import __version__

if TYPE_CHECKING:
    from typing_extensions import Self

F = TypeVar("F", bound=Callable[..., object])
S = TypeVar("S", bound=_script.Script)


class App:
    """A program's agents and tools, on a workspace and its store.

    Declare them first. Then call `run` or `serve`, or open the app with `async with`.
    """

    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        *,
        workspace: str | os.PathLike[str] = ".",
        config: str | os.PathLike[str] | None = None,
        allow: Sequence[str] = (),
    ) -> None:
        """Starts and reads nothing yet.

        Args:
            store: A folder or a `postgres://` URL. By default it is the command's.
            workspace: The folder whose `homing.toml` and agent files are read.
            config: A file to read, and trust, instead of `homing.toml`.
            allow: What agents may do without asking, such as `write` or `shell(git *)`.
        """
        self._store = None if store is None else _store_address(os.fspath(store))
        self._workspace = os.path.abspath(workspace)
        self._config = None if config is None else os.path.abspath(config)
        self._allow = _listed("allow", allow)
        self._declared = Declarations()
        self._client: Client | None = None

    @overload
    def tool(
        self,
        function: F,
        /,
        *,
        name: str | None = None,
        description: str | None = None,
        approval: bool = False,
        read_only: bool = False,
        pins_to_host: bool = False,
    ) -> F: ...

    @overload
    def tool(
        self,
        /,
        *,
        name: str | None = None,
        description: str | None = None,
        approval: bool = False,
        read_only: bool = False,
        pins_to_host: bool = False,
    ) -> Callable[[F], F]: ...

    def tool(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        description: str | None = None,
        approval: bool = False,
        read_only: bool = False,
        pins_to_host: bool = False,
    ) -> F | Callable[[F], F]:
        """Makes a function a tool, for the agents that list it. The function is unchanged.

        Args:
            name: What a model calls it. By default it is the function's name.
            description: What a model is told. By default it is the docstring.
            approval: Each call waits for a person.
            read_only: It changes nothing, so a call that a crash cuts off is made again.
            pins_to_host: It uses something that only this machine has, so its tree stays here.
        """

        def declare(function: F) -> F:
            tool = Tool(
                function,
                name=name,
                description=description,
                approval=approval,
                read_only=read_only,
                pins_to_host=pins_to_host,
            )
            self._declared.add_tool(tool)
            return function

        return declare if function is None else declare(function)

    def agent(
        self,
        name: str,
        *,
        prompt: str = "",
        description: str = "",
        model: str | None = None,
        tools: Sequence[Callable[..., object] | str] = (),
        children: Sequence[str] = (),
        report: type[Any] | None = None,
        max_turns: int | None = None,
        timeout: float | None = None,
    ) -> None:
        """Declares an agent that runs in Homing's own model loop.

        Args:
            prompt: Its system prompt.
            description: What it is for, as a parent is told.
            model: `provider/model`. By default it is its parent's, or the config's.
            tools: Functions, and the names of the workspace's tools, such as `read_file`.
            children: The agents that it may spawn.
            report: The type of its answer, such as a dataclass. By default it is text.
            max_turns: The most model calls for one task.
            timeout: The most seconds for one task.
        """
        tools = _listed("tools", tools)
        self._declared.add_agent(
            name,
            max_turns,
            timeout,
            prompt=prompt,
            description=description,
            model=model,
            tools=["ask_parent", *(tool for tool in tools if isinstance(tool, str))],
            functions=[
                self._declared.tool_of(tool).name for tool in tools if not isinstance(tool, str)
            ],
            children=_listed("children", children),
            report=None if report in (None, str) else _values.schema_of(report),
        )

    @overload
    def script(
        self,
        function: S,
        /,
        *,
        name: str | None = None,
        description: str | None = None,
        timeout: float | None = None,
    ) -> S: ...

    @overload
    def script(
        self,
        /,
        *,
        name: str | None = None,
        description: str | None = None,
        timeout: float | None = None,
    ) -> Callable[[S], S]: ...

    def script(
        self,
        function: S | None = None,
        /,
        *,
        name: str | None = None,
        description: str | None = None,
        timeout: float | None = None,
    ) -> S | Callable[[S], S]:
        """Makes an async function of a `Context` and a task an agent. The function is unchanged.

        Args:
            name: By default it is the function's name.
            description: What a parent is told. By default it is the docstring's first paragraph.
            timeout: The most seconds for one task.
        """

        def declare(function: S) -> S:
            _script.register(
                self._declared, function, name=name, description=description, timeout=timeout
            )
            return function

        return declare if function is None else declare(function)

    def add(
        self,
        agent: object,
        /,
        *,
        name: str | None = None,
        description: str | None = None,
        children: Sequence[str] = (),
        tools: Sequence[str] = (),
        deps: object = None,
        make_deps: Callable[[str], object] | None = None,
        read_only: Sequence[str] = (),
        repeatable: Sequence[str] = (),
        price: _frameworks.Price | None = None,
        max_turns: int | None = None,
        timeout: float | None = None,
        run_options: Mapping[str, Any] | None = None,
    ) -> None:
        """Declares an agent of Pydantic AI or the OpenAI Agents SDK. The agent is unchanged.

        Args:
            name: By default it is the agent's own, in small letters.
            description: What it is for, as a parent is told. By default it is the agent's own.
            children: The agents that it may spawn.
            tools: The names of Homing's tools that it also gets, such as `ask_parent`.
            deps: Its `deps`, or its `context`.
            make_deps: Makes that from the session's id, whenever the session starts or wakes.
            read_only: The names of its own tools that change nothing.
            repeatable: The names of those that have side effects, but are safe to run twice.
            price: What its model costs, if that is not publicly listed.
            max_turns: The most model calls for one task.
            timeout: The most seconds for one task.
            run_options: More arguments for the framework's `run`, such as `run_config`.
        """
        _frameworks.register(
            self._declared,
            agent,
            name=name,
            description=description,
            children=children,
            tools=tools,
            deps=deps,
            make_deps=make_deps,
            read_only=read_only,
            repeatable=repeatable,
            price=price,
            max_turns=max_turns,
            timeout=timeout,
            run_options=run_options,
        )

    def run(
        self,
        agent: str,
        task: object,
        *,
        id: str | None = None,
        max_tokens: int | None = None,
        max_cost_usd: float | None = None,
        timeout: float | None = None,
    ) -> Outcome:
        """Runs a task to its end, and no other. The same id and task again continue it.

        Raises `PausedError` when nothing can go on without a person. The limits are `start`'s.
        """
        _blocking.refuse_in_loop(
            "app.run", "inside `async with app`, use `await (await app.start(...)).outcome()`"
        )
        limits = tree_limits(max_tokens, max_cost_usd, timeout)
        return _blocking.run(self._run(agent, task, id, limits))

    def serve(
        self, *, host: str = "127.0.0.1", port: int = 7411, allow_hosts: Sequence[str] = ()
    ) -> None:
        """Serves the HTTP API, MCP and the page, and runs the workspace's trees, until Ctrl-C.

        Args:
            host: An IP address. One beyond loopback needs a token of your own in `HOMING_TOKEN`.
            port: 0 picks a free one.
            allow_hosts: The DNS names by which clients reach the server.
        """
        _blocking.refuse_in_loop("app.serve", "call it from the program's top level")
        try:
            address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
        except ValueError:
            raise InvalidError(f"the host {host!r} is no IP address, such as 127.0.0.1") from None
        if not 0 <= port <= 65535:
            raise InvalidError(f"the port {port} is not from 0 to 65535")
        hosts = _listed("allow_hosts", allow_hosts)
        try:
            _blocking.run(self._serve({"host": str(address), "port": port, "allow_hosts": hosts}))
        except KeyboardInterrupt:
            return

    async def __aenter__(self) -> Self:
        """Starts the engine, which continues the workspace's unfinished trees."""
        await self._open(adopt=True)
        return self

    async def __aexit__(self, *_: object) -> None:
        """Suspends what is running, for the next process to continue."""
        await self._close()

    async def start(
        self,
        agent: str,
        task: object,
        *,
        id: str | None = None,
        max_tokens: int | None = None,
        max_cost_usd: float | None = None,
        timeout: float | None = None,
    ) -> Session:
        """Starts a task, and returns once that is stored.

        The same id and task again give the same session. A task that is not text is sent as JSON.

        Args:
            max_tokens: The tree pauses once it has spent this many in all.
            max_cost_usd: The tree pauses once it has spent this many dollars in all.
            timeout: The tree ends if it has not finished in this many seconds.
        """
        return await self._start(agent, task, id, tree_limits(max_tokens, max_cost_usd, timeout))

    def session(self, id: str) -> Session:
        """A handle on a root or a child. Whether it exists shows when the handle is used."""
        return Session(self._opened, id, None)

    async def requests(self) -> list[Request]:
        """The calls that wait for approval, in every tree of the workspace."""
        return [request_from(call) for call in await self._opened().request("all_requests")]

    def _opened(self) -> Client:
        if self._client is None:
            raise InvalidError("the app is not open; use it inside `async with app`")
        return self._client

    def _use(self, client: Client | None) -> None:
        self._client = client
        self._declared.is_frozen = client is not None

    async def _open(self, *, adopt: bool, serve: Mapping[str, object] | None = None) -> Client:
        if self._client is not None:
            raise InvalidError("the app is open already; open it once, and use `app.start` there")
        hello = {
            "version": __version__,
            "name": _program_name(),
            "adopt": adopt,
            "allow": self._allow,
            "serve": serve,
            **self._declared.to_wire(),
        }
        code = self._declared.code()
        client = Client(Launch(self._workspace, self._config, self._store, hello, code))
        self._use(client)
        try:
            await client.open()
        except BaseException:
            self._use(None)
            raise
        return client

    async def _close(self) -> None:
        try:
            await self._opened().close()
        finally:
            self._use(None)

    async def _start(
        self, agent: str, task: object, id: str | None, limits: Mapping[str, float]
    ) -> Session:
        # The id is made here, so that repeating the request to another engine starts no second.
        id = _new_id() if id is None else id
        started = await self._opened().request(
            "start", id=id, agent=agent, task=_values.to_text(task), limits=limits
        )
        return Session(self._opened, started["session"], started["incarnation"])

    async def _run(
        self, agent: str, task: object, id: str | None, limits: Mapping[str, float]
    ) -> Outcome:
        # Leaving would cut other trees' calls off, so this takes up none of them.
        client = await self._open(adopt=False)
        try:
            session = await self._start(agent, task, id, limits)
            while (outcome := await session.settled()) is None:
                pauses = await client.request("pauses", session=session.id)
                # With neither, somebody has answered since it settled.
                if pauses["causes"] or pauses["requests"]:
                    raise paused_error(session.id, pauses, client.engine.greeting["command"])
            return outcome
        finally:
            await self._close()

    async def _serve(self, options: Mapping[str, object]) -> None:
        client = await self._open(adopt=True, serve=options)
        try:
            server = client.engine.greeting["server"]
            # Only a person at a terminal is shown the token, so that it stays out of logs.
            if server["token"] and sys.stdout.isatty():
                print(f"Open {server['url']}/#token={server['token']}")
            place = server["token_file"] or "HOMING_TOKEN"
            print(f"Serving on {server['url']}; the token is in {place}", flush=True)
            await client.until_failed()
        finally:
            await self._close()


def _listed(name: str, items: Sequence[Any]) -> list[Any]:
    # A string is a sequence too, of letters.
    if isinstance(items, str) or callable(items):
        raise InvalidError(f"`{name}` takes a list; put {items!r} in brackets")
    return list(items)


def _store_address(store: str) -> str:
    if not store:
        raise InvalidError(
            "the store is empty; give a folder or a postgres:// URL, or leave it out"
        )
    return store if "://" in store else os.path.abspath(store)


def _program_name() -> str:
    """What people are told to run, when a tree waits for this app."""
    path = sys.argv[0] if sys.argv else ""
    if os.path.basename(path) == "__main__.py":
        path = os.path.dirname(path)
    name = os.path.basename(path).encode(errors="replace").decode()
    return "python" if name in ("", "-c", "-") else name


def _new_id() -> str:
    """Ten characters that are easy to type, as the command's ids are."""
    return "".join(secrets.choice("0123456789abcdefghjkmnpqrstvwxyz") for _ in range(10))
