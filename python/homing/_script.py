"""Running a script's function for the engine."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from . import _values
from ._context import Context
from ._declarations import Declarations
from ._errors import InvalidError
from ._link import Link
from ._requests import Requests

Script = Callable[[Context, Any], Awaitable[object]]


def register(
    declared: Declarations,
    function: Script,
    *,
    name: str | None,
    description: str | None,
    timeout: float | None,
) -> None:
    """Declares the function as an agent of the app."""
    name = getattr(function, "__name__", "") if name is None else name
    task_hint = _task_hint(function, name)

    async def handle(link: Link, params: Any) -> object:
        try:
            task = _values.from_text(params["task"], task_hint)
        except InvalidError as error:
            return {"rejected": f"the task does not fit the script `{name}`: {error}"}
        requests = Requests(link)
        try:
            output = await requests.outlast_steps(function(Context(requests), task))
        finally:
            requests.cancel_steps()
        return {"output": _values.to_text(output)}

    if description is None:
        description = (inspect.getdoc(function) or "").partition("\n\n")[0]
    declared.add_hosted(name, "script", handle, description=description, timeout=timeout)


def _task_hint(function: Script, name: str) -> Any:
    shape = f"write the script `{name}` as `async def {name}(ctx: homing.Context, task: str)`"
    if not inspect.iscoroutinefunction(function):
        raise InvalidError(f"a script must be async; {shape}")
    signature = inspect.signature(function)
    try:
        arguments = signature.bind(None, None).arguments
    except TypeError:
        raise InvalidError(f"a script takes a context and a task; {shape}") from None
    return _values.hints_of(function).get(list(arguments)[-1])
