"""Pydantic AI's messages, to and from a session's entries.

A reply is stored with the requests that led to it. A part of these that is an entry already, as a
tool's result or a piece of mail is, is stored as that entry's place.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    RetryFeedbackPart,
    ToolAvailabilityDeltaPart,
    ToolReturn,
    ToolReturnPart,
    UserPromptPart,
)

from .conversation import Json, Result


def restore(entries: Sequence[Json]) -> list[ModelMessage]:
    """The messages of these entries. Those after the last reply make one request."""
    messages: list[ModelMessage] = []
    tools: dict[str, str] = {}
    unsent = 0
    for at, entry in enumerate(entries):
        if entry["role"] != "reply":
            continue
        for request in entry["native"]["requests"]:
            parts = [
                _parts_of(entries[part], tools)[0] if isinstance(part, int) else _load_part(part)
                for part in request["parts"]
            ]
            message = _load({**request, "parts": []})
            assert isinstance(message, ModelRequest)
            message.parts = parts
            messages.append(message)
        messages.append(_load(entry["native"]["response"]))
        tools = {call["id"]: call["name"] for call in entry["calls"]}
        unsent = at + 1
    parts = [part for entry in entries[unsent:] for part in _parts_of(entry, tools)]
    if parts:
        # Results are stored as they finish, and providers want them first, in the calls' order.
        order = {call: at for at, call in enumerate(tools)}
        last = len(order)
        parts.sort(
            key=lambda it: order[it.tool_call_id] if isinstance(it, ToolReturnPart) else last
        )
        messages.append(ModelRequest(parts=parts))
    return messages


def store_reply(messages: Sequence[ModelMessage], entries: Sequence[Json]) -> Json:
    """The stored form of the response that ends these messages."""
    calls: dict[str, int] = {}
    mail: dict[str, int] = {}
    for at in reversed(range(len(entries))):
        entry = entries[at]
        if entry["role"] == "reply":
            break
        if entry["role"] == "result":
            calls[entry["call"]] = at
        elif entry["native"] is None:
            mail[entry["text"]] = at

    def store_part(part: ModelRequestPart) -> int | Json:
        if isinstance(part, ToolReturnPart) and part.tool_call_id in calls:
            return calls[part.tool_call_id]
        text = part.content if isinstance(part, UserPromptPart) else None
        if isinstance(text, str) and text in mail:
            return mail[text]
        return _dump_part(part)

    requests: list[Json] = []
    for at in reversed(range(len(messages) - 1)):
        request = messages[at]
        if not isinstance(request, ModelRequest):
            break
        # Its instructions are left out, since each run makes them anew.
        bare = ModelRequest(
            parts=[],
            run_id=request.run_id,
            conversation_id=request.conversation_id,
            metadata=request.metadata,
        )
        requests.insert(0, {**_dump(bare), "parts": [store_part(part) for part in request.parts]})
    return {"requests": requests, "response": _dump(messages[-1])}


def store_note(part: RetryFeedbackPart) -> Json:
    return {"text": part.model_response(), "native": [_dump_part(part)]}


def store_part(part: ToolReturnPart, *more: ModelRequestPart) -> Result:
    """A call's result, with what else its tool gave the model."""
    is_error = part.outcome != "success"
    is_plain = isinstance(part.content, str) and part.metadata is None and part.tool_kind is None
    is_only_text = is_plain and not more and part.outcome in ("success", "failed")
    native = None if is_only_text else [_dump_part(it) for it in (part, *more)]
    return Result(part.tool_call_id, part.model_response_str(wrap_if_error=False), is_error, native)


def store_value(value: object, bare: ToolReturnPart) -> Result:
    """What a tool returned. `bare` names the call."""
    returned = value if isinstance(value, ToolReturn) else ToolReturn(value)
    bare.content = returned.return_value
    bare.metadata = returned.metadata
    more: list[ModelRequestPart] = []
    if returned.tools:
        revealed = list(returned.tools)
        more.append(ToolAvailabilityDeltaPart(tools_added=revealed, tool_call_id=bare.tool_call_id))
    if returned.content:
        more.append(UserPromptPart(returned.content))
    return store_part(bare, *more)


def restore_result(result: Result, tool: str) -> tuple[ToolReturnPart, ToolReturn[Any]]:
    """A stored result as a part, and as what its tool returned."""
    part, *more = _result_parts(result, tool)
    assert isinstance(part, ToolReturnPart)
    returned = ToolReturn[Any](part.content, metadata=part.metadata)
    for other in more:
        if isinstance(other, UserPromptPart):
            returned.content = other.content
        elif isinstance(other, ToolAvailabilityDeltaPart):
            returned.tools = list(other.tools_added)
    return part, returned


def _parts_of(entry: Json, tools: dict[str, str]) -> list[ModelRequestPart]:
    if entry["role"] == "result":
        return _result_parts(Result.of(entry), tools[entry["call"]])
    if entry["native"] is None:
        return [UserPromptPart(entry["text"])]
    return [_load_part(part) for part in entry["native"]]


def _result_parts(result: Result, tool: str) -> list[ModelRequestPart]:
    if result.native is not None:
        return [_load_part(part) for part in result.native]
    part = ToolReturnPart(tool, result.text, result.call)
    if result.is_error:
        part.outcome = "failed"
    return [part]


def _dump(message: ModelMessage) -> Json:
    dumped: list[Json] = ModelMessagesTypeAdapter.dump_python([message], mode="json")
    return dumped[0]


def _load(message: Json) -> ModelRequest | ModelResponse:
    return ModelMessagesTypeAdapter.validate_python([message])[0]


def _dump_part(part: ModelRequestPart) -> Json:
    dumped: Json = _dump(ModelRequest(parts=[part]))["parts"][0]
    return dumped


def _load_part(part: Json) -> ModelRequestPart:
    request = _load({"kind": "request", "parts": [part]})
    assert isinstance(request, ModelRequest)
    return request.parts[0]
