"""LangChain's messages, requests, replies and tool outputs as ours, and back again."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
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
from ..data.frozen import Json, as_text, freeze, same_json, thaw
from ..data.messages import (
    FinishReason,
    ImagePart,
    Message,
    Part,
    ReasoningPart,
    Role,
    TextPart,
    ToolCall,
    ToolResultPart,
)
from ..data.runs import Usage
from ..providers.model import ModelRequest as OurRequest
from ..tools.tool import Tool, ToolResult, failure
from .transcripts import Dialect, Transcript
from .wording import text_of

_CUT_SHORT: dict[str, FinishReason] = {
    **dict.fromkeys(["length", "max_tokens", "max_output_tokens"], "max-tokens"),
    **dict.fromkeys(["content_filter", "refusal", "safety"], "content-filter"),
}
_COPIES_OF_CALLS = ("tool_calls", "function_call")
# Kept on the reply, since a checkpoint is all that a resumed run has of the request before it.
_NOT_OFFERED = "cline_hooks_not_offered"


class _LangChain(Dialect):
    """A block is a block of content, one of our `ToolCall`s, or a whole `ToolMessage`."""

    def split(self, raw: BaseMessage) -> tuple[Role, Sequence[Any]]:
        if isinstance(raw, ToolMessage):
            return "tool", [raw]
        if isinstance(raw, AIMessage):
            return "assistant", [*_blocks(raw), *map(read_call, raw.tool_calls)]
        return "user", _blocks(raw)

    def stamp(self, raw: BaseMessage) -> tuple[str | None, int | None]:
        return raw.id, None

    def read_part(self, block: Any) -> Part | None:
        match block:
            case ToolCall():
                return block
            case ToolMessage():
                result = read_result(block)
                return ToolResultPart(block.tool_call_id, block.name or "", result.output, result.is_error)
            case str(text) | {"type": "text", "text": str(text)}:
                return TextPart(text)
            case {"type": "reasoning", "reasoning": str(text)} | {"type": "thinking", "thinking": str(text)}:
                return ReasoningPart(text, block.get("signature"))
            case {"type": "image", "url": str(image)} | {"type": "image", "base64": str(image)}:
                return ImagePart(image, block.get("mime_type"))
            case {"type": "image_url", "image_url": str(image) | {"url": str(image)}}:
                return ImagePart(image)
        return None

    def write_part(self, part: Part, old: Any | None) -> Any:
        kept = old if isinstance(old, dict) else {}
        match part:
            case TextPart():
                return {**kept, "type": "text", "text": part.text} if kept else part.text
            case ReasoningPart():
                kind = kept.get("type", "reasoning")
                sealed = {"signature": part.signature} if part.signature or "signature" in kept else {}
                return {**kept, "type": kind, kind: part.text, **sealed}
            case ImagePart():
                media = {"mime_type": part.media_type} if part.media_type else {}
                return {"type": "image", "url" if ":" in part.image else "base64": part.image, **media}
            case ToolResultPart():
                call = ToolCall(part.tool_call_id, part.tool_name)
                return write_result(call, ToolResult(part.output, part.is_error), old)
        return part

    def join(self, role: Role, blocks: list[Any], old: Any | None) -> Sequence[BaseMessage]:
        results = [block for block in blocks if isinstance(block, ToolMessage)]
        calls = [block for block in blocks if isinstance(block, ToolCall)]
        content = [block for block in blocks if not isinstance(block, ToolMessage | ToolCall)]
        if role == "tool" or (results and not content):
            return [*results, HumanMessage(_content(content))] if content else results
        if old is None or self.split(old)[0] != role:
            old = AIMessage("") if role == "assistant" else HumanMessage("")
        changes: dict[str, Any] = {}
        if isinstance(old, AIMessage) and calls != (before := [*map(read_call, old.tool_calls)]):
            # Providers keep copies of a call in the content and the extras, and may send those in its place.
            stale = {call.tool_call_id for call in before if call not in calls}
            content = [it for it in content if isinstance(it, str) or it.get("call_id", it.get("id")) not in stale]
            extras = {key: it for key, it in old.additional_kwargs.items() if key not in _COPIES_OF_CALLS}
            changes = {"tool_calls": [*map(write_call, calls)], "additional_kwargs": extras}
        return [*results, old.model_copy(update={"content": _content(content), **changes})]


_DIALECT = _LangChain()


def _blocks(message: BaseMessage) -> list[Any]:
    return [*filter(None, [message.content])] if isinstance(message.content, str) else message.content


def _content(blocks: list[Any]) -> str | list[Any]:
    if len(blocks) < 2 and all(isinstance(block, str) for block in blocks):
        return "".join(blocks)
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]


def _is_system(message: BaseMessage) -> bool:
    return isinstance(message, SystemMessage)


def transcript(messages: Iterable[BaseMessage] = ()) -> Transcript:
    """A history, without the system messages at its head: those count as the system prompt."""
    return Transcript(_DIALECT, itertools.dropwhile(_is_system, messages))


def read_call(call: Any) -> ToolCall:
    """One of LangChain's calls as ours."""
    return ToolCall(call["id"] or "", call["name"], call["args"])


def write_call(call: ToolCall) -> Any:
    """One of our calls as LangChain's."""
    return {"type": "tool_call", "id": call.tool_call_id, "name": call.tool_name, "args": thaw(call.input)}


def read_result(message: ToolMessage) -> ToolResult:
    """What a message says of its call."""
    return ToolResult({"error": message.content}, True) if message.status == "error" else ToolResult(message.content)


def write_result(call: ToolCall, result: ToolResult, old: ToolMessage | None = None) -> ToolMessage:
    """The message that answers a call, with all else that `old` had."""
    old = old or ToolMessage("", tool_call_id=call.tool_call_id, name=call.tool_name)
    output = result.output["error"] if isinstance(result.output, dict) and [*result.output] == ["error"] else None
    content = _like(old, output if result.is_error and output is not None else result.output)
    status = "error" if result.is_error else "success"
    return old.model_copy(update={"content": content, "status": status, "tool_call_id": call.tool_call_id})


def _like(old: BaseMessage, output: Json) -> Any:
    """Blocks stay blocks, so that a redactor does not turn an image into text."""
    had_blocks = isinstance(old.content, list) and isinstance(output, list)
    if had_blocks and all(isinstance(it, str) or (isinstance(it, dict) and "type" in it) for it in output):
        return thaw(output)
    return as_text(output)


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
            for part in map(_DIALECT.read_part, chunk.message.content_blocks):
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
        self._head = [*itertools.takewhile(_is_system, raw.messages)]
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
            content = last.content + more if isinstance(last.content, str) else _content([*last.content, more])
            return [*earlier, last.model_copy(update={"content": content})]
        blocks = [block for message in self._system for block in _blocks(message)]
        texts = [block for block in blocks if isinstance(_DIALECT.read_part(block), TextPart)]
        written = [_DIALECT.write_part(TextPart(text), texts[-1] if texts else None)] if text else []
        content = _content([*written, *(block for block in blocks if block not in texts)])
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
                return message.model_copy(update={"content": _like(message, output[places[id(message)]])})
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
