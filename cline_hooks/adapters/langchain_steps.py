"""What LangChain has at each step of a run, as ours and back again: a request, a reply and a tool's output."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.runnables.config import RunnableConfig, ensure_config, merge_configs, var_child_runnable_config
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.constants import TAG_NOSTREAM
from langgraph.types import Command
from pydantic import TypeAdapter

from ..data.errors import ClineHooksError, ConfigError, WireError, describe
from ..data.frozen import Json, freeze, same_json, thaw
from ..data.messages import (
    FinishReason,
    Message,
    ReasoningPart,
    TextPart,
    ToolCall,
)
from ..data.runs import Usage
from ..providers.model import ModelRequest as OurRequest
from ..tools.tool import Tool, ToolResult, failure
from .langchain_messages import (
    DIALECT,
    blocks_of,
    content_like,
    content_of,
    is_system,
    read_result,
    transcript,
    write_result,
)
from .wording import text_of

_CUT_SHORT: dict[str, FinishReason] = {
    **dict.fromkeys(["length", "max_tokens", "max_output_tokens"], "max-tokens"),
    **dict.fromkeys(["content_filter", "refusal", "safety"], "content-filter"),
}
# Kept on the reply, since a checkpoint is all that a resumed run has of the request before it.
_NOT_OFFERED = "cline_hooks_not_offered"


def read_tool(tool: BaseTool | dict[str, Any]) -> tuple[str, str, Json]:
    """A tool's name, description and schema. A provider's own tool may have no more than a type."""
    spec = tool.get("function", tool) if isinstance(tool, dict) else convert_to_openai_function(tool)
    name = spec.get("name") or spec.get("type") or next(iter(spec), "")
    return name, spec.get("description", ""), spec.get("parameters") or spec.get("input_schema")


class _Deltas(BaseCallbackHandler):
    def __init__(self, tell: Callable[[str, str], None]) -> None:
        self._tell = tell

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, tags: list[str] | None = None, **more: Any) -> None:
        if chunk is not None and TAG_NOSTREAM not in (tags or ()):
            for part in map(DIALECT.read_part, chunk.message.content_blocks):
                if isinstance(part, TextPart | ReasoningPart) and part.text:
                    self._tell(f"assistant-{part.type}-delta", part.text)


@contextlib.contextmanager
def streaming(tell: Callable[[str, str], None], is_held: bool) -> Iterator[None]:
    """Read what a model in this block streams, as `tell(event_type, text)`, or else keep it from the caller."""
    more: RunnableConfig = {"tags": [TAG_NOSTREAM]} if is_held else {"callbacks": [_Deltas(tell)]}
    token = var_child_runnable_config.set(merge_configs(ensure_config(), more))
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


class Request:
    """A request of LangChain's, read as `ours`. `offer` describes a tool, and `added` are the plugins' tools."""

    def __init__(self, raw: ModelRequest[Any], offer: Callable[..., Tool], added: Sequence[Tool]) -> None:
        self._raw, self._history = raw, transcript(raw.messages)
        self._head = [*itertools.takewhile(is_system, raw.messages)]
        self._system = [*filter(None, [raw.system_message]), *self._head]
        self._tools: dict[str, tuple[Tool, list[Any]]] = {}
        for tool in raw.tools:
            described = offer(*read_tool(tool))
            self._tools.setdefault(described.name, (described, []))[1].append(tool)
        for name in (tool.name for tool in added if tool.name in self._tools):
            raise ConfigError(f'The agent and a plugin both have a tool called "{name}". Rename one of them.')
        options = {}
        for key, value in raw.model_settings.items():
            with contextlib.suppress(WireError):  # A setting that is no JSON goes to the model unseen.
                options[key] = freeze(value)
        tools = [*(tool for tool, _ in self._tools.values()), *added]
        self.ours = OurRequest("\n\n".join(it.text for it in self._system), self._history.messages, tools, options)

    def write(self, new: OurRequest) -> ModelRequest[Any]:
        """The request as the plugins left it."""
        raw, old = self._raw, self.ours.options
        changed = {key: thaw(it) for key, it in new.options.items() if key not in old or not same_json(it, old[key])}
        system = self._write_system(new.system_prompt)
        return raw.override(
            system_message=system[0] if system else None,
            messages=[*system[1:], *self._history.write(new.messages)],
            tools=[each for tool in new.tools for each in self._write_tool(tool)],
            tool_choice=changed.pop("tool_choice", raw.tool_choice),
            model_settings={**raw.model_settings, **changed},
        )

    def _write_system(self, text: str) -> list[Any]:
        if text == (old := self.ours.system_prompt):
            return self._system
        *earlier, last = self._system or [SystemMessage("")]
        if text.startswith(old):  # As with rules. The blocks before them keep their marks for the cache.
            more = text.removeprefix(old)
            content = last.content + more if isinstance(last.content, str) else content_of([*last.content, more])
            return [*earlier, last.model_copy(update={"content": content})]
        blocks = [block for message in self._system for block in blocks_of(message)]
        texts = [block for block in blocks if isinstance(DIALECT.read_part(block), TextPart)]
        written = [DIALECT.write_part(TextPart(text), texts[-1] if texts else None)] if text else []
        content = content_of([*written, *(block for block in blocks if block not in texts)])
        return [last.model_copy(update={"content": content})] if content else []

    def _write_tool(self, tool: Tool) -> list[Any]:
        old, raws = self._tools.get(tool.name, (None, [None]))
        if old is not None and (old.description, old.input_schema) == (tool.description, tool.input_schema):
            return raws
        # Only a definition: the agent executes the tool that it was made with, and the gate a plugin's.
        schema, extras = thaw(tool.input_schema), getattr(raws[0], "extras", None)
        return [StructuredTool(name=tool.name, description=tool.description, args_schema=schema, extras=extras)]


class Reply:
    """A response of LangChain's, read as `message`, `usage` and `finish_reason`."""

    def __init__(self, response: ModelResponse[Any]) -> None:
        self._response = response
        self._raw = raw = next((it for it in reversed(response.result) if isinstance(it, AIMessage)), AIMessage(""))
        self._transcript = transcript([raw])
        self.message = self._transcript.messages[0]
        usage: Any = raw.usage_metadata or {}
        cache = usage.get("input_token_details") or {}
        counts = *map(usage.get, ("input_tokens", "output_tokens")), *map(cache.get, ("cache_read", "cache_creation"))
        self.usage = Usage(*(count or 0 for count in counts))
        reason = raw.response_metadata.get("finish_reason") or raw.response_metadata.get("stop_reason")
        self.finish_reason = _CUT_SHORT.get(str(reason).lower())

    def write(self, new: Message, offered: Sequence[BaseTool | dict[str, Any]]) -> ModelResponse[Any]:
        """The response as the plugins left it."""
        raw, parsed = self._transcript.write([new])[-1], self._response.structured_response
        calls = {call.tool_call_id: call for call in new.tool_calls}
        others = [it for it in self._response.result if it is not self._raw]
        # LangChain has answered the calls for a structured output already.
        answers = [it for it in others if isinstance(it, ToolMessage) and it.tool_call_id in calls]
        answered = [calls.pop(it.tool_call_id) for it in answers]
        if parsed is not None and new != self.message:
            before, parsed = str(parsed), _parse_again(parsed, answered[0].input if answered else new.text)
            answers = [it.model_copy(update={"content": it.text.replace(before, str(parsed))}) for it in answers]
        names = {it.name if isinstance(it, BaseTool) else read_tool(it)[0] for it in offered}
        if hidden := [call.tool_name for call in calls.values() if call.tool_name not in names]:
            known = raw.response_metadata.get(_NOT_OFFERED, [])
            raw = raw.model_copy(update={"response_metadata": {**raw.response_metadata, _NOT_OFFERED: known + hidden}})
        return ModelResponse([*(it for it in others if not isinstance(it, ToolMessage)), raw, *answers], parsed)


