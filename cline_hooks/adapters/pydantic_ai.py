"""Plugins in a Pydantic AI agent."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import AsyncGenerator, AsyncIterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..data.errors import describe
from ..data.events import Event
from ..data.frozen import thaw
from ..data.messages import FinishReason, Message, ToolCall, ToolResultPart
from ..data.runs import Usage
from ..gate.judge import Ticket
from ..gate.limits import HostLimits
from ..gate.run import GateRun
from ..tools.tool import ToolResult, failure
from .bridge import NOT_IN_A_FRAMEWORK, Bridge, needs_extra
from .wording import text_of

with needs_extra("pydantic-ai", "Pydantic AI"):
    import pydantic_ai as ai
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapRunHandler
    from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestContext, StreamedResponse
    from pydantic_ai.models.wrapper import WrapperModel

    from .pydantic_ai_messages import Arguments, Request, read_delta, read_value, transcript, write_value

__all__ = ["Plugins"]

_Context = ai.RunContext[Any]
_CUT_SHORT: dict[object, FinishReason] = {"length": "max-tokens", "content_filter": "content-filter", "error": "error"}
_LIMITS = HostLimits(
    "Pydantic AI",
    lacks=NOT_IN_A_FRAMEWORK,
    partly={
        "deltas": "Only a run that you stream has deltas.",
        "completes_run": "If the output is typed, or the result is empty, the model gets another turn to give one.",
        "after_model.feedback": "A typed output is by default a tool call, and a reply with calls gets no feedback.",
        "before_model.options": "Options are model settings. Put any that your model has no setting for in extra_body.",
    },
    notes=(
        "Tools that the provider runs, output tools, and results that you supply for deferred calls pass no tool hook.",
        "Your own wrapper toolsets, and innermost capabilities listed later, can change a call after the guards.",
        "Other capabilities can change a result or a reply after the plugins, or answer a request in their place.",
        "A tool that another capability's wrapper adds passes no tool hook. One that it hides or renames is refused.",
        "Each call is judged as it starts, so a stop does not hold back a parallel call that has started. Nor can a "
        "guard see what that call changes after its check, unless you make the tools sequential.",
        "Plugins cannot read files other than a user's images, the value of a SecretStr argument, a system prompt "
        "in mid-conversation, or the parts that capabilities and the provider's tools add to messages.",
        "Guards see validated arguments. A call is refused if they no longer fit the schema, as with an alias.",
        "If a plugin rewrites a model that holds a SecretStr, that field reaches the tool as asterisks.",
        "ctx.prompt keeps the prompt as you gave it. A resumed run does not know which tools were hidden before.",
        "While a plugin has after_model, run_stream gives each reply whole, once that hook has passed it. Event "
        "streams still show the model's own words as they come, unless a plugin holds the stream.",
        "A tool's exception ends the run as usual, unless a plugin replaces its text. Then the model gets that text.",
    ),
)


class Plugins(Bridge, AbstractCapability[Any]):
    """A capability that makes an agent obey plugins: `Agent(model, capabilities=[Plugins("no_push.py", cwd=path)])`.

    A plugin's stop reaches the caller as `RunStopped`, and its failure as `HookError`.
    """

    limits = _LIMITS
    # The state of one run, in the copy that `for_run` makes.
    _run: GateRun
    _seen: frozenset[str] = frozenset()  # The ids of this turn's calls that have reached the gate.
    _prompt: str | Sequence[ai.UserContent] | None = None
    _completion: str | None = None
    _was_held = _reply_stands = False

    @classmethod
    def get_serialization_name(cls) -> None:
        """An agent's spec cannot name plugins."""

    @property
    def has_wrap_run_event_stream(self) -> bool:
        """No, or else every run would stream, which not every model can."""
        return False

    def get_ordering(self) -> CapabilityOrdering:
        """Sit as close to the model and the tools as a capability can."""
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: _Context) -> Plugins:
        """A copy on the same gate, since runs may overlap."""
        return copy.copy(self)

    def get_toolset(self) -> ai.AbstractToolset[Any] | None:
        """Offer the plugins' tools. The gate executes them, so the framework never calls their function."""
        tools = [ai.Tool.from_schema(_never, it.name, it.description, thaw(it.input_schema)) for it in self.gate.tools]
        return ai.FunctionToolset(tools) if tools else None

    def get_wrapper_toolset(self, toolset: ai.AbstractToolset[Any]) -> ai.AbstractToolset[Any]:
        """Guard calls here, since other capabilities can still rewrite them inside `wrap_tool_execute`."""
        return _Guarded(toolset, self)

    def get_wrapper_model(self, model: Model) -> Model | None:
        """Hold the stream at its source, if a plugin asks for that."""
        return _Held(model, self) if self.gate.manager.holds_stream else None

    async def wrap_run(self, ctx: _Context, *, handler: WrapRunHandler) -> ai.AgentRunResult[Any]:
        """Fire `before_run` and `after_run`."""
        await self._start(ctx)
        try:
            result = await handler()
            await self._ask(self._settle, result.all_messages())
            self._run.check()
        except BaseException as error:
            await self._finish(self._run, error)
            raise
        await self._finish(self._run, None)
        return result

    async def before_node_run(self, ctx: _Context, *, node: Any) -> Any:
        """Put a rewritten prompt in the place of the user's."""
        is_rewritten = self._prompt is not None and isinstance(node, ai.UserPromptNode)
        return replace(node, user_prompt=self._prompt) if is_rewritten else node

    async def before_model_request(self, ctx: _Context, request_context: ModelRequestContext) -> ModelRequestContext:
        """Add the plugins' notes to the history, or end a run that a tool has completed."""
        await self._ask(self._settle, ctx.messages)
        text, self._completion = self._completion, None
        output = request_context.model_request_parameters
        if text and output.allow_text_output and output.output_object is None:
            self._run.check()
            raise ai.SkipModelRequest(ai.ModelResponse([ai.TextPart(text)]))
        await self._enqueue_notes(ctx)
        return request_context

    async def prepare_model_request(self, ctx: _Context, request_context: ModelRequestContext) -> ModelRequestContext:
        """Apply the rules, `before_model` and the builders. Unlike earlier changes, those made here are not stored."""
        self._was_held = self._reply_stands = False
        old = Request(request_context)
        tools = [self._describe(it.name, it.description, it.parameters_json_schema) for it in old.tools.values()]
        return old.write(await self._ask(self._run.request, old.system_prompt, old.messages, tools, old.options))

    async def after_model_request(
        self, ctx: _Context, *, request_context: ModelRequestContext, response: ai.ModelResponse
    ) -> ai.ModelResponse:
        """Apply `after_model`, unless a held stream has done so."""
        passed = response if self._was_held else await self._ask(self._reply, response)
        if wants_more := not (passed.tool_calls or self._run.is_done):
            await self._enqueue_notes(ctx)
        self._reply_stands = passed is response and not wants_more
        return passed

    async def wrap_run_event_stream(
        self, ctx: _Context, *, stream: AsyncIterable[ai.AgentStreamEvent]
    ) -> AsyncIterable[ai.AgentStreamEvent]:
        """Report deltas. `run_stream` commits to a reply at its `FinalResultEvent`, so that waits for `after_model`."""
        final = None
        async for event in stream:
            if delta := read_delta(event):
                await self._ask(self._run.emit, Event(delta[0], self._run.snapshot, delta[1]))
            if isinstance(event, ai.FinalResultEvent) and self.gate.manager.hook.impls["after_model"]:
                final = event
            else:
                yield event
        if final and self._reply_stands:
            yield final

    async def _start(self, ctx: _Context) -> None:
        prompt = [] if ctx.prompt is None else [ai.ModelRequest([ai.UserPromptPart(ctx.prompt)])]
        # A web front end sends its prompt as the end of the history.
        *earlier, last = [*ctx.messages, *prompt] or [ai.ModelRequest([])]
        history, ending = transcript(earlier).messages, transcript([last])
        *others, asked = ending.messages
        if asked.role != "user" or not (prompt or asked.content):
            self._run = self.gate.join([*history, *(it for it in ending.messages if it.content)])
            return
        self._run = self.gate.run(Message("user", asked.content), [*history, *others])
        await self._ask(self._run.start)
        if self._run.prompt and self._run.prompt != asked:
            parts = [part for piece in ending.write([*others, self._run.prompt]) for part in piece.parts]
            if prompt:
                self._prompt = parts[0].content if parts else ""
            elif isinstance(last, ai.ModelRequest):
                ctx.messages[-1] = replace(last, parts=parts)

    async def _enqueue_notes(self, ctx: _Context) -> None:
        for note in await self._ask(self._run.take_notes):
            ctx.enqueue(note.text)

    async def _reply(self, response: ai.ModelResponse) -> ai.ModelResponse:
        """A step. It gives `response` itself unless a plugin has changed it."""
        used, reply = response.usage, transcript([response])
        await self._run.add_usage(
            Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
        )
        message = await self._run.reply(reply.messages[0].content, _CUT_SHORT.get(response.finish_reason))
        passed: ai.ModelResponse = reply.write([message])[0]
        return passed

    async def _settle(self, messages: Sequence[ai.ModelMessage]) -> None:
        """A step. It records the results that the framework gave by itself, as for bad input or an output tool."""
        unseen, self._seen = set(self._run.snapshot.pending_tool_calls) - self._seen, frozenset()
        for part in (part for message in transcript(messages[-1:]).messages for part in message.content):
            if isinstance(part, ToolResultPart) and part.tool_call_id in unseen:
                ticket = Ticket(None, ToolCall(part.tool_call_id, part.tool_name))
                await self._review(self._run, ticket, ToolResult(part.output, part.is_error))


