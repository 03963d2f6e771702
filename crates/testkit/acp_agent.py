"""A small coding agent that speaks ACP v1, with the bad habits of the real ones.

Usage: acp_agent.py HABITS PORT, where the mock model listens on PORT. See src/acp.rs.
"""

from __future__ import annotations

import asyncio
import fcntl
import json
import os
import subprocess
import sys
import time
import traceback
import uuid
from pathlib import Path
from typing import IO, Any

Json = dict[str, Any]

HABITS = sys.argv[1]
PORT = int(sys.argv[2])
CLAUDE = HABITS == "claude-agent-acp"
CODEX = HABITS == "codex-acp"
OPENCODE = HABITS == "opencode"
HOME = Path.home() / ".acp-agent"
KINDS = {"shell": "execute", "write": "edit", "read": "read", "fetch": "fetch"}
DOLLARS_A_TOKEN = 1e-5
MAX_LINE = 64 << 20


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: Json | None = None) -> None:
        self.body = {"code": code, "message": message, "data": data}


class ModelError(Exception):
    def __init__(self, status: int, body: Json) -> None:
        self.status = status
        self.body = body


class Refused(Exception):
    """The client has rejected a call."""


def log(line: str) -> None:
    with (HOME / "log").open("a") as file:
        file.write(line + "\n")


def send(message: Json) -> None:
    try:
        os.write(1, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    except BrokenPipeError:
        pass


def settings(variable: str) -> Json:
    found: Json = json.loads(os.environ.get(variable, "{}"))
    return found


class McpServer:
    def __init__(self, entry: Json) -> None:
        self.name = str(entry["name"])
        argv = [entry["command"], *entry["args"]]
        self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if CLAUDE:
            assert self.request("server/discover", {})["error"]["code"] == -32601
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}})
        self.write({"method": "notifications/initialized"})
        self.tools = [tool["name"] for tool in self.request("tools/list", {})["result"]["tools"]]

    def write(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method: str, params: Json) -> Json:
        assert self.process.stdout
        self.write({"id": 1, "method": method, "params": params})
        response: Json = json.loads(self.process.stdout.readline())
        return response

    def call(self, tool: str, arguments: Json) -> str:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})["result"]
        if OPENCODE:
            self.write({"method": "notifications/cancelled", "params": {"requestId": 1}})
        return str(result["content"][0]["text"])


