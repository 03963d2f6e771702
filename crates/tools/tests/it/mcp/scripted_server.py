"""A server that can say what no SDK would. It lists the tools in `tools.json`. A call gives its
argument `result`, or else its own name and arguments, and its argument `tools` replaces the list.

With `pings` it first sends that many, and reads their answers meanwhile only with `wait`. With
`wait` or `count` it gives the number of answers that it has read."""

import json
import sys
from pathlib import Path
from threading import Thread
from typing import Any

TOOLS = Path("tools.json")
PAGE = 50
answers: list[str] = []


def ping(times: int) -> None:
    for number in range(times):
        print(json.dumps({"jsonrpc": "2.0", "id": number, "method": "ping"}), flush=True)


def answer(method: str, params: dict[str, Any]) -> Any:
    if method == "initialize":
        info = {"serverInfo": {"name": "scripted", "version": "1"}, "capabilities": {"tools": {}}}
        return {"protocolVersion": "2025-06-18", **info}
    if method == "tools/list":
        tools = json.loads(TOOLS.read_bytes())
        start = int(params.get("cursor") or 0)
        more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(tools) else {}
        return {"tools": tools[start : start + PAGE], **more}
    arguments = params["arguments"]
    if "tools" in arguments:
        TOOLS.write_text(json.dumps(arguments["tools"]), encoding="utf-8")
    text = f"ran {params['name']} with {json.dumps(arguments)}"
    if "pings" in arguments:
        pinging = Thread(target=ping, args=[arguments["pings"]])
        pinging.start()
        if "wait" in arguments:
            answers.extend(sys.stdin.readline() for _ in range(arguments["pings"]))
        pinging.join()
    if "wait" in arguments or "count" in arguments:
        text = str(len(answers))
    return arguments.get("result", {"content": [{"type": "text", "text": text}]})


for line in sys.stdin:
    request = json.loads(line)
    if "method" not in request:
        answers.append(line)
    elif "id" in request:
        result = answer(request["method"], request.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
