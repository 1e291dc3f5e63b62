"""Pydantic AI's messages, requests and tool values as ours, and back again."""

from __future__ import annotations

import base64
import inspect
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext, ToolDefinition, ToolsetTool
from pydantic_ai import messages as theirs
from pydantic_ai.models import ModelRequestContext
from pydantic_core import to_jsonable_python

from ..data.events import EventType
from ..data.frozen import Json, as_text, same_json, thaw
from ..data.messages import ImagePart, Part, ReasoningPart, Role, TextPart, ToolCall, ToolResultPart
from ..providers.model import ModelRequest
from ..tools.tool import Tool, ToolResult, failure
from .transcripts import Dialect, Transcript
from .wording import text_of

_ANSWERS = (theirs.ToolReturnPart, theirs.RetryPromptPart, theirs.RetryFeedbackPart)


def transcript(messages: Iterable[theirs.ModelMessage]) -> Transcript:
    """These messages, with one of ours for each prompt and each result. The framework joins them again to send them."""
    return Transcript(_Dialect(), (piece for message in messages for piece in _pieces(message)))


def _pieces(message: theirs.ModelMessage) -> Iterator[theirs.ModelMessage]:
    spoken = [n for n, part in enumerate(message.parts) if isinstance(part, (theirs.UserPromptPart, *_ANSWERS))]
    if isinstance(message, theirs.ModelResponse) or len(spoken) < 2:
        yield message
        return
    for start, end in itertools.pairwise([0, *spoken[1:], len(message.parts)]):
        yield replace(message, parts=message.parts[start:end])


class _Dialect(Dialect):
    """A block is a part of a message, except that each item of a user's prompt is a block of its own."""

    def split(self, raw: theirs.ModelMessage) -> tuple[Role, Sequence[Any]]:
        blocks: list[Any] = []
        for part in raw.parts:
            content = part.content if isinstance(part, theirs.UserPromptPart) else [part]
            blocks += [content] if isinstance(content, str) else content
        return "assistant" if raw.kind == "response" else "user", blocks

    def read_part(self, block: Any) -> Part | None:
        match block:
            case str():
                return TextPart(block)
            case theirs.TextPart() | theirs.TextContent():
                return TextPart(block.content)
            case theirs.ThinkingPart():
                return ReasoningPart(block.content, block.signature)
            case theirs.ImageUrl():
                return ImagePart(block.url)
            case theirs.BinaryContent(is_image=True):
                return ImagePart(block.base64, block.media_type)
            case theirs.ToolCallPart():
                return ToolCall(block.tool_call_id, block.tool_name, _dump(block.args_as_dict()))
            case theirs.ToolReturnPart(outcome="success"):
                return ToolResultPart(block.tool_call_id, block.tool_name, read_value(block.content))
            case theirs.ToolReturnPart() | theirs.RetryPromptPart() if block.tool_name:
                output = failure(as_text(read_value(block.content))).output
                return ToolResultPart(block.tool_call_id, block.tool_name, output, is_error=True)
            case theirs.RetryFeedbackPart() | theirs.RetryPromptPart():
                return TextPart(as_text(read_value(block.content)))
        return None

    def write_part(self, part: Part, old: Any | None) -> Any:
        match part:
            case TextPart():
                return part.text if old is None or isinstance(old, str) else _with_text(old, part.text)
            case ReasoningPart():
                return replace(old or theirs.ThinkingPart(""), content=part.text, signature=part.signature)
            case ImagePart() if part.image.startswith(("http://", "https://")):
                return theirs.ImageUrl(part.image, media_type=part.media_type)
            case ImagePart() if part.image.startswith("data:"):
                return theirs.BinaryContent.from_data_uri(part.image)
            case ImagePart():
                return theirs.BinaryContent(base64.b64decode(part.image), media_type=part.media_type or "image/png")
            case ToolCall():
                is_same_tool = old is not None and old.tool_name == part.tool_name
                call: Any = old if is_same_tool else theirs.ToolCallPart(part.tool_name)
                return replace(call, args=thaw(part.input), tool_call_id=part.tool_call_id)
        # A plain part, since a typed one, such as a tool search's, may not fit its new content.
        result = ToolResult(part.output, part.is_error)
        content = text_of(result) if part.is_error else write_value(part.output, old and old.content)
        metadata = getattr(old, "metadata", None)
        new = theirs.ToolReturnPart(part.tool_name, content, part.tool_call_id, metadata=metadata)
        return replace(new, outcome="failed") if part.is_error else new

    def join(self, role: Role, blocks: list[Any], old: Any | None) -> Sequence[Any]:
        parts: list[Any] = []
        if role == "assistant":
            for block in blocks:
                block = theirs.FilePart(block) if isinstance(block, theirs.BinaryContent) else block
                parts.append(theirs.TextPart(block) if isinstance(block, str) else block)
            return [replace(old if isinstance(old, theirs.ModelResponse) else theirs.ModelResponse([]), parts=parts)]
        for is_part, group in itertools.groupby(blocks, lambda block: hasattr(block, "part_kind")):
            items = list(group)
            is_text = len(items) == 1 and isinstance(items[0], str)
            parts += items if is_part else [theirs.UserPromptPart(items[0] if is_text else items)]
        return [replace(old if isinstance(old, theirs.ModelRequest) else theirs.ModelRequest([]), parts=parts)]


