"""Runs a program through random `kill -9`s of it or its engine.

The program imports this module too, to mark its progress and its side effects.
"""

import asyncio
import contextlib
import os
import random
import signal
import threading
import time
from pathlib import Path

from support import PATIENCE, Program

COUNT = int(os.environ.get("HOMING_TEST_KILLS", "6"))

STEPS = 2 + COUNT // 16 * 2
"""Side effects for each child. Each kill uses up those in flight, so more kills need more."""

LIMITS = "[limits]\nmax_recoveries = 1000\nmax_running = 4\n"
"""For the program's config: a queue of kills can hit one session many times in a row."""

_TICKS = Path("ticks")
_EFFECTS = Path("effects")
_PACE = 0.01

_ALLOWANCE = Path("allowance")
"""The program stops ticking at this file's size, so that it cannot end before its last kill."""
_SLACK = 3

_pacing = threading.Lock()
_next_tick = 0.0


def _append(path: Path, line: str) -> None:
    with path.open("a") as file:
        file.write(f"{line}\n")


def _delay() -> float:
    global _next_tick
    with _pacing:
        now = time.monotonic()
        _next_tick = max(now, _next_tick) + _PACE
        return _next_tick - now


def _is_held() -> bool:
    try:
        return _ticks() >= _ALLOWANCE.stat().st_size
    except FileNotFoundError:
        return False


async def tick() -> None:
    """Marks progress. Ticks are kept apart, so that the kills spread over the work."""
    await asyncio.sleep(_delay())
    while _is_held():
        await asyncio.sleep(_delay())
    _append(_TICKS, "")


def tick_blocking() -> None:
    time.sleep(_delay())
    while _is_held():
        time.sleep(_delay())
    _append(_TICKS, "")


def effect(line: str) -> None:
    """A side effect, which a test can count."""
    _append(_EFFECTS, line)


def effects() -> list[str]:
    return _EFFECTS.read_text().splitlines() if _EFFECTS.exists() else []


def _ticks() -> int:
    return _TICKS.stat().st_size if _TICKS.exists() else 0


def _wait_for_ticks(program: Program, count: int) -> None:
    os.truncate(_ALLOWANCE, count + _SLACK)
    deadline = time.monotonic() + PATIENCE
    while _ticks() < count:
        assert program.process.poll() is None, f"it ended before the last kill:\n{program.output()}"
        assert time.monotonic() < deadline, f"it makes no progress:\n{program.output()}"
        time.sleep(0.001)


def _kill_repeatedly(source: str, ticks: int, dice: random.Random) -> Program:
    program = Program(source)
    for kills_left in range(COUNT, 0, -1):
        # The first tick shows that the engine is up. What is left is shared out anew each time,
        # with a reserve.
        _wait_for_ticks(program, _ticks() + 1)
        engine = program.engine_pid()
        share = max(ticks - _ticks(), 0) // (kills_left + 2)
        _wait_for_ticks(program, _ticks() + dice.randint(0, share))
        time.sleep(dice.uniform(0, _PACE))
        assert program.process.poll() is None, f"it ended before the last kill:\n{program.output()}"
        if dice.random() < 0.5:
            program.kill()
            program = Program(source)
        else:
            with contextlib.suppress(ProcessLookupError):
                os.kill(engine, signal.SIGKILL)
    return program


def run(source: str, *, ticks: int, seed: int) -> str:
    """Gives the last line that the program printed. Undisturbed, it makes at least `ticks` ticks."""
    _ALLOWANCE.touch()
    try:
        program = _kill_repeatedly(source, ticks, random.Random(seed))
    finally:
        _ALLOWANCE.unlink()
    assert program.process.wait(PATIENCE * 4) == 0, program.output()
    # Before it is a warning for each engine that this start has lost.
    return program.output().splitlines()[-1]
