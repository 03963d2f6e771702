"""A script's steps: what tells their arguments apart, and their results as types."""

from __future__ import annotations

import collections.abc
import dataclasses
import datetime
import decimal
import enum
import functools
import hashlib
import inspect
import json
import os
import sys
import types
import typing
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Any

from . import _threads, _values
from ._errors import InvalidError, StepError
from ._requests import Requests, in_step
from ._tasks import raised

_PLAIN = (str, int, float, bool, type(None))
_AS_TEXT = (datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, uuid.UUID, range)

_hints: weakref.WeakKeyDictionary[object, Any] = weakref.WeakKeyDictionary()


async def run_step(
    requests: Requests,
    name: str,
    function: Callable[..., object],
    args: Sequence[object],
    repeatable: bool,
) -> Any:
    """The step's stored result, after running it if it has none."""
    if not callable(function):
        raise InvalidError(
            f"the step `{name}` needs a function, and got a {type(function).__name__}; "
            "write `ctx.step(name, function, argument)`, and do not call the function"
        )
    hint = _result_hint(function)
    input = _fingerprint(function, args)
    with requests.step() as id:
        kind, held = await requests.call(
            "step", id=id, name=name, input=input, repeatable=repeatable
        )
        if kind == "value":
            return _values.from_json(json.loads(held), hint)
        if kind == "error":
            raise _step_error(name, held)
        cause = None
        token = in_step.set(requests)
        try:
            data = _values.to_json(await _threads.call(function, *args))
            ending: dict[str, object] = {"value": json.dumps(data, separators=(",", ":"))}
            # The script gets what it would get after a restart, and not the object itself.
            result = _values.from_json(data, hint)
        except Exception as error:  # noqa: BLE001 - it is stored, and raised as a `StepError`
            cause = error
            ending = {"error": {"kind": type(error).__name__, **raised(error)}}
        finally:
            in_step.reset(token)
        kind, held = await requests.call("finish", id=id, **ending)
        if kind == "error":
            raise _step_error(name, held) from cause
        return result


def _step_error(name: str, stored: Mapping[str, str]) -> StepError:
    message = f"the step `{name}` failed: {stored['message']}"
    return StepError(message, kind=stored["kind"], traceback=stored["traceback"])


def _result_hint(function: Callable[..., object]) -> Any:
    while isinstance(function, functools.partial):
        function = function.func
    if inspect.isclass(function):
        return function
    annotated: Any = function if inspect.isroutine(function) else type(function).__call__
    annotated = inspect.unwrap(getattr(annotated, "__func__", annotated))
    if not inspect.isfunction(annotated):
        return None
    if annotated not in _hints:
        _hints[annotated] = _read_result_hint(annotated)
    return _hints[annotated]


def _read_result_hint(function: types.FunctionType) -> Any:
    # Only this hint is read, since those of the parameters may exist for a type checker alone.
    hints = {"return": function.__annotations__.get("return", Any)}
    try:
        hint = typing.get_type_hints(
            types.SimpleNamespace(__annotations__=hints), function.__globals__, include_extras=True
        )["return"]
    except NameError as error:
        raise InvalidError(
            f"the return type of `{function.__name__}` cannot be read: {error}; "
            "define that type at the top level of its module"
        ) from error
    if typing.get_origin(hint) in (collections.abc.Awaitable, collections.abc.Coroutine):
        return typing.get_args(hint)[-1]
    return hint


def _fingerprint(function: Callable[..., object], args: Sequence[object]) -> str:
    """Stored steps are compared by this, so it must stay the same in every release."""
    keywords: Mapping[str, object] = {}
    if isinstance(function, functools.partial):
        args = (*function.args, *args)
        keywords = function.keywords
    if not args and not keywords:
        return ""
    return hashlib.sha256(_spell([args, keywords], ()).encode()).hexdigest()


def _spell(value: Any, around: tuple[int, ...]) -> str:
    """The same text for the same data in any process. What is not data counts as equal."""
    if isinstance(value, enum.Enum):
        return _spell(value.value, around)
    if isinstance(value, _PLAIN):
        return json.dumps(value)
    if isinstance(value, (bytes, bytearray)):
        return value.hex()
    if isinstance(value, os.PathLike):
        return _spell(os.fspath(value), around)
    if isinstance(value, _AS_TEXT):
        return json.dumps(str(value))
    if id(value) in around:
        return "..."
    around = (*around, id(value))
    if isinstance(value, (list, tuple)):
        return f"[{','.join(_spell(item, around) for item in value)}]"
    if isinstance(value, AbstractSet):
        return f"({','.join(sorted(_spell(item, around) for item in value))})"
    fields = _fields_of(value)
    if fields is None:
        return "?"
    pairs = (f"{_spell(key, around)}:{_spell(item, around)}" for key, item in fields.items())
    return f"{{{','.join(sorted(pairs))}}}"


def _fields_of(value: Any) -> Mapping[Any, object] | None:
    if isinstance(value, dict):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    # With pydantic not imported, nothing is one of its models.
    pydantic = sys.modules.get("pydantic")
    if pydantic is not None and isinstance(value, pydantic.BaseModel):
        return dict(value)
    return None
