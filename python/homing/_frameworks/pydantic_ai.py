"""Pydantic AI's agents, which run with two more capabilities than they were given."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pydantic import ValidationError
from pydantic_ai import (
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelRequestNode,
    RunContext,
    Tool,
    ToolDefinition,
    exceptions,
)
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import (
    AbstractCapability,
    AgentNode,
    CapabilityOrdering,
    NodeResult,
    WrapModelRequestHandler,
    WrapToolExecuteHandler,
)
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    RetryFeedbackPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.usage import RequestUsage, RunUsage, UsageLimits

from homing._values import to_text

from . import pydantic_messages as stored
from .conversation import Conversation, Json, Result
from .settings import Settings
from .trouble import Trouble
from .usage import Totals

RUN_OPTIONS = (
    "capabilities",
    "instructions",
    "metadata",
    "model",
    "model_settings",
    "output_type",
    "retries",
    "toolsets",
    "usage_limits",
)


class PydanticAgent:
    framework = "pydantic-ai"

    def __init__(self, agent: AbstractAgent[Any, Any], settings: Settings) -> None:
        settings.check_options(RUN_OPTIONS)
        functions = [it for it in agent.toolsets if isinstance(it, FunctionToolset)]
        # Capabilities and other toolsets name their tools only in a run.
        settings.check_tools([name for it in functions for name in it.tools], is_complete=False)
        self._agent = agent
        self._options = settings.run_options
        self.description = agent.description or ""

    async def run(self, conversation: Conversation, deps: object) -> None:
        turns = Turns(conversation)
        # Homing's `max_turns` takes the place of the default limit, which no restart would keep.
        options = {"usage_limits": UsageLimits(request_limit=None), **self._options}
        options["capabilities"] = [
            turns,
            *self._options.get("capabilities", ()),
            Decisions(conversation),
        ]
        try:
            result = await self._agent.run(
                turns.prompt,
                message_history=turns.history,
                deps=deps,
                usage=turns.usage,
                infer_name=False,
                **options,
            )
        except Exception:
            conversation.spend(turns.spent())
            raise
        last = result.all_messages()[-1]
        results = turns.results_in(last.parts) if isinstance(last, ModelRequest) else []
        await conversation.answer(to_text(result.output), results, turns.spent())

    def trouble(self, error: Exception) -> Trouble | None:
        if isinstance(error, exceptions.FallbackExceptionGroup):
            # Every model failed. The one that the agent prefers is the one worth waiting for.
            return next(filter(None, map(self.trouble, error.exceptions)), None)
        if isinstance(error, exceptions.UserError):
            # A provider that finds no key names the variable, and has no class for the error.
            return Trouble("no_key") if "_API_KEY" in str(error) else None
        if not isinstance(error, exceptions.ModelAPIError):
            return None
        for kinds, trouble in (
            (exceptions.ModelQuotaExceededError, Trouble("no_credit")),
            (exceptions.ModelAuthenticationError, Trouble(401)),
            (exceptions.ModelRateLimitError, Trouble(429)),
            (
                exceptions.ModelConnectionError | exceptions.ModelRequestTimeout,
                Trouble("connection"),
            ),
            (exceptions.ModelUnavailableError | exceptions.ModelServerError, Trouble(500)),
        ):
            if isinstance(error, kinds):
                return replace(trouble, retry_after=error.retry_after)
        if isinstance(error, exceptions.ModelHTTPError):
            return Trouble(error.status_code, error.retry_after)
        return None


class Turns(AbstractCapability[Any]):
    """Stores one run's replies and results, and gives it its mail."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self.usage = RunUsage()
        conversation.meter.reset()
        self.prompt: str | None = None
        self.history: list[ModelMessage] = []
        # The engine was at a safe point when the run began, unless this has to be replayed first.
        self._replay: ModelResponse | None = None
        self._is_first_request = True
        self._first_mail: list[str] = []
        entries = conversation.entries
        if (unfinished := conversation.take_unfinished_turn()) is not None:
            *self.history, response = stored.restore(entries[: unfinished + 1])
            assert isinstance(response, ModelResponse)
            self._replay = replace(response, usage=RequestUsage(), failed_attempts=None)
        elif any(entry["role"] == "reply" for entry in entries):
            self.history = stored.restore(entries)
        else:
            # System prompts are added only to a run that has no history.
            self.prompt, *self._first_mail = (entry["text"] for entry in entries)

    def get_ordering(self) -> CapabilityOrdering:
        # What is stored is what the agent's own capabilities have made of it.
        return CapabilityOrdering(position="outermost")

    def get_instructions(self) -> str | None:
        return self._conversation.instructions or None

    def get_toolset(self) -> FunctionToolset[Any] | None:
        tools = [self._offer(tool) for tool in self._conversation.tools]
        return FunctionToolset(tools) if tools else None

    def _offer(self, tool: Json) -> Tool[Any]:
        # A wait must not overtake a spawn that a slow hook holds up. Spawns can share a commit.
        is_barrier = tool["name"] != "spawn_agent"
        return Tool.from_schema(
            self._use,
            tool["name"],
            tool["description"],
            tool["parameters"],
            takes_ctx=True,
            sequential=is_barrier,
        )

    def spent(self) -> Json | None:
        usage = self.usage
        cost = float(usage.cost or 0)
        totals = Totals(usage.input_tokens, usage.cache_read_tokens, usage.output_tokens, cost)
        return self._conversation.meter.read(totals)

    def results_in(self, parts: Iterable[ModelRequestPart]) -> list[Result]:
        """The results that no tool gave, such as those of calls with invalid arguments."""
        is_open = self._conversation.is_open
        returns = (part for part in parts if isinstance(part, ToolReturnPart))
        return [stored.store_part(part) for part in returns if is_open(part.tool_call_id)]

    async def before_node_run(
        self, ctx: RunContext[Any], *, node: AgentNode[Any]
    ) -> AgentNode[Any]:
        if not isinstance(node, ModelRequestNode):
            return node
        parts = node.request.parts
        if self._is_first_request:
            self._is_first_request = False
            mail = self._first_mail
        else:
            notes = [stored.store_note(it) for it in parts if isinstance(it, RetryFeedbackPart)]
            mail = await self._conversation.next_turn(self.results_in(parts), notes, self.spent())
        node.request.parts = [*parts, *map(UserPromptPart, mail)]
        return node

    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: WrapModelRequestHandler,
    ) -> ModelResponse:
        return self._replay or await handler(request_context)

    async def after_node_run(
        self, ctx: RunContext[Any], *, node: AgentNode[Any], result: NodeResult[Any]
    ) -> NodeResult[Any]:
        if not isinstance(node, ModelRequestNode):
            return result
        response = ctx.messages[-1]
        if self._replay is not None:
            self._replay = None
        elif isinstance(response, ModelResponse):
            calls = [
                {"id": call.tool_call_id, "name": call.tool_name, "arguments": _arguments(call)}
                for call in response.tool_calls
            ]
            native = stored.store_reply(ctx.messages, self._conversation.entries)
            await self._conversation.reply(response.text or "", calls, native, self.spent())
        return result

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        # The engine checks the arguments of its own tools, and tells the model what is wrong.
        return {} if self._is_homings(call) else args

    def _is_homings(self, call: ToolCallPart) -> bool:
        return any(tool["name"] == call.tool_name for tool in self._conversation.tools)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        conversation = self._conversation
        call_id = call.tool_call_id
        # A call that no reply made is one tool's use of another, and is part of that one's work.
        if self._is_homings(call) or call_id not in conversation.calls:
            return await handler(args)
        if result := await conversation.start(call_id):
            return _give(result, call.tool_name)
        bare = ToolReturnPart(call.tool_name, None, call_id, tool_kind=tool_def.tool_kind)
        try:
            value = await handler(args)
        except exceptions.SkipToolExecution as skip:
            conversation.finish(stored.store_value(skip.result, bare), self.spent())
            raise
        except exceptions.ApprovalRequired:
            conversation.defer(call_id, "approval")
            raise
        except exceptions.CallDeferred:
            conversation.defer(call_id, "result")
            raise
        except Exception as error:
            if result := _result_of(error, call_id):
                conversation.finish(result, self.spent())
            raise
        conversation.finish(stored.store_value(value, bare), self.spent())
        return value

    async def _use(self, ctx: RunContext[Any], /, **_: object) -> object:
        """Homing's own tools. The engine reads their arguments in the stored reply."""
        return _give(await self._conversation.use(ctx.tool_call_id or ""), ctx.tool_name or "")


