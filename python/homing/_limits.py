"""The limits that are stored with one tree."""

from __future__ import annotations

import math

from ._errors import InvalidError

_MOST = 10**15


def tree_limits(
    max_tokens: int | None, max_cost_usd: float | None, timeout: float | None
) -> dict[str, float]:
    """Those that are given, as the engine takes them."""
    limits: dict[str, float] = {}
    if max_tokens is not None:
        limits["max_tokens"] = math.ceil(_checked("max_tokens", max_tokens))
    if max_cost_usd is not None:
        limits["max_cost_usd"] = _checked("max_cost_usd", max_cost_usd)
    if timeout is not None:
        limits["timeout_ms"] = math.ceil(_checked("timeout", timeout) * 1000)
    return limits


def _checked(name: str, value: float) -> float:
    if not isinstance(value, int | float) or not 0 < value <= _MOST:
        raise InvalidError(
            f"`{name}` is {value!r}; give a number above 0 and up to {_MOST:.0e}, or leave it out"
        )
    return value
