"""A user's function as a tool of Homing's own loop."""

from __future__ import annotations

import inspect
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from . import _threads, _values
from ._errors import InvalidError
from ._link import Link

if TYPE_CHECKING:
    from pydantic import BaseModel

log = logging.getLogger("homing")


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    """Given to a tool's parameter of this type, which the model does not see."""

    session: str
    """The id of the session that made the call."""
    key: str
    """An idempotency key: the same after a crash, and that of no other call."""


class Tool:
    """A function, with the schema that its type hints give."""

    def __init__(
        self,
        function: Callable[..., object],
        *,
        name: str | None = None,
        description: str | None = None,
        approval: bool = False,
        read_only: bool = False,
        pins_to_host: bool = False,
    ) -> None:
        if not callable(function):
            raise InvalidError(f"{function!r} is no function; give a tool's name as `name=`")
        self.function = function
        self.name: str = name or getattr(function, "__name__", "")
        if not self.name.strip("<>") or self.name == "<lambda>":
            raise InvalidError(f"{function!r} has no name; give `app.tool` one as `name=`")
        self._signature = inspect.signature(function)
        self._hints = _values.hints_of(function)
        self._arguments, schema = self._model()
        self.declaration = {
            "name": self.name,
            "description": description or inspect.getdoc(function) or "",
            "parameters": schema,
            "approval": approval,
            "read_only": read_only,
            "pins_to_host": pins_to_host,
        }

    def _model(self) -> tuple[type[BaseModel], dict[str, Any]]:
        from pydantic import ConfigDict, Field, PydanticUserError, create_model

        fields: dict[str, Any] = {}
        for name, parameter in self._signature.parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise InvalidError(f"the tool `{self.name}` takes `{parameter}`; name each one")
            hint = self._hints.get(name, Any)
            if hint is not ToolCall:
                default = ... if parameter.default is parameter.empty else parameter.default
                fields[_field(name)] = (Annotated[hint, Field(alias=name)], default)
        try:
            model = create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)
            schema = model.model_json_schema()
        except PydanticUserError as error:
            cause = str(error).partition("\n")[0]
            raise InvalidError(
                f"a parameter of the tool `{self.name}` has no form in JSON: {cause}"
            ) from error
        # Titles only repeat the names, at a cost in every prompt.
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)
        return model, schema

    async def run(self, link: Link, params: Any) -> str:
        """Does one call, and gives the text for the model."""
        bound = self._bind(params["arguments"], ToolCall(session=link.session, key=params["key"]))
        try:
            return _values.to_text(await _threads.call(self.function, *bound.args, **bound.kwargs))
        except Exception:
            # The model is told only the message.
            log.warning("the tool `%s` raised for `%s`", self.name, link.session, exc_info=True)
            raise

    def _bind(self, arguments: object, call: ToolCall) -> inspect.BoundArguments:
        from pydantic import ValidationError

        try:
            parsed = self._arguments.model_validate_json(json.dumps(arguments))
        except ValidationError as error:
            raise InvalidError(f"invalid arguments: {_values.describe(error)}") from None
        bound = self._signature.bind_partial()
        for name in self._signature.parameters:
            is_call = self._hints.get(name) is ToolCall
            bound.arguments[name] = call if is_call else getattr(parsed, _field(name))
        return bound


def _field(parameter: str) -> str:
    """A model's field cannot have every name that a parameter can, such as `schema` or `_id`."""
    return f"argument_{parameter}"