def _parse_again(old: object, data: Json) -> object:
    try:
        return TypeAdapter(type(old)).validate_python(json.loads(data) if isinstance(data, str) else thaw(data))
    except ValueError as error:
        problem = "A plugin's after_model replaced the reply with one that does not fit the agent's response_format."
        raise ClineHooksError(problem) from error


def not_offered(messages: Sequence[BaseMessage]) -> Sequence[str]:
    """The tools that the last reply called although its request did not offer them."""
    return next((it.response_metadata.get(_NOT_OFFERED, ()) for it in messages[::-1] if isinstance(it, AIMessage)), ())


class Output:
    """What a tool gave, read as one `result`: an exception, a message, a `Command`, or a list of the last two.

    With several new messages, the result's output is the list of their contents.
    """

    def __init__(self, call: ToolCall, raw: Any, history: Sequence[BaseMessage]) -> None:
        self._call, self._new = call, list[BaseMessage]()

        def collect(message: BaseMessage) -> BaseMessage:
            # A handoff repeats the history, which is no output of this call.
            if not isinstance(message, RemoveMessage) and message not in history:
                self._new.append(message)
            return message

        self._raw = _map_messages(raw, collect)
        answers = (it for it in self._new if isinstance(it, ToolMessage) and it.tool_call_id == call.tool_call_id)
        self._answer = answer = next(answers, None)
        if isinstance(raw, Exception):
            self.result = failure(describe(raw))
        elif answer is not None and len(self._new) == 1:
            self.result = read_result(answer)
        else:
            self.result = ToolResult([it.content for it in self._new], answer is not None and answer.status == "error")

    def write(self, result: ToolResult) -> Any:
        """The output as the plugins left it."""
        if result == self.result:
            return self._raw
        output, count = result.output, len(self._new)
        if not count or (result.is_error and not self.result.is_error):
            return write_result(self._call, result)  # Nothing of an output that was turned down takes effect.
        is_each = (count > 1 or self._answer is None) and isinstance(output, list) and len(output) == count
        places = {id(message): place for place, message in enumerate(self._new)}
        main = self._answer or self._new[-1]

        def rewrite(message: BaseMessage) -> BaseMessage:
            if id(message) not in places:
                return message
            if is_each:
                return message.model_copy(update={"content": content_like(message, output[places[id(message)]])})
            if message is self._answer:
                return write_result(self._call, result, self._answer)
            return message.model_copy(update={"content": text_of(result) if message is main else "(removed)"})

        return _map_messages(self._raw, rewrite)


def _map_messages(output: Any, change: Callable[[BaseMessage], BaseMessage]) -> Any:
    match output:
        case BaseMessage():
            return change(output)
        case list():
            return [_map_messages(each, change) for each in output]
        case Command(update={"messages": given, **rest}):
            messages = convert_to_messages(given if isinstance(given, list) else [given])
            return dataclasses.replace(output, update={**rest, "messages": [*map(change, messages)]})
    return output