@dataclass
class _Guarded(ai.WrapperToolset[Any]):
    plugins: Plugins

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: _Context, tool: ai.ToolsetTool[Any]) -> Any:
        plugins, run, arguments = self.plugins, self.plugins._run, Arguments(tool_args, tool, ctx)
        ours = plugins._describe(name, tool.tool_def.description, tool.tool_def.parameters_json_schema)
        call = ToolCall(ctx.tool_call_id or "", name, arguments.input)
        plugins._seen |= {call.tool_call_id}
        ticket = await plugins._ask(plugins._admit, run, ours, call)
        if isinstance(ticket, ToolResult):
            if ours.completes_run and not ticket.is_error:
                plugins._completion = plugins._completion or text_of(ticket)
            return _deliver(ticket)
        try:
            output = await super().call_tool(name, await arguments.write(ticket.call.input), ctx, tool)
        except (ai.ApprovalRequired, ai.CallDeferred):
            raise
        except Exception as error:
            raw = failure(error.message if isinstance(error, ai.ModelRetry | ai.ToolFailed) else describe(error))
            if (result := await plugins._ask(plugins._review, run, ticket, raw)) == raw:
                raise
            output, is_retry = None, isinstance(error, ai.ModelRetry) and not run.is_done
        else:
            raw, is_retry = ToolResult(read_value(output)), False
            if (result := await plugins._ask(plugins._review, run, ticket, raw)) is raw:
                return output
        # Outside the `except`, so that no traceback shows the text that a plugin has replaced.
        return _deliver(result, output, ai.ModelRetry if is_retry else ai.ToolFailed)


class _Held(WrapperModel):
    """Reads a streamed reply to its end, and streams what `after_model` has made of it."""

    def __init__(self, model: Model, plugins: Plugins) -> None:
        super().__init__(model)
        self._plugins = plugins

    @contextlib.asynccontextmanager
    async def request_stream(self, *args: Any, **kwargs: Any) -> AsyncGenerator[StreamedResponse]:
        async with self.wrapped.request_stream(*args, **kwargs) as stream:
            async for _ in stream:
                pass
        reply = await self._plugins._ask(self._plugins._reply, stream.get())
        self._plugins._was_held, parameters = True, stream.model_request_parameters
        yield CompletedStreamedResponse(reply, model_request_parameters=parameters, replay_events=True)


def _deliver(result: ToolResult, old: object = None, failing: type[Exception] = ai.ToolFailed) -> Any:
    if result.is_error:
        raise failing(text_of(result))
    return write_value(result.output, old)


def _never(**input: object) -> None:
    raise ai.UserError("A plugin's tool was renamed, so the gate does not know it. Attach Plugins without a wrapper.")
