"""A support desk behind FastAPI. An agent answers tickets, and a person approves its refunds.

It needs a model, which Homing finds as the command does: from a key or from the config.

    pip install homing fastapi uvicorn
    uvicorn support_desk:api
    curl -X PUT localhost:8000/tickets/t1 --json '{"text": "Order A1 came broken. Refund it."}'
    curl localhost:8000/tickets/t1
    curl -X POST localhost:8000/tickets/t1/approvals/1

Stop the server at any point and start it again: the ticket is where it was. The routes check
nobody's identity, so put your own login before them.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import homing
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

PRICES = {"A1": 1999, "B2": 4500}
REFUNDS: dict[str, tuple[str, int]] = {}

app = homing.App()


@app.tool(read_only=True)
def price(order: str) -> int:
    """Gives what was paid for an order, in cents."""
    return PRICES[order]


@app.tool(approval=True)
def refund(order: str, cents: int, call: homing.ToolCall) -> str:
    """Refunds an order."""
    # A payment service would take the key, and make each refund once.
    REFUNDS[call.key] = (order, cents)
    return f"Refunded {cents} cents for order {order}."


app.agent(
    "support",
    prompt="You answer a shop's customers. Look up the price before you refund an order.",
    tools=[price, refund],
)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with app:
        yield


api = FastAPI(lifespan=lifespan)


@dataclass
class Message:
    text: str


@dataclass
class Ticket:
    answer: str | None
    error: str | None
    approvals: list[homing.Request]


@api.put("/tickets/{id}", status_code=202)
async def open_ticket(id: str, message: Message) -> None:
    """The client picks the id, so it can repeat the request safely."""
    await app.start("support", message.text, id=id)


@api.get("/tickets/{id}")
async def read_ticket(id: str) -> Ticket:
    """Waits until the agent has answered, or needs a person."""
    session = app.session(id)
    if outcome := await session.settled():
        return Ticket(outcome.output, outcome.error, [])
    return Ticket(None, None, await session.requests())


@api.post("/tickets/{id}/approvals/{number}", status_code=204)
async def approve(id: str, number: int) -> None:
    await app.session(id).approve(number)


@api.delete("/tickets/{id}/approvals/{number}", status_code=204)
async def deny(id: str, number: int, reason: str = "") -> None:
    await app.session(id).deny(number, reason=reason)


@api.exception_handler(homing.HomingError)
async def explain(_: Request, error: homing.HomingError) -> JSONResponse:
    statuses = {homing.InvalidError: 400, homing.NotFoundError: 404, homing.ConflictError: 409}
    return JSONResponse({"detail": str(error)}, statuses.get(type(error), 503))