class Decisions(AbstractCapability[Any]):
    """Takes the approvals and outside results that the agent's own capabilities leave open."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults:
        results = DeferredToolResults()

        async def approve(call: ToolCallPart) -> None:
            await self._conversation.decision(call.tool_call_id, "approval")
            # One that was denied has its result, which it gets where it would have started.
            results.approvals[call.tool_call_id] = True

        async def fetch(call: ToolCallPart) -> None:
            result = await self._conversation.decision(call.tool_call_id, "result")
            assert result is not None, "a request for a result cannot be approved"
            failure = exceptions.ToolFailed(result.text)
            results.calls[result.call] = failure if result.is_error else result.text

        # Together, so that a person sees all of the turn's requests at once.
        await asyncio.gather(*map(approve, requests.approvals), *map(fetch, requests.calls))
        return results


def _arguments(call: ToolCallPart) -> str:
    return call.args if isinstance(call.args, str) and call.args else call.args_as_json_str()


def _give(result: Result, tool: str) -> object:
    """Returns or raises what the call's tool once did."""
    part, returned = stored.restore_result(result, tool)
    if part.outcome == "retried":
        raise exceptions.ToolRetryError(part)
    if part.outcome != "success":
        raise exceptions.ToolFailedError(part)
    return returned


def _result_of(error: Exception, call: str) -> Result | None:
    """The result that the model gets for this error, unless it ends the run."""
    if isinstance(error, exceptions.ToolFailedError):
        return stored.store_part(error.tool_failed)
    if isinstance(error, exceptions.ToolRetryError):
        part = error.tool_retry
        return stored.store_part(part) if isinstance(part, ToolReturnPart) else None
    for_the_model = (exceptions.ModelRetry, exceptions.ToolFailed, exceptions.RunCancelled)
    if isinstance(error, (*for_the_model, ValidationError)):
        return Result(call, str(error), is_error=True)
    return None
