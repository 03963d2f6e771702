"""The agents that an OpenAI Agents SDK agent can hand off to, and whether Homing can run them."""

from __future__ import annotations

from typing import Any

from agents import (
    Agent,
    CodeInterpreterTool,
    FileSearchTool,
    FunctionTool,
    Handoff,
    HostedMCPTool,
    ImageGenerationTool,
    ToolSearchTool,
    WebSearchTool,
)
from agents.sandbox import SandboxAgent

from .settings import Settings

# These run at the provider, as a part of the model call.
HOSTED_TOOLS = (
    CodeInterpreterTool,
    FileSearchTool,
    HostedMCPTool,
    ImageGenerationTool,
    ToolSearchTool,
    WebSearchTool,
)


def target_of(handoff: Agent[Any] | Handoff[Any, Any]) -> Agent[Any] | None:
    if isinstance(handoff, Agent):
        return handoff
    # The SDK has no public way to this but to make the handoff, which runs its callback.
    target = handoff._agent_ref() if handoff._agent_ref else None
    return target if isinstance(target, Agent) else None


def reachable(first: Agent[Any], settings: Settings) -> dict[str, Agent[Any]]:
    """Each agent by its name, which is how a later run finds the one that was active."""
    agents: dict[str, Agent[Any]] = {}
    unseen = [first]
    while unseen:
        agent = unseen.pop()
        if agents.get(agent.name) is agent:
            continue
        if agent.name in agents:
            raise settings.refuse(
                f"two agents in its handoffs are named {agent.name!r}; rename one"
            )
        agents[agent.name] = agent
        for handoff in agent.handoffs:
            if (target := target_of(handoff)) is None:
                raise settings.refuse(
                    f"a handoff of {agent.name!r} does not say which agent it leads to; "
                    "make it with agents.handoff()"
                )
            unseen.append(target)
    return agents


def check(first: Agent[Any], settings: Settings) -> None:
    """Refuses what could run twice after a crash, or could ask for an approval unseen."""
    agents = reachable(first, settings).values()
    names: list[str] = []
    for agent in agents:
        if isinstance(agent, SandboxAgent):
            raise settings.refuse(f"{agent.name!r} has a sandbox, which no later run could restore")
        for tool in agent.tools:
            _check_tool(tool, settings)
            names.append(tool.name)
        for handoff in agent.handoffs:
            if isinstance(handoff, Agent):
                names.append(Handoff.default_tool_name(handoff))
            else:
                names.append(handoff.tool_name)
    settings.check_tools(names, is_complete=not any(agent.mcp_servers for agent in agents))


def _check_tool(tool: object, settings: Settings) -> None:
    if isinstance(tool, FunctionTool):
        inner = tool._agent_instance
        if inner and any(getattr(it, "needs_approval", False) for it in inner.tools):
            raise settings.refuse(
                f"its tool {tool.name!r} is an agent with a tool that needs approval; add that "
                "agent too, and let this one spawn it"
            )
    elif not isinstance(tool, HOSTED_TOOLS):
        raise settings.refuse(
            f"Homing cannot record the calls of a {type(tool).__name__}; use a function tool"
        )
    elif isinstance(tool, HostedMCPTool):
        asks = tool.tool_config.get("require_approval") != "never"
        if asks and tool.on_approval_request is None:
            raise settings.refuse(
                "a HostedMCPTool's approvals cannot wait in Homing; give it `on_approval_request`, "
                'or "require_approval": "never", or connect to the server through `mcp_servers`'
            )
