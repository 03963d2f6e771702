"""Errors that time or an operator can mend. The engine decides what becomes of each."""

from __future__ import annotations

import math
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Trouble:
    cause: int | Literal["connection", "no_key", "no_credit", "changed"]
    """An HTTP status, or a word for what has none."""
    retry_after: float | None = None

    def to_wire(self, error: Exception) -> dict[str, Any]:
        is_usable = self.retry_after is not None and math.isfinite(self.retry_after)
        return {
            "cause": {"status": self.cause} if isinstance(self.cause, int) else self.cause,
            "message": f"{type(error).__name__}: {error}",
            "traceback": "".join(traceback.format_exception(error)),
            "retry_after": self.retry_after if is_usable else None,
        }


def of_openai_client(error: BaseException) -> Trouble | None:
    """For the errors of the `openai` package, which LiteLLM's are too."""
    openai = sys.modules.get("openai")
    if openai is None or not isinstance(error, openai.OpenAIError):
        return None
    if isinstance(error, openai.APIStatusError):
        if "insufficient_quota" in (error.code, error.type):
            return Trouble("no_credit")
        return Trouble(error.status_code, _retry_after(error.response.headers))
    if isinstance(error, openai.APIConnectionError):
        return Trouble("connection")
    # The client has no class for this.
    return Trouble("no_key") if "OPENAI_API_KEY" in str(error) else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            return float(headers[name]) / per_second
        except (KeyError, ValueError):
            continue
    return None