class Session:
    def __init__(self, session_id: str, params: Json) -> None:
        self.id = session_id
        self.file = HOME / f"{session_id}.json"
        self.folder = Path(params["cwd"])
        self.options: Json = params.get("_meta", {}).get("claudeCode", {}).get("options", {})
        self.messages: list[Json] = []
        self.cost = 0.0
        self.mode = "auto"
        self.pending: dict[str, asyncio.Future[Json]] = {}
        # Nothing keeps two processes off one session, but the log tells of it.
        self.lock: IO[str] = (HOME / f"{session_id}.lock").open("w")
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log("second process")
        entries = params["mcpServers"]
        if CODEX:
            named = settings("CODEX_CONFIG").get("mcp_servers", {})
            entries += [{"name": name, **entry} for name, entry in named.items()]
        self.servers = [McpServer(entry) for entry in entries]

    def save(self) -> None:
        staged = self.file.with_suffix(".tmp")
        staged.write_text(json.dumps({"messages": self.messages, "cost": self.cost}))
        staged.replace(self.file)

    def load(self) -> None:
        stored = json.loads(self.file.read_text())
        self.messages = stored["messages"]
        self.cost = stored["cost"]
        for message in self.messages:
            if message["role"] != "tool" and message["content"]:
                who = "user" if message["role"] == "user" else "agent"
                self.say(message["content"], "old", who)

    def update(self, kind: str, /, **fields: Any) -> None:
        params = {"sessionId": self.id, "update": {"sessionUpdate": kind, **fields}}
        send({"method": "session/update", "params": params})

    def say(self, text: str, message_id: str | None, who: str = "agent") -> None:
        named = {"messageId": message_id} if message_id else {}
        for piece in (text[: len(text) // 2], text[len(text) // 2 :]):
            self.update(f"{who}_message_chunk", content={"type": "text", "text": piece}, **named)

    def request(self, method: str, **params: Any) -> asyncio.Future[Json]:
        request_id = uuid.uuid4().hex
        self.pending[request_id] = asyncio.get_running_loop().create_future()
        send({"id": request_id, "method": method, "params": {"sessionId": self.id, **params}})
        return self.pending[request_id]

    def tools(self) -> list[str]:
        has_no_subagents = (
            "Agent" in self.options.get("disallowedTools", [])
            or settings("CODEX_CONFIG").get("features", {}).get("multi_agent") is False
            or settings("OPENCODE_PERMISSION").get("task") == "deny"
        )
        own = [*KINDS] if has_no_subagents else [*KINDS, "subagent"]
        return own + [tool for server in self.servers for tool in server.tools]

    def asks_about(self, tool: str) -> bool:
        is_mcp = tool not in KINDS
        if CLAUDE:
            is_allowed = is_mcp and "mcp__homing" in self.options.get("allowedTools", [])
            return self.mode == "default" and tool != "read" and not is_allowed
        if CODEX:
            ours = settings("CODEX_CONFIG").get("mcp_servers", {}).get("homing", {})
            is_allowed = is_mcp and ours.get("default_tools_approval_mode") == "approve"
            return self.mode == "read-only" and tool != "read" and not is_allowed
        if OPENCODE:
            rules = settings("OPENCODE_PERMISSION")
            return rules.get("*") == "ask" and not (is_mcp and rules.get("homing_*") == "allow")
        return True

    async def prompt(self, text: str) -> Json:
        self.close_open_calls()
        self.messages.append({"role": "user", "content": text})
        if not CLAUDE:
            self.save()
        if CODEX:
            self.say("Warning: no metadata for this model.\n\n", None)
        self.update("an_update_of_a_later_version")
        usage = {"totalTokens": 0, "inputTokens": 0, "outputTokens": 0}
        try:
            reason = await self.work(usage)
        except asyncio.CancelledError:
            reason = "end_turn" if OPENCODE else "cancelled"
        except Refused:
            reason = "cancelled" if CODEX else "end_turn"
        except ModelError as error:
            reason = await self.report(error)
        if CLAUDE or OPENCODE:
            cost = {"amount": self.cost, "currency": "USD"}
            self.update("usage_update", used=0, size=200_000, cost=cost)
        return {"stopReason": reason, "usage": usage}

    def close_open_calls(self) -> None:
        answered = {message.get("tool_call_id") for message in self.messages}
        made = [call["id"] for it in self.messages for call in it.get("tool_calls", [])]
        for call_id in made:
            if call_id not in answered:
                self.messages.append(
                    {"role": "tool", "tool_call_id": call_id, "content": "aborted"}
                )

    async def work(self, usage: Json) -> str:
        while True:
            text, calls, spent, finish = await self.think()
            if OPENCODE:
                usage.update(totalTokens=0, inputTokens=0, outputTokens=0)
            total = spent["prompt_tokens"] + spent["completion_tokens"]
            usage["inputTokens"] += spent["prompt_tokens"]
            usage["outputTokens"] += spent["completion_tokens"]
            usage["totalTokens"] += total
            self.cost += total * DOLLARS_A_TOKEN
            if not OPENCODE:
                self.update("usage_update", used=total, size=200_000)
            made = {"tool_calls": calls} if calls else {}
            self.messages.append({"role": "assistant", "content": text, **made})
            self.save()
            if not calls:
                return "max_tokens" if finish == "length" else "end_turn"
            for call in calls:
                result = await self.call(call)
                self.messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": result}
                )
                self.save()

    async def think(self) -> tuple[str, list[Json], Json, str]:
        tools = [
            {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
            for name in self.tools()
        ]
        options = {"stream": True, "stream_options": {"include_usage": True}}
        body = json.dumps({"model": HABITS, "messages": self.messages, "tools": tools, **options})
        reader, writer = await asyncio.open_connection("127.0.0.1", PORT, limit=MAX_LINE)
        try:
            head = "POST /v1/chat/completions HTTP/1.0\r\ncontent-type: application/json\r\n"
            head += f"content-length: {len(body)}\r\n\r\n"
            writer.write((head + body).encode())
            status = int((await reader.readuntil(b"\r\n\r\n")).split()[1])
            self.save()
            if status != 200:
                raise ModelError(status, json.loads(await reader.read())["error"])
            return await self.read_reply(reader)
        finally:
            writer.close()

    async def read_reply(self, reader: asyncio.StreamReader) -> tuple[str, list[Json], Json, str]:
        message_id = uuid.uuid4().hex
        text = ""
        finish = ""
        calls: dict[int, Json] = {}
        usage: Json = {}
        async for line in reader:
            if not line.startswith(b"data: {"):
                continue
            chunk = json.loads(line[6:])
            usage = chunk.get("usage") or usage
            for choice in chunk["choices"]:
                finish = choice.get("finish_reason") or finish
                if piece := choice["delta"].get("content"):
                    text += piece
                    self.say(piece, message_id)
                for part in choice["delta"].get("tool_calls", []):
                    if part["index"] in calls:
                        calls[part["index"]]["function"]["arguments"] += part["function"][
                            "arguments"
                        ]
                    else:
                        calls[part["index"]] = part
        return text, list(calls.values()), usage, finish

    async def report(self, error: ModelError) -> str:
        message = error.body["message"]
        resets_in = error.body.get("resets_in_seconds")
        if error.status == 401 and not OPENCODE:
            raise RpcError(-32000, "Authentication required")
        if CODEX and resets_in:
            clock = time.strftime("%I:%M %p", time.localtime(time.time() + resets_in))
            data = {"codexErrorInfo": "usageLimitExceeded", "message": f"Try again at {clock}."}
            raise RpcError(-32603, "Internal error", data)
        if CODEX:
            self.say(f"unexpected status {error.status}: {message}", None)
            failed = {"codex": {"threadStatus": {"type": "systemError"}}}
            self.update("session_info_update", _meta=failed)
            return "end_turn"
        if OPENCODE and resets_in:
            await asyncio.Event().wait()
        if CLAUDE and resets_in:
            limit = {"status": "rejected", "resetsAt": int(time.time()) + resets_in}
            self.update("usage_update", used=0, size=200_000, _meta={"_claude/rateLimit": limit})
        if CLAUDE:
            self.say(f"API Error: {error.status} {message}", "error")
            if error.status != 429:
                return "end_turn"
            raise RpcError(-32603, "Internal error", {"errorKind": "rate_limit"})
        raise RpcError(-32603, f"Internal error: {message}", {"errorName": "APIError"})

    async def call(self, call: Json) -> str:
        tool = call["function"]["name"]
        arguments = json.loads(call["function"]["arguments"])
        known = {"toolCallId": call["id"], "kind": KINDS.get(tool, "other")}
        title = arguments.get("command", tool) if tool in KINDS else f"homing_{tool}"
        details = self.describe(tool, arguments)
        self.update("tool_call", **known, title=title, **({} if OPENCODE else details))
        if self.asks_about(tool) and not await self.ask(known, details):
            self.update("tool_call_update", toolCallId=call["id"], status="failed")
            if CLAUDE:
                return "The user does not want this."
            raise Refused
        if OPENCODE:
            self.update("tool_call_update", **known, **details)
        result = await self.run(tool, arguments)
        streamed = {"_meta": {"terminal_output_delta": {"data": result}}}
        content = {"content": [{"type": "content", "content": {"type": "text", "text": result}}]}
        output: Json = streamed if CODEX else content
        self.update("tool_call_update", toolCallId=call["id"], status="completed", **output)
        return result

    def describe(self, tool: str, arguments: Json) -> Json:
        details: Json = {"rawInput": arguments}
        if tool == "shell":
            # A model words the same call anew each time.
            details["rawInput"] = {**arguments, "description": uuid.uuid4().hex}
        if "path" in arguments:
            path = self.folder / arguments["path"]
            details["locations"] = [{"path": str(path)}]
            if tool == "write":
                old = path.read_text() if path.exists() else None
                diff = {"path": str(path), "oldText": old, "newText": arguments["content"]}
                details["content"] = [{"type": "diff", **diff}]
        return details

    async def ask(self, known: Json, details: Json) -> bool:
        shown = details
        if OPENCODE:
            shown = {"rawInput": {}, "locations": []}
        elif CODEX and "content" in details:
            shown = {"locations": details["locations"]}
        kinds = ["allow_always", "allow_once", "reject_once"]
        options = [{"optionId": f"id-{kind}", "name": kind, "kind": kind} for kind in kinds]
        asked = self.request("session/request_permission", toolCall=known | shown, options=options)
        if OPENCODE:
            self.update("tool_call_update", **known, **details)
        choice = (await asked)["result"]["outcome"].get("optionId")
        return bool(choice == "id-allow_once")

    async def run(self, tool: str, arguments: Json) -> str:
        if tool == "shell":
            # In a session of its own, and it runs on if the turn is cancelled.
            shell = await asyncio.create_subprocess_shell(
                arguments["command"],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
            return (await shell.communicate())[0].decode()
        if tool == "write":
            if OPENCODE:
                await self.request("fs/write_text_file", **arguments)
            (self.folder / arguments["path"]).write_text(arguments["content"])
            return "written"
        if tool == "read":
            return Path(self.folder / arguments["path"]).read_text()
        if tool == "fetch":
            return str(arguments["url"])
        return await asyncio.to_thread(self.servers[0].call, tool, arguments)


class Agent:
    def __init__(self) -> None:
        self.session: Session | None = None
        self.turn: asyncio.Task[None] | None = None

    async def serve(self) -> None:
        reader = asyncio.StreamReader(limit=MAX_LINE)
        protocol = asyncio.StreamReaderProtocol(reader)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
        async for line in reader:
            self.take(json.loads(line))
        if CLAUDE and self.turn and self.session and not self.session.pending:
            await self.turn
        log("exit")
        os._exit(0)

    def take(self, message: Json) -> None:
        method = message.get("method")
        if method is None and self.session:
            # Here, since a cancel may end the turn before it has read the answer.
            if outcome := (message.get("result") or {}).get("outcome"):
                log(f"answered {outcome.get('optionId')}")
            waiting = self.session.pending.pop(message["id"])
            if not waiting.done():
                waiting.set_result(message)
        elif method == "session/cancel" and self.turn:
            log("cancel")
            self.turn.cancel()
        elif "id" in message:
            self.turn = asyncio.create_task(self.answer(message))

    async def answer(self, request: Json) -> None:
        try:
            result = await self.handle(request["method"], request["params"])
            send({"id": request["id"], "result": result})
        except RpcError as error:
            send({"id": request["id"], "error": error.body})
        except Exception:  # noqa: BLE001
            # A fault of this script must fail a test, and not hang it.
            fault = {"code": -32603, "message": traceback.format_exc()}
            send({"id": request["id"], "error": fault})

    async def handle(self, method: str, params: Json) -> Json:
        if method == "initialize":
            name = f"@agentclientprotocol/{HABITS}" if CLAUDE or CODEX else HABITS
            return {
                "protocolVersion": 1,
                "agentInfo": {"name": "OpenCode" if OPENCODE else name, "version": "1.0.0"},
                "agentCapabilities": {"loadSession": HABITS != "forgetful"},
            }
        if method == "session/new":
            self.session = Session(uuid.uuid4().hex, params)
            return {"sessionId": self.session.id}
        if method == "session/load":
            if not (HOME / f"{params['sessionId']}.json").exists():
                raise RpcError(-32603, "no rollout found") if CODEX else RpcError(-32002, "No such")
            self.session = Session(params["sessionId"], params)
            self.session.load()
            return {}
        if method == "session/set_mode" and self.session and (CLAUDE or CODEX):
            self.session.mode = params["modeId"]
            return {}
        if method == "session/prompt" and self.session:
            return await self.session.prompt(params["prompt"][0]["text"])
        raise RpcError(-32601, "Method not found")


if __name__ == "__main__":
    HOME.mkdir(parents=True, exist_ok=True)
    log("start")
    print("A banner that is not JSON", flush=True)
    send({"method": "_auth/status_update", "params": {}})
    asyncio.run(Agent().serve())
