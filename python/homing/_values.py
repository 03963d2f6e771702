"""Values to and from JSON, by their type hints.

Importing pydantic takes longer than starting the engine, so plain values do without it.
"""

from __future__ import annotations

import functools
import inspect
import json
import math
import typing
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._errors import InvalidError

if TYPE_CHECKING:
    from pydantic import TypeAdapter, ValidationError

_SCALARS = (str, int, bool, type(None))


def to_json(value: object) -> Any:
    """The value as plain JSON data, which shares nothing with it that can change."""
    try:
        return _plain(value)
    except (ValueError, RecursionError) as error:
        raise InvalidError(
            f"a value of type {type(value).__name__} cannot be stored as JSON: {error}"
        ) from error


def _plain(value: Any) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is float:
        if not math.isfinite(value):
            raise ValueError(f"JSON has no {value}")
        return value
    if kind in (list, tuple):
        return [_plain(item) for item in value]
    if kind is dict and all(type(key) is str for key in value):
        return {key: _plain(item) for key, item in value.items()}
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, by_alias=True)


def from_json(data: Any, hint: Any) -> Any:
    """Plain JSON data as a value of the hinted type."""
    if _says_nothing(hint) or (type(data) is hint and hint in _SCALARS):
        return data
    return _validate(json.dumps(data), hint)


def to_text(value: object) -> str:
    """A task, an answer or a tool's result: text as it is, and anything else as JSON."""
    if value is None:
        return ""
    if type(value) is str:
        return value
    data = to_json(value)
    if isinstance(value, str):
        return str(data)
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def from_text(text: str, hint: Any) -> Any:
    """The reverse of `to_text`."""
    if _says_nothing(hint) or hint is str:
        return text
    try:
        return _validate(text or "null", hint)
    except InvalidError as as_json:
        # Text is not quoted, so this is how a `Literal["yes", "no"]` or a `str | None` comes.
        try:
            return _validate(json.dumps(text), hint)
        except InvalidError:
            raise as_json from as_json.__cause__


def schema_of(hint: Any) -> dict[str, Any]:
    """The JSON Schema of a type."""
    from pydantic import PydanticUserError

    try:
        return _adapter(hint).json_schema()
    except PydanticUserError as error:
        raise _no_json_form(hint, error) from error


def hints_of(function: Callable[..., object]) -> dict[str, Any]:
    """A callable's type hints, by parameter and for `return`."""
    while isinstance(function, functools.partial):
        function = function.func
    if inspect.isclass(function):
        return {**hints_of(function.__init__), "return": function}
    annotated = function if inspect.isroutine(function) else type(function).__call__
    try:
        return typing.get_type_hints(annotated, include_extras=True)
    except NameError as error:
        name = getattr(function, "__name__", function)
        raise InvalidError(
            f"the type hints of `{name}` cannot be read: {error}; "
            "define that type before it, at the top level of its module"
        ) from error


def describe(error: ValidationError) -> str:
    """What is wrong with a value, on one line."""
    faults = []
    for fault in error.errors(include_url=False)[:10]:
        place = ".".join(str(part) for part in fault["loc"])
        faults.append(f"{place}: {fault['msg']}" if place else fault["msg"])
    return "; ".join(faults)


def _says_nothing(hint: Any) -> bool:
    return hint is None or hint is Any or hint is object or hint is inspect.Parameter.empty


def _validate(text: str, hint: Any) -> Any:
    from pydantic import ValidationError

    try:
        return _adapter(hint).validate_json(text)
    except ValidationError as error:
        raise InvalidError(f"the value is no {_name(hint)}: {describe(error)}") from error


def _adapter(hint: Any) -> TypeAdapter[Any]:
    try:
        hash(hint)
    except TypeError:
        return _new_adapter(hint)
    return _cached_adapter(hint)


def _new_adapter(hint: Any) -> TypeAdapter[Any]:
    from pydantic import PydanticUserError, TypeAdapter

    try:
        return TypeAdapter(hint)
    except PydanticUserError as error:
        raise _no_json_form(hint, error) from error


_cached_adapter = functools.lru_cache(maxsize=1024)(_new_adapter)


def _no_json_form(hint: Any, error: Exception) -> InvalidError:
    cause = str(error).partition("\n")[0]
    return InvalidError(f"the type {_name(hint)} has no form in JSON: {cause}")


def _name(hint: Any) -> str:
    is_class = isinstance(hint, type) and not typing.get_args(hint)
    return str(hint.__name__) if is_class else repr(hint)