def _with_text(old: Any, text: str) -> Any:
    # Structured content also holds the value that its text was made from.
    return text if isinstance(old, theirs.StructuredContent) else replace(old, content=text)


class Request:
    """A request that is about to be sent. Its `system_prompt` is the agent's system prompts, then its instructions."""

    def __init__(self, context: ModelRequestContext) -> None:
        self._context = context
        first, *rest = context.messages
        # Kept apart, so that they outlive a plugin that drops the first message.
        self._standing = [part for part in first.parts if isinstance(part, theirs.SystemPromptPart)]
        if isinstance(first, theirs.ModelRequest):
            parts = [part for part in first.parts if not isinstance(part, theirs.SystemPromptPart)]
            rest[:0] = [replace(first, parts=parts)] if parts else []
        self._transcript = transcript(rest)
        self._instructions = context.model_request_parameters.instruction_parts or []
        self.tools = {tool.name: tool for tool in context.model_request_parameters.function_tools}
        texts = [part.content for part in self._standing] + [part.content for part in self._instructions]
        self.system_prompt = "\n\n".join(texts)
        self.messages = self._transcript.messages
        self.options = _dump(context.model_settings or {})

    def write(self, new: ModelRequest) -> ModelRequestContext:
        """The same request, with what the plugins have changed."""
        context, old = self._context, self.system_prompt
        # Mere additions leave the agent's own parts, and so a provider's cache of them, as they are.
        is_kept = f"{new.system_prompt}\n\n".startswith(f"{old}\n\n") or not old
        added = new.system_prompt.removeprefix(old).removeprefix("\n\n") if is_kept else new.system_prompt
        instructions = [*(self._instructions if is_kept else ()), *([theirs.InstructionPart(added)] if added else ())]
        messages = context.messages
        if not is_kept or new.messages != self.messages:
            standing = [theirs.ModelRequest(self._standing)] if is_kept and self._standing else []
            messages = [*standing, *self._transcript.write(new.messages)]
        tools = [_define(tool, self.tools.get(tool.name)) for tool in new.tools]
        parameters = replace(context.model_request_parameters, instruction_parts=instructions, function_tools=tools)
        settings: Any = thaw(new.options) | _originals(new.options, self.options, context.model_settings)
        return replace(context, messages=messages, model_request_parameters=parameters, model_settings=settings)


def _define(tool: Tool, old: ToolDefinition | None) -> ToolDefinition:
    """What the model is told of `tool`."""
    old = old or ToolDefinition(name=tool.name)
    return replace(old, description=tool.description or None, parameters_json_schema=thaw(tool.input_schema))


