"""An open app for `tests/it/doors`. It makes each call on stdin, and prints its error or null."""

import asyncio
import json
import sys
from typing import Any

import homing

app = homing.App()
# With an agent of its own, the app is the only process that runs the trees which it begins.
app.agent("poet")


async def call(method: str, id: str, keywords: dict[str, Any]) -> None:
    if method == "start":
        await app.start("supervisor", id, id=id, **keywords)
    else:
        await getattr(app.session(id), method)(**keywords)


async def main() -> None:
    async with app:
        while line := await asyncio.to_thread(sys.stdin.readline):
            refusal = None
            try:
                await call(*json.loads(line))
            except homing.HomingError as error:
                refusal = str(error)
            print(json.dumps(refusal), flush=True)


asyncio.run(main())
