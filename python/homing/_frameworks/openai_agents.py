"""The OpenAI Agents SDK's agents. Each run has copies of them, so the user's own stay unchanged."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from inspect import isawaitable
from typing import Any

import genai_prices
from agents import (
    Agent,
    AgentHookContext,
    FunctionTool,
    Handoff,
    ItemHelpers,
    Model,
    ModelResponse,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    RunResult,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    TResponseInputItem,
    Usage,
    UserError,
    handoff,
)
from agents.exceptions import ModelTimeoutError
from agents.models import get_default_model
from agents.run import CallModelData, ModelInputData
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from homing._values import to_text

from . import openai_graph as graph
from . import openai_items as stored
from .conversation import AgentChanged, Conversation, Json, Result
from .settings import Settings
from .trouble import Trouble, of_openai_client
from .usage import Totals

RUN_OPTIONS = ("error_handlers", "hooks", "run_config")


class OpenAIAgent:
    framework = "openai-agents"

    def __init__(self, agent: Agent[Any], settings: Settings) -> None:
        settings.check_options(RUN_OPTIONS)
        config = settings.run_options.get("run_config") or RunConfig()
        self._config: RunConfig = RunConfig(**config) if isinstance(config, dict) else config
        execution = self._config.tool_execution
        if execution and execution.pre_approval_tool_input_guardrails:
            raise settings.refuse(
                "leave `pre_approval_tool_input_guardrails` off in its run_config"
            )
        graph.check(agent, settings)
        self._agent = agent
        self._settings = settings
        self.description = agent.handoff_description or ""

    async def run(self, conversation: Conversation, deps: object) -> None:
        agents = graph.reachable(self._agent, self._settings)
        name = stored.active_agent(conversation.entries) or self._agent.name
        if name not in agents:
            raise AgentChanged(f"it handed off to {name!r}, which is no longer among its handoffs")
        options = self._settings.run_options
        turns = Turns(conversation, self._config, options.get("hooks") or RunHooks())
        try:
            result = await turns.run(agents[name], deps, options.get("error_handlers"))
        except Restart:
            return
        except Exception:
            conversation.spend(turns.spent())
            raise
        results = turns.results_in([item.raw_item for item in result.new_items])
        await conversation.answer(to_text(result.final_output), results, turns.spent())

    def trouble(self, error: Exception) -> Trouble | None:
        if isinstance(error, ModelTimeoutError):
            return Trouble("connection")
        return of_openai_client(error)


class Restart(Exception):
    """Ends a run of the SDK whose input is not the stored history, so that the next has that.

    A run keeps nothing that is added to a model's input, and its input guardrails do not see it.
    """


@dataclass(frozen=True)
class MadeHandoff:
    result: Result
    rewrites_history: bool


class Replay(Model):
    """Stands in for the model once."""

    def __init__(self, response: ModelResponse, done: Callable[[], None]) -> None:
        self._response = response
        self._done = done

    async def get_response(self, *args: Any, **kwargs: Any) -> ModelResponse:
        self._done()
        return self._response

    def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        raise UserError("Homing does not stream a run")


class Turns(RunHooks[Any]):
    """Stores one run's replies and results. Each hook also calls the user's own."""

    def __init__(self, conversation: Conversation, config: RunConfig, hooks: RunHooks[Any]) -> None:
        self._conversation = conversation
        self._own_config = config
        self._own_hooks = hooks
        self._config = copy.copy(config)
        self._config.call_model_input_filter = self._before_model
        self._copies: dict[str, Agent[Any]] = {}
        self._usage = Usage()
        conversation.meter.reset()
        self._model = ""
        # The engine was at a safe point when the run began, unless this has to be replayed first.
        self._unfinished = conversation.take_unfinished_turn()
        self._is_first_call = True
        self._must_restart = False
        self._handoff: MadeHandoff | None = None
        # The turn's calls of Homing's own tools, in order, and whether each has gone to the engine.
        self._line: dict[str, asyncio.Event] = {}

    async def run(self, first: Agent[Any], deps: object, error_handlers: Any) -> RunResult:
        entries = self._conversation.entries[: self._unfinished]
        agent = self._copy(first)
        if agent.reset_tool_choice and stored.has_used_tools(entries, agent.name):
            # The SDK would have done this, had its run not been ended in between.
            self._reset_tool_choice(agent)
        items = stored.restore(entries)
        if self._config.reasoning_item_id_policy == "omit":
            items = [_without_id(it) if it.get("type") == "reasoning" else it for it in items]
        # A task alone is text, as guardrails that were written for one expect.
        given = entries[0]["text"] if len(entries) == 1 else items
        options = {"hooks": self, "run_config": self._config, "error_handlers": error_handlers}
        result = await Runner.run(agent, given, context=deps, max_turns=None, **options)
        while result.interruptions:
            await asyncio.gather(*(self._approve(it.call_id) for it in result.interruptions))
            state = result.to_state()
            # One that was denied has its result, which it gets where it would have started.
            for interruption in result.interruptions:
                state.approve(interruption)
            result = await Runner.run(agent, state, max_turns=None, **options)
        return result

    def spent(self) -> Json | None:
        usage = self._usage
        cached = usage.input_tokens_details.cached_tokens
        spent = self._conversation.meter.read(
            Totals(usage.input_tokens, cached, usage.output_tokens)
        )
        if spent and spent["cost_usd"] is None:
            spent["cost_usd"] = _listed_cost(self._model, spent)
        return spent

    def results_in(self, items: list[Any]) -> list[Result]:
        """The results that no tool gave, such as a guardrail's refusal."""
        return [it for it in stored.results_in(items) if self._conversation.is_open(it.call)]

    def _reset_tool_choice(self, agent: Agent[Any]) -> None:
        if agent.model_settings.tool_choice is not None:
            agent.model_settings = replace(agent.model_settings, tool_choice=None)
        if self._config.model_settings is not None:
            self._config.model_settings = replace(self._config.model_settings, tool_choice=None)

    async def _approve(self, call: str | None) -> None:
        if call is None or call not in self._conversation.calls:
            raise UserError(
                "an agent that is used as a tool asked for an approval, which cannot wait in "
                "Homing; add that agent too, and spawn it"
            )
        await self._conversation.decision(call, "approval")

    def _copy(self, agent: Agent[Any]) -> Agent[Any]:
        if agent.name in self._copies:
            return self._copies[agent.name]
        own = self._copies[agent.name] = copy.copy(agent)
        own.tools = [*map(self._guard, agent.tools), *map(self._offer, self._conversation.tools)]
        own.handoffs = [self._guard_handoff(it, own) for it in agent.handoffs]

        async def get_mcp_tools(run_context: RunContextWrapper[Any]) -> list[Tool]:
            return [self._guard(it) for it in await type(own).get_mcp_tools(own, run_context)]

        own.get_mcp_tools = get_mcp_tools  # type: ignore[method-assign]
        return own

    def _guard(self, tool: Tool) -> Tool:
        if not isinstance(tool, FunctionTool):
            return tool
        guarded = copy.copy(tool)
        # Last, so that a call which the tool's own guardrails refuse is never recorded as started.
        start = ToolInputGuardrail[Any](self._start, name="homing")
        guarded.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), start]
        return guarded

    async def _start(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        result = await self._conversation.start(data.context.tool_call_id)
        if result is None:
            return ToolGuardrailFunctionOutput.allow()
        # A guardrail can give only text, and the stored result may have images.
        self._must_restart |= result.native is not None
        return ToolGuardrailFunctionOutput.reject_content(result.text)

    def _offer(self, tool: Json) -> FunctionTool:
        """One of Homing's own tools. The engine reads its arguments in the stored reply."""

        async def use(context: ToolContext[Any], arguments: str) -> str:
            await self._wait_in_line(context.tool_call_id)
            return (await self._conversation.use(context.tool_call_id)).text

        return FunctionTool(
            tool["name"], tool["description"], tool["parameters"], use, strict_json_schema=False
        )

    async def _wait_in_line(self, call: str) -> None:
        """A wait must not overtake a spawn that a slow hook holds up."""
        if not self._line:
            names = {tool["name"] for tool in self._conversation.tools}
            calls = self._conversation.calls.items()
            self._line = {it: asyncio.Event() for it, tool in calls if tool in names}
        for earlier, has_gone in self._line.items():
            if earlier == call:
                break
            await has_gone.wait()
        self._line[call].set()

    def _guard_handoff(
        self, given: Agent[Any] | Handoff[Any, Any], source: Agent[Any]
    ) -> Handoff[Any, Any]:
        original = handoff(given) if isinstance(given, Agent) else given

        async def hand_off(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
            conversation = self._conversation
            call = next(it for it, tool in conversation.calls.items() if tool == original.tool_name)
            if await conversation.start_handoff(call, has_callback=original is given):
                # It was refused or cut off. The model is told so, and can make it again.
                self._must_restart = True
                return source
            target: Agent[Any] = await original.on_invoke_handoff(context, arguments)
            config = self._config
            has_filter = bool(original.input_filter or config.handoff_input_filter)
            may_nest = bool(original.nest_handoff_history or config.nest_handoff_history)
            result = Result(call, original.get_transfer_message(target))
            self._handoff = MadeHandoff(result, rewrites_history=has_filter or may_nest)
            return self._copy(target)

        guarded = copy.copy(original)
        guarded.on_invoke_handoff = hand_off
        return guarded

    async def _before_model(self, data: CallModelData[Any]) -> ModelInputData:
        model_data = data.model_data
        # An agent that is used as a tool runs with this config too.
        if self._copies.get(data.agent.name) is data.agent:
            await self._begin_turn(data.agent, model_data.input)
            instructions = (model_data.instructions, self._conversation.instructions)
            model_data.instructions = "\n\n".join(filter(None, instructions)) or None
        if own_filter := self._own_config.call_model_input_filter:
            filtered = own_filter(data)
            return await filtered if isawaitable(filtered) else filtered
        return model_data

    async def _begin_turn(self, agent: Agent[Any], items: list[Any]) -> None:
        conversation = self._conversation
        if not self._is_first_call:
            results = self.results_in(items)
            notes = []
            if self._handoff:
                results.append(self._handoff.result)
                rewritten = items if self._handoff.rewrites_history else None
                notes.append(stored.store_handoff(agent.name, rewritten))
                self._handoff = None
            if await conversation.next_turn(results, notes, self.spent()) or self._must_restart:
                raise Restart
        elif self._unfinished is not None:
            response = stored.restore_response(conversation.entries[self._unfinished])
            self._config.model = Replay(response, self._restore_model)
        self._is_first_call = False
        self._line = {}
        self._model = _model_name(self._own_config.model or agent.model)

    def _restore_model(self) -> None:
        self._config.model = self._own_config.model

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        self._usage = context.usage
        if self._unfinished is not None:
            self._unfinished = None
        else:
            calls = [
                {"id": item.call_id, "name": item.name, "arguments": item.arguments}
                for item in response.output
                if isinstance(item, ResponseFunctionToolCall)
            ]
            text = "\n".join(filter(None, map(ItemHelpers.extract_text, response.output)))
            native = {"agent": agent.name, "items": response.to_input_items()}
            await self._conversation.reply(text, calls, native, self.spent())
        await self._own_hooks.on_llm_end(context, agent, response)

    async def on_tool_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        self._usage = context.usage
        call = context.tool_call if isinstance(context, ToolContext) else None
        if call and isinstance(tool, FunctionTool) and self._conversation.is_open(call.call_id):
            # An error's text is not of the tool's schema.
            schema = None if isinstance(result, str) else tool.output_json_schema
            item = ItemHelpers.tool_call_output_item(call, result, output_json_schema=schema)
            self._conversation.finish(
                stored.store_output(call.call_id, item["output"]), self.spent()
            )
        await self._own_hooks.on_tool_end(context, agent, tool, result)

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        await self._own_hooks.on_llm_start(context, agent, system_prompt, input_items)

    async def on_agent_start(self, context: AgentHookContext[Any], agent: Agent[Any]) -> None:
        await self._own_hooks.on_agent_start(context, agent)

    async def on_agent_end(
        self, context: AgentHookContext[Any], agent: Agent[Any], output: Any
    ) -> None:
        await self._own_hooks.on_agent_end(context, agent, output)

    async def on_handoff(
        self, context: RunContextWrapper[Any], from_agent: Agent[Any], to_agent: Agent[Any]
    ) -> None:
        await self._own_hooks.on_handoff(context, from_agent, to_agent)

    async def on_tool_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool
    ) -> None:
        await self._own_hooks.on_tool_start(context, agent, tool)


def _without_id(item: Json) -> Json:
    return {key: value for key, value in item.items() if key != "id"}


def _model_name(model: str | Model | None) -> str:
    name = getattr(model, "model", "") if isinstance(model, Model) else model or get_default_model()
    return str(name).rpartition("/")[2]


def _listed_cost(model: str, spent: Json) -> float | None:
    """The SDK knows no prices. These are the ones that Pydantic AI goes by."""
    usage = genai_prices.Usage(
        input_tokens=spent["input_tokens"],
        cache_read_tokens=spent["cached_tokens"],
        output_tokens=spent["output_tokens"],
    )
    try:
        return float(genai_prices.calc_price(usage, model).total_price)
    except LookupError:
        return None
