"""A server made with the official SDK. It speaks HTTP if it is given `port=N`, and only
2026-07-28 if it is given `modern`."""

import os
import socket
import sys
from pathlib import Path
from typing import Any

import uvicorn
from mcp.server.mcpserver import Audio, MCPServer
from mcp.shared.exceptions import MCPError
from mcp.types import ToolAnnotations
from pydantic import BaseModel

options = {name: value for name, _, value in (word.partition("=") for word in sys.argv[1:])}


async def refuse_handshake(context: Any, call_next: Any) -> Any:
    if context.method == "initialize":
        raise MCPError(code=-32022, message="only 2026-07-28 is spoken")
    return await call_next(context)


server = MCPServer("sdk", middleware=[refuse_handshake] if "modern" in options else [])


class Folder(BaseModel):
    name: str
    folders: list["Folder"] = []


@server.tool()
def note(text: str) -> str:
    with open("notes", "a", encoding="utf-8") as notes:
        print(text, file=notes)
    return "noted"


@server.tool()
def note_and_exit(text: str) -> str:
    note(text)
    os._exit(1)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def pid() -> int:
    return os.getpid()


@server.tool()
def rename(folder: Folder, name: str) -> Folder:
    return Folder(name=name, folders=folder.folders)


@server.tool()
def words() -> list[str]:
    return ["one", "two"]


@server.tool()
def beep() -> Audio:
    return Audio(data=b"beep", format="wav")


@server.tool()
def unlock() -> str:
    server.add_tool(lambda: "found", name="unlocked")
    server.remove_tool("unlock")
    return "done"


if "extra" in options:
    server.add_tool(lambda: "extra", name="extra")

if "port" in options:
    listener = socket.create_server(("127.0.0.1", int(options["port"])))
    Path("port").write_text(f"{listener.getsockname()[1]}\n", encoding="utf-8")
    uvicorn.Server(uvicorn.Config(server.streamable_http_app())).run([listener])
else:
    server.run()
