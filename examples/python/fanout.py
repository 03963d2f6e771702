"""The fan-out benchmark: `python fanout.py P C [ROUNDS]`, in an empty folder.

P parents start together. Each takes one durable step, starts C children, waits for them all and
takes a last step. Each child takes one durable step that returns 1 KiB.
"""

import asyncio
import json
import math
import sys
import tempfile
import time
from pathlib import Path

import homing

RESULT_BYTES = 1024
LIMITS = "[limits]\nmax_running = 1024\nmax_sessions = 1000000\n"


async def turn() -> str:
    return "ok"


async def work() -> str:
    return "x" * RESULT_BYTES


async def child(ctx: homing.Context, task: str) -> str:
    return await ctx.step("work", work, repeatable=True)


async def parent(ctx: homing.Context, task: str) -> int:
    await ctx.step("first", turn, repeatable=True)
    children = [ctx.spawn("child", "work", name=str(number)) for number in range(int(task))]
    outcomes = await ctx.wait(children)
    await ctx.step("last", turn, repeatable=True)
    return sum(len(outcome.output or "") == RESULT_BYTES for outcome in outcomes)


async def run_parent(app: homing.App, children: int) -> None:
    session = await app.start("parent", str(children))
    outcome = await session.outcome()
    if outcome.output != str(children):
        raise RuntimeError(f"a parent did not get {children} whole results: {outcome}")


async def measure(config: Path, parents: int, children: int, rounds: int) -> dict[str, object]:
    app = homing.App("store", config=config)
    app.script(parent)
    app.script(child)
    times = []
    began = time.perf_counter()
    async with app:
        start_seconds = time.perf_counter() - began
        await run_parent(app, 1)
        for _ in range(rounds):
            began = time.perf_counter()
            await asyncio.gather(*(run_parent(app, children) for _ in range(parents)))
            times.append(time.perf_counter() - began)
    line: dict[str, object] = {
        "peer": "homing-python",
        "version": homing.__version__,
        "parents": parents,
        "children": children,
        "seconds": sum(times),
        "children_per_s": parents * children * rounds / sum(times),
        "engine_start_ms": start_seconds * 1e3,
    }
    if rounds > 1:
        times.sort()
        for percent in (50, 99):
            line[f"p{percent}_ms"] = times[math.ceil(rounds * percent / 100) - 1] * 1e3
    return line


def main() -> None:
    arguments = sys.argv[1:]
    if len(arguments) not in (2, 3) or not all(it.isdecimal() and int(it) for it in arguments):
        sys.exit(f"usage: {sys.argv[0]} P C [ROUNDS], each at least 1")
    parents, children, rounds = (int(it) for it in [*arguments, "1"][:3])
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "limits.toml")
        config.write_text(LIMITS)
        print(json.dumps(asyncio.run(measure(config, parents, children, rounds))))


if __name__ == "__main__":
    main()
