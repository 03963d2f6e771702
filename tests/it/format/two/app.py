"""The app that wrote part of `tests/format-2`, and that goes on with it."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import agents
import homing
import pydantic_ai
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


class Model(BaseHTTPRequestHandler):
    """The frameworks' model. They do not stream, and the test kit's mock does nothing else."""

    def do_POST(self) -> None:
        last = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][-1]
        message: dict[str, Any] = {"role": "assistant"}
        if last["role"] == "tool":
            message["content"] = f"heard {last['content']}"
        else:
            order = json.dumps({"order": last["content"].removeprefix("Pay ")})
            function = {"name": "pay", "arguments": order}
            message["tool_calls"] = [{"id": "call-1", "type": "function", "function": function}]
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        reply = {"id": "1", "object": "chat.completion", "created": 1, "model": "mock"}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({**reply, "choices": [choice]}).encode())


server = HTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
client = AsyncOpenAI(base_url=f"http://127.0.0.1:{server.server_port}/v1", api_key="test")
app = homing.App(workspace="/")
agents.set_tracing_disabled(True)


def pay(order: str) -> str:
    """Pays for an order."""
    print(f"paying {order}")
    return f"paid {order}"


@app.script
async def asker(ctx: homing.Context, _: str) -> str:
    return f"told {await ctx.ask('Which?')}"


@app.script
async def desk(ctx: homing.Context, _: str) -> str:
    first = await ctx.step("first", pay, "A")
    [asked] = await ctx.wait([ctx.spawn("asker", "ask", name="asker")], on_question=lambda _: "B")
    await ctx.set_timer("soon", "ring", seconds=0.01)
    mail = await ctx.receive()
    clerks = [ctx.spawn(name, f"Pay {name}", name=name) for name in ("own", "pydantic", "openai")]
    await ctx.require_approval("close", {"day": 1})
    outputs = [outcome.output for outcome in await ctx.wait(clerks)]
    return f"{first}, {asked.output}, {mail and mail.text}, {outputs}"


app.agent("own", tools=[app.tool(pay, approval=True)])
app.add(
    pydantic_ai.Agent(
        OpenAIChatModel("mock", provider=OpenAIProvider(openai_client=client)),
        name="pydantic",
        tools=[pydantic_ai.Tool(pay, requires_approval=True)],
    )
)
app.add(
    agents.Agent(
        name="openai",
        model=agents.OpenAIChatCompletionsModel("mock", client),
        tools=[agents.function_tool(pay, needs_approval=True)],
    )
)

try:
    print(app.run("desk", "Open the desk", id="desk").output)
except homing.PausedError:
    sys.exit(3)
