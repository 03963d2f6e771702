"""The package's public names and signatures. HOMING_UPDATE_SNAPSHOTS=1 rewrites the copy."""

import dataclasses
import inspect
import os

import homing
from support import ROOT

SNAPSHOT = ROOT / "tests/snapshots/python.txt"
SPECIAL = ("__init__", "__aenter__", "__aexit__", "__await__")


def signature(name, function):
    keyword = "async def" if inspect.iscoroutinefunction(function) else "def"
    return f"{keyword} {name}{inspect.signature(function)}"


def members(kind):
    if dataclasses.is_dataclass(kind):
        fields = (it for it in dataclasses.fields(kind) if not it.name.startswith("_"))
        yield from (f"{field.name}: {field.type}" for field in fields)
    for name, member in sorted(vars(kind).items()):
        # Users make only the app. The package makes the rest.
        is_special = name in SPECIAL and (name != "__init__" or kind is homing.App)
        if name.startswith("_") and not is_special:
            continue
        if isinstance(member, property):
            yield f"{name}: {inspect.signature(member.fget).return_annotation}"
        elif inspect.isfunction(member):
            yield signature(name, member)


def lines():
    for name in sorted(homing.__all__):
        value = getattr(homing, name)
        if inspect.isclass(value):
            yield f"class {name}({', '.join(base.__name__ for base in value.__bases__)})"
            yield from (f"    {member}" for member in members(value))
        else:
            yield signature(name, value) if inspect.isfunction(value) else name


def test_the_api_is_the_one_that_was_promised():
    api = "\n".join(lines()) + "\n"
    if os.environ.get("HOMING_UPDATE_SNAPSHOTS"):
        SNAPSHOT.write_text(api)
    assert api == SNAPSHOT.read_text()
