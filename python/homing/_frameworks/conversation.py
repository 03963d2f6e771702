"""One session's stored history, and what a framework's loop asks of the engine."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from homing._link import Link

from .settings import Settings
from .usage import Meter

Json = dict[str, Any]


class AgentChanged(Exception):
    """The agent's code cannot continue the stored history."""


@dataclass(frozen=True)
class Result:
    """What a tool call gave. `native` is the framework's own form, where the text is not enough."""

    call: str
    text: str
    is_error: bool = False
    native: Any = None

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> Result:
        return cls(entry["call"], entry["text"], entry["is_error"], entry["native"])


class Conversation:
    """One run's view of its session."""

    def __init__(self, link: Link, start: Json, framework: str, settings: Settings) -> None:
        self._link = link
        self._framework = framework
        self._settings = settings
        # Entries are only ever added, so those kept are right whoever has run the session since.
        self.entries: list[Json] = link.kept if isinstance(link.kept, list) else []
        link.keep(self.entries)
        self.instructions: str = start["instructions"]
        self.tools: list[Json] = start["tools"]
        self.meter = Meter(settings.price)
        self._continues_turn: bool = start["continues_turn"]
        # The last reply's calls: each one's tool by its id, and those known to have a result.
        self.calls: dict[str, str] = {}
        self._answered: set[str] = set()

    async def load(self) -> None:
        """Reads what has been stored since this process last ran the session."""
        await self._read("history")
        last = self._last_reply()
        if last is None:
            return
        reply = self.entries[last]
        if (framework := reply["native"]["framework"]) != self._framework:
            raise AgentChanged(f"its history is from {framework}, not {self._framework}")
        self.calls = {call["id"]: call["name"] for call in reply["calls"]}
        self._answered = {it["call"] for it in self.entries[last:] if it["role"] == "result"}

    def take_unfinished_turn(self) -> int | None:
        """The place of the reply that the framework has to be given in place of a model call."""
        if not self._continues_turn:
            return None
        self._continues_turn = False
        return self._last_reply()

    def is_open(self, call: str) -> bool:
        """Whether the engine may still lack the result of this call."""
        return call in self.calls and call not in self._answered

    async def reply(self, text: str, calls: list[Json], native: Json, usage: Json | None) -> None:
        """Stores a reply of the model. Each call has an `id`, a `name` and `arguments`."""
        self.calls = {call["id"]: call["name"] for call in calls}
        self._answered = set()
        native = {"framework": self._framework, **native}
        await self._link.call("reply", text=text, calls=calls, native=native, usage=usage)

    async def next_turn(
        self, results: Iterable[Result], notes: list[Json], usage: Json | None
    ) -> list[str]:
        """Ends the turn at a safe point, and returns the mail that the model is to read next."""
        known = len(self.entries)
        await self._read("turn", finished=self._finished(results, usage), notes=notes)
        added = self.entries[known:]
        return [it["text"] for it in added if it["role"] == "user" and it["native"] is None]

    async def answer(self, text: str, results: Iterable[Result], usage: Json | None) -> None:
        """Gives the run's output. This returns only if the agent has more to read, and goes on."""
        await self._read("answer", text=text, finished=self._finished(results, usage))

    async def use(self, call: str) -> Result:
        """The result of a call of one of Homing's own tools."""
        result = await self._ask("use", id=call)
        assert result is not None, "the engine answers its own tools"
        return result

    async def start(self, call: str) -> Result | None:
        """Returns `None` once the tool may run, or the result that the call has instead."""
        tool = self.calls[call]
        read_only = tool in self._settings.read_only
        repeatable = read_only or tool in self._settings.repeatable
        return await self._ask("start", id=call, read_only=read_only, repeatable=repeatable)

    async def start_handoff(self, call: str, *, has_callback: bool) -> Result | None:
        """As `start`. A read-only agent may hand off too, since the next is read-only as well."""
        repeatable = not has_callback or self.calls[call] in self._settings.repeatable
        return await self._ask("start", id=call, read_only=True, repeatable=repeatable)

    async def decision(self, call: str, needs: Literal["approval", "result"]) -> Result | None:
        """Returns `None` if the call is approved, or else its result.

        If nobody has decided yet, the run ends here, and a later one asks again.
        """
        read_only = self.calls[call] in self._settings.read_only
        return await self._ask("decision", id=call, needs=needs, read_only=read_only)

    def defer(self, call: str, needs: Literal["approval", "result"]) -> None:
        """Says that a tool which was started has stopped short, to ask for something."""
        self._link.send("defer", id=call, needs=needs)

    def finish(self, result: Result, usage: Json | None) -> None:
        """Stores the result of a tool that ran, ahead of whatever is sent next."""
        self._link.send("finished", **self._finished([result], usage))

    def spend(self, usage: Json | None) -> None:
        """Counts model calls that gave no reply to store."""
        if usage is not None:
            self._link.send("finished", results=[], usage=usage)

    def _finished(self, results: Iterable[Result], usage: Json | None) -> Json:
        new = [result for result in results if self.is_open(result.call)]
        self._answered.update(result.call for result in new)
        return {"results": [vars(result) for result in new], "usage": usage}

    async def _ask(self, method: str, **params: object) -> Result | None:
        entry = await self._link.call(method, **params)
        if entry is None:
            return None
        self._answered.add(entry["call"])
        return Result.of(entry)

    async def _read(self, method: str, **params: object) -> None:
        read = await self._link.call(method, **params, **{"from": len(self.entries)})
        self.entries.extend(read["entries"])

    def _last_reply(self) -> int | None:
        places = reversed(range(len(self.entries)))
        return next((at for at in places if self.entries[at]["role"] == "reply"), None)
