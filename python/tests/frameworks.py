"""The same agent in either framework, on a mock model."""

from collections.abc import Callable, Sequence
from typing import Any

from openai import AsyncOpenAI

Function = Callable[..., Any]


def client(url: str) -> AsyncOpenAI:
    # The client's own retries would hide the errors that tests are about.
    return AsyncOpenAI(base_url=url, api_key="test", max_retries=0)


def pydantic_agent(
    url: str,
    name: str,
    *,
    tools: Sequence[Function] = (),
    approval: Sequence[Function] = (),
    model: str = "mock",
    **options: Any,
) -> Any:
    from pydantic_ai import Agent, Tool
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    chat = OpenAIChatModel(model, provider=OpenAIProvider(openai_client=client(url)))
    asking = [Tool(function, requires_approval=True) for function in approval]
    return Agent(chat, name=name, tools=[*tools, *asking], **options)


def openai_agent(
    url: str,
    name: str,
    *,
    tools: Sequence[Any] = (),
    approval: Sequence[Function] = (),
    model: str = "mock",
    **options: Any,
) -> Any:
    import agents

    # Traces would be sent to OpenAI.
    agents.set_tracing_disabled(True)
    chat = agents.OpenAIChatCompletionsModel(model, client(url))
    own = [it if not callable(it) else agents.function_tool(it) for it in tools]
    asking = [agents.function_tool(function, needs_approval=True) for function in approval]
    return agents.Agent(name=name, model=chat, tools=[*own, *asking], **options)


MAKERS = [pydantic_agent, openai_agent]


def said(request: Any, role: str) -> list[str]:
    """The texts of a request's messages of one role."""
    return [message["content"] for message in request.messages if message["role"] == role]


def pay() -> str:
    return "paid"


async def approve_and_finish(app, agent):
    async with app:
        session = await app.start(agent, "go", id="job")
        await session.settled()
    async with app:
        await app.session("job").approve()
        return await app.session("job").outcome()