class Arguments:
    """A call's validated arguments, which may be any Python objects. `input` is them as JSON, in the schema's shape."""

    def __init__(self, args: dict[str, Any], tool: ToolsetTool[Any], ctx: RunContext[Any]) -> None:
        self._args, self._tool, self._ctx = args, tool, ctx
        self._fields, dumped = tool.tool_def.parameters_json_schema.get("properties", {}), _dump(args)
        self.input, self._has_own_names = self._given(dumped), True
        match list(dumped.items()):
            case [(name, dict() as fields)] if self._is_spread(name, self._given(fields)):
                self.input, self._has_own_names = self._given(fields), False

    async def write(self, input: Json) -> dict[str, Any]:
        """The arguments for `input`. If a plugin has changed it, they pass the tool's validators again."""
        if same_json(input, self.input):
            return self._args
        args = self._validate(input)
        if self._has_own_names:
            args |= _originals(input, self.input, self._args)
        if (check := self._tool.args_validator_func) and inspect.isawaitable(checked := check(self._ctx, **args)):
            await checked
        return args

    def _given(self, values: dict[str, Any]) -> dict[str, Any]:
        """Without the defaults of None, which need not fit their own type, as in `limit: int = None`."""
        return {key: it for key, it in values.items() if it is not None or not _defaults_to_none(self._fields.get(key))}

    def _validate(self, input: Json) -> dict[str, Any]:
        return dict(self._tool.args_validator.validate_json(json.dumps(input), context=self._ctx.validation_context))

    def _is_spread(self, name: str, fields: Json) -> bool:
        """Whether the lone argument is a model, whose fields the framework offers as the tool's own."""
        if name not in self._fields and not isinstance(self._args[name], dict):
            return True
        try:  # A TypedDict, or a model with a field of the argument's own name, does not show that so plainly.
            return same_json(_dump(self._validate(fields)), _dump(self._args))
        except ValueError:
            return False


def _defaults_to_none(field: Json) -> bool:
    return isinstance(field, dict) and field.get("default", ...) is None


def _originals(new: Json, shown: Json, objects: Any) -> dict[str, Any]:
    """The objects behind the values that no plugin has changed. Not all survive JSON: a `SecretStr` does not."""
    return {key: objects[key] for key in new if key in shown and same_json(new[key], shown[key])}


def read_delta(event: theirs.AgentStreamEvent) -> tuple[EventType, str] | None:
    """Our type for a streamed event, and its text, if it has any."""
    match event:
        case theirs.PartStartEvent(part=theirs.TextPart(content=text)) if text:
            return "assistant-text-delta", text
        case theirs.PartDeltaEvent(delta=theirs.TextPartDelta(content_delta=text)) if text:
            return "assistant-text-delta", text
        case theirs.PartStartEvent(part=theirs.ThinkingPart(content=text)) if text:
            return "assistant-reasoning-delta", text
        case theirs.PartDeltaEvent(delta=theirs.ThinkingPartDelta(content_delta=str(text))) if text:
            return "assistant-reasoning-delta", text
    return None


def read_value(value: Any) -> Json:
    """What a tool returned, as JSON. A file is shown by a label, which `write_value` turns back into the file."""
    return _dump(_labelled(value, {}), "base64")


def write_value(output: Json, old: Any) -> Any:
    """What to return in place of `old`, which a plugin has changed to `output`."""
    files: dict[str, Any] = {}
    _labelled(old, files)
    value = _map(output, lambda leaf: files.get(leaf, leaf) if isinstance(leaf, str) else leaf)
    if not isinstance(old, theirs.ToolReturn):
        return value
    if old.content and isinstance(value, dict) and value.keys() == {"return_value", "content"}:
        return replace(old, **value)
    return replace(old, return_value=value, content=None)


def _labelled(value: Any, files: dict[str, Any]) -> Any:
    def label(leaf: Any) -> Any:
        if theirs.is_multi_modal_content(leaf) or isinstance(leaf, theirs.CachePoint):
            files[name := f"[{leaf.kind} {len(files) + 1}]"] = leaf
            return name
        if isinstance(leaf, bytes):  # A redactor would find nothing in base64.
            return leaf.decode(errors="replace")
        return leaf.content if isinstance(leaf, theirs.TextContent) else leaf

    if isinstance(value, theirs.ToolReturn):
        value = {"return_value": value.return_value, "content": value.content} if value.content else value.return_value
    return _map(value, label)


def _map(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _map(item, change) for key, item in value.items()}
    return [_map(item, change) for item in value] if isinstance(value, list | tuple) else change(value)


def _dump(value: Any, bytes_mode: Any = "utf8") -> Json:
    # JSON has no infinity and no NaN, so the second pass makes strings of them.
    plain = to_jsonable_python(value, bytes_mode=bytes_mode, fallback=str)
    return json.loads(json.dumps(plain), parse_constant=str)
