"""Finding the `homing` program that was installed with this package."""

from __future__ import annotations

import functools
import os
from pathlib import Path

from ._errors import InvalidError


def find_binary() -> str:
    """Never one on PATH, which may be of another release."""
    return os.environ.get("HOMING_ENGINE") or _installed()


@functools.cache
def _installed() -> str:
    from importlib import metadata

    site = Path(__file__).parent.parent
    for distribution in metadata.distributions(name="homing", path=[str(site)]):
        for file in distribution.files or ():
            if file.name == "homing":
                # `pip install --target` moves the program after it has recorded its place.
                for place in (os.path.normpath(site / file), str(site / "bin" / "homing")):
                    if os.path.isfile(place):
                        return place
    raise InvalidError(
        f"the package in {site} has no engine; install it with pip, "
        "or set HOMING_ENGINE to the `homing` program that was built with it"
    )
