"""Counts the lines of each Python file in the current folder, with a child for each.

It needs no model and no key. Kill it at any moment and run it again: it carries on. Afterwards,
`homing tree count` and `homing show count` tell what it did, and `homing rm count` forgets it.
"""

from dataclasses import dataclass
from pathlib import Path

import homing

app = homing.App()


@dataclass
class Count:
    path: str
    lines: int


def list_files(pattern: str) -> list[Path]:
    return sorted(Path().glob(pattern))


def read_count(path: Path) -> Count:
    return Count(str(path), len(path.read_bytes().splitlines()))


@app.script
async def count_file(ctx: homing.Context, path: Path) -> Count:
    """Counts one file's lines."""
    count = await ctx.step("read", read_count, path, repeatable=True)
    # This leaves time for a kill. The timer is stored, and holds no slot.
    await ctx.sleep(1)
    return count


@app.script
async def count_all(ctx: homing.Context, pattern: str) -> str:
    """Counts the lines of the files that match a pattern."""
    paths = await ctx.step("list", list_files, pattern, repeatable=True)
    children = [ctx.spawn("count_file", path, name=str(path)) for path in paths]
    counts = [outcome.parse(Count) for outcome in await ctx.wait(children)]
    rows = [f"{count.lines:6} {count.path}" for count in counts]
    return "\n".join([*rows, f"{sum(count.lines for count in counts):6} in all"])


if __name__ == "__main__":
    outcome = app.run("count_all", "*.py", id="count")
    print(outcome.output if outcome.ok else outcome.error)
