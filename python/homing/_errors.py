"""The exceptions that Homing raises."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._session import Request


class HomingError(Exception):
    """The base of them all. The message names the cause and the next step."""


class InvalidError(HomingError):
    """An argument, a declaration or the config is wrong."""


class NotFoundError(HomingError):
    """There is no such session, child or request."""


class ConflictError(HomingError):
    """It disagrees with what is stored, as an id that is in use for other work does."""


class LimitError(HomingError):
    """It would pass a limit."""


class UnavailableError(HomingError):
    """The store or the engine cannot be reached now. The call may have taken effect."""


class OutcomeUnknownError(HomingError):
    """Something with side effects was started and cut off, so it may have happened."""


class StepError(HomingError):
    """A step's function raised. After a restart this is all that is left of its exception."""

    def __init__(self, message: str, kind: str = "", traceback: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        """The name of the exception's type, such as `TimeoutError`."""
        self.traceback = traceback
        """Where it came from."""


class DeniedError(HomingError):
    """A person denied what a script asked them to approve."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason
        """What they said, if anything."""


class PausedError(HomingError):
    """The tree needs a person. Nothing is lost, and running it again with its id goes on."""

    def __init__(self, message: str, session: str = "", requests: Sequence[Request] = ()) -> None:
        super().__init__(message)
        self.session = session
        """The id of the tree's root."""
        self.requests = list(requests)
        """The calls that wait for approval."""


_BY_KIND: dict[str, type[HomingError]] = {
    "invalid": InvalidError,
    "not_found": NotFoundError,
    "conflict": ConflictError,
    "limit": LimitError,
    "unavailable": UnavailableError,
    "outcome_unknown": OutcomeUnknownError,
}


def error_from(kind: str, message: str) -> HomingError:
    """The exception for one of the engine's faults."""
    return _BY_KIND.get(kind, HomingError)(message)
