"""Your own code as durable parent and child agents."""

from ._app import App
from ._errors import (
    ConflictError,
    HomingError,
    InvalidError,
    LimitError,
    NotFoundError,
    OutcomeUnknownError,
    PausedError,
    UnavailableError,
)
from ._frameworks import Price
from ._outcome import Outcome
from ._session import Event, Request, Session
from ._tools import ToolCall
from ._version import __version__

__all__ = [
    "App",
    "ConflictError",
    "Event",
    "HomingError",
    "InvalidError",
    "LimitError",
    "NotFoundError",
    "Outcome",
    "OutcomeUnknownError",
    "PausedError",
    "Price",
    "Request",
    "Session",
    "ToolCall",
    "UnavailableError",
    "__version__",
]
