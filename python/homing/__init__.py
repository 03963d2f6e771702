"""Your own code as durable parent and child agents."""

from ._app import App
from ._context import Child, Context, Mail
from ._errors import (
    ConflictError,
    DeniedError,
    HomingError,
    InvalidError,
    LimitError,
    NotFoundError,
    OutcomeUnknownError,
    PausedError,
    StepError,
    UnavailableError,
)
from ._frameworks import Price
from ._outcome import Outcome
from ._session import Event, Request, Session
from ._tools import ToolCall
from ._version import __version__

__all__ = [
    "App",
    "Child",
    "ConflictError",
    "Context",
    "DeniedError",
    "Event",
    "HomingError",
    "InvalidError",
    "LimitError",
    "Mail",
    "NotFoundError",
    "Outcome",
    "OutcomeUnknownError",
    "PausedError",
    "Price",
    "Request",
    "Session",
    "StepError",
    "ToolCall",
    "UnavailableError",
    "__version__",
]
