"""The OpenAI Agents SDK's input items, to and from a session's entries."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from agents import ModelResponse, Usage
from openai.types.responses import Response

from .conversation import Json, Result


def restore(entries: Sequence[Json]) -> list[Any]:
    """What the model is shown of these entries."""
    items: list[Json] = []
    order: dict[str, int] = {}
    first_result = 0
    for entry in entries:
        native = entry["native"]
        if entry["role"] == "reply":
            items.extend(native["items"])
            order = {call["id"]: at for at, call in enumerate(entry["calls"])}
            first_result = len(items)
        elif entry["role"] == "result":
            output = entry["text"] if native is None else native
            item = {"call_id": entry["call"], "output": output, "type": "function_call_output"}
            # Results are stored as they finish, and the SDK gives them in the order of the calls.
            at = len(items)
            while at > first_result and order[items[at - 1]["call_id"]] > order[entry["call"]]:
                at -= 1
            items.insert(at, item)
        elif native is None:
            items.append({"content": entry["text"], "role": "user"})
        elif "input" in native:
            # A handoff's filter rewrote all that came before.
            items = list(native["input"])
    return items


def active_agent(entries: Sequence[Json]) -> str | None:
    """The name of the agent that was last handed off to."""
    notes = (it["native"] for it in reversed(entries) if it["role"] == "user" and it["native"])
    return next((note["agent"] for note in notes), None)


def has_used_tools(entries: Sequence[Json], agent: str) -> bool:
    """Whether this agent's last reply made a call, so that it is still at work on one request."""
    last = next((it for it in reversed(entries) if it["role"] == "reply"), None)
    return last is not None and bool(last["calls"]) and last["native"]["agent"] == agent


def store_output(call: str, output: Any) -> Result:
    """A call's result. An output that is not text is a list of texts, images and files."""
    if isinstance(output, str):
        return Result(call, output)
    text = "\n".join(part.get("text", f"[{part['type']}]") for part in output)
    return Result(call, text, native=list(output))


def results_in(items: Sequence[Any]) -> list[Result]:
    """The results that end these items."""
    outputs = takewhile(_is_output, reversed(items))
    return [store_output(item["call_id"], item["output"]) for item in outputs]


def store_handoff(agent: str, rewritten: list[Any] | None) -> Json:
    """The note of a handoff, with the whole history if that has been rewritten."""
    native = {"agent": agent} if rewritten is None else {"agent": agent, "input": rewritten}
    return {"text": f"Handed off to {agent}.", "native": native}


def restore_response(reply: Json) -> ModelResponse:
    """A stored reply, which costs nothing this time."""
    # As leniently as the client read it when it arrived.
    output = Response.construct(output=reply["native"]["items"]).output
    return ModelResponse(output=output, usage=Usage(), response_id=None)


def _is_output(item: object) -> bool:
    return isinstance(item, dict) and item.get("type") == "function_call_output"
