"""Turning a framework's running totals into what each step has spent."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from homing._errors import InvalidError


@dataclass(frozen=True, kw_only=True)
class Price:
    """What a model costs, in dollars for a million tokens."""

    input: float
    output: float
    cached: float | None = None
    """For input that is read from the provider's cache. The default is the price of any input."""

    def __post_init__(self) -> None:
        for dollars in (self.input, self.output, self.cached or 0):
            if not isinstance(dollars, int | float) or not math.isfinite(dollars) or dollars < 0:
                raise InvalidError(f"a price is a number of dollars, 0 or more, not {dollars!r}")


@dataclass(frozen=True)
class Totals:
    """What a framework's run has used so far, with the runs of the agents that its tools call."""

    input: int = 0
    cached: int = 0
    output: int = 0
    cost: float = 0.0
    """As far as the framework knows prices."""


class Meter:
    """Gives each token to the engine once."""

    def __init__(self, price: Price | None) -> None:
        self._price = price
        self._counted = Totals()

    def reset(self) -> None:
        """Begins again, for a run of the framework that counts from zero."""
        self._counted = Totals()

    def read(self, totals: Totals) -> dict[str, Any] | None:
        """What has been spent since the last reading, if anything has."""
        input_tokens = totals.input - self._counted.input
        output_tokens = totals.output - self._counted.output
        cached_tokens = min(totals.cached - self._counted.cached, input_tokens)
        cost = totals.cost - self._counted.cost or None
        if input_tokens + output_tokens <= 0:
            return None
        self._counted = totals
        if price := self._price:
            cached_price = price.input if price.cached is None else price.cached
            uncached = (input_tokens - cached_tokens) * price.input
            cost = (uncached + cached_tokens * cached_price + output_tokens * price.output) / 1e6
        return {
            "input_tokens": input_tokens,
            "cached_tokens": cached_tokens,
            "output_tokens": output_tokens,
            "cost_usd": cost,
        }
