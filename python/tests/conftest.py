"""Each test has a workspace and a home of its own, and runs the debug build as its engine."""

import asyncio
import inspect
import os
import signal
from collections.abc import Iterator
from pathlib import Path

import homing
import postgres
import pytest
from support import COMMANDS, ROOT, MockModel, Program

# A shell starts a background job with SIGINT ignored, which the programs would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.setdefault("HOMING_ENGINE", str(ROOT / "target/debug/homing"))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
    asyncio.run(asyncio.wait_for(test(**arguments), 60))
    return True


@pytest.fixture(autouse=True)
def workspace(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    for name in list(os.environ):
        is_personal = name.startswith(("XDG_", "OTEL_")) or name.endswith(("_API_KEY", "_BASE_URL"))
        if is_personal or name in ("HOMING_STORE", "HOMING_TOKEN", "TRACEPARENT"):
            monkeypatch.delenv(name)
    folder = tmp_path / "workspace"
    folder.mkdir()
    (tmp_path / "home/.config/homing").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([f"{ROOT}/python", f"{ROOT}/python/tests"]))
    monkeypatch.chdir(folder)
    yield folder
    while Program.started:
        Program.started.pop().clean_up()
    while COMMANDS:
        with COMMANDS.pop() as command:
            command.kill()


@pytest.fixture
def app(workspace: Path) -> homing.App:
    return homing.App()


@pytest.fixture
def model(workspace: Path) -> Iterator[MockModel]:
    """The default model, named in the user's config, which needs no trust."""
    mock = MockModel()
    Path.home().joinpath(".config/homing/config.toml").write_text(
        f'model = "mock/test"\n[providers.mock]\napi = "openai-chat"\nbase_url = "{mock.url}"\n'
    )
    yield mock
    mock.shutdown()
    mock.server_close()
    assert mock.violations == []


@pytest.fixture
def database() -> Iterator[str]:
    """The URL of an empty PostgreSQL database."""
    with postgres.server() as url:
        yield url
