"""Why a tree cannot go on, as `App.run` tells it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ._errors import PausedError
from ._session import request_from


def paused_error(root: str, pauses: Mapping[str, Any], command: str) -> PausedError:
    requests = [request_from(call) for call in pauses["requests"]]
    lines = [f"{it['session']} is paused because {it['reason']}" for it in pauses["causes"]]
    for request in requests:
        arguments = json.dumps(request.arguments, ensure_ascii=False)[:300]
        call = f"{request.session} {request.id}"
        lines.append(
            f"{request.session} waits for approval of {request.tool} {arguments}; "
            f"answer with `{command} approve {call}` or `{command} deny {call}`"
        )
    if len(lines) > 10:
        lines[10:] = [f"and {len(lines) - 10} more"]
    if pauses["needs_higher_cap"]:
        lines.append(f"Run it again with id={root!r} and a higher `max_tokens` or `max_cost_usd`.")
    else:
        lines.append(f"Then run it again with id={root!r}.")
    return PausedError("\n".join(lines), root, requests)
