"""A conversation, made ready for any of the APIs."""

from __future__ import annotations

import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .._util.images import split_images
from ..data.frozen import Json, as_text
from ..data.messages import ImagePart, Message, Part, ReasoningPart, TextPart, ToolCall, ToolResultPart
from .model import ReasoningDelta

# How each format's first bytes look in base64.
_IMAGE_MARKS = {"/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}


class Turn(NamedTuple):
    """All that the `user` or the `assistant` says before the other answers."""

    role: str
    parts: list[Part]


def read_turns(messages: Iterable[Message]) -> Iterator[Turn]:
    """The conversation as alternating turns, without the blanks that servers refuse."""
    spoken = [message for message in messages if not all(map(_is_silent, message.content))]
    for role, group in itertools.groupby(spoken, lambda message: "user" if message.role == "tool" else message.role):
        parts = [part for message in group for part in message.content]
        yield Turn(role, [part for part in parts if isinstance(part, ReasoningPart) or not _is_silent(part)])


def seal(model_id: str, kept: dict[str, Any]) -> ReasoningDelta:
    """Put what a server wants back into a signature, which histories, the wire format and plugins already keep."""
    return ReasoningDelta("", json.dumps({"model": model_id, **kept}))


def unseal(model_id: str, part: Part) -> dict[str, Any]:
    """What `seal` has put into this part. Another model's server might refuse it, and so gets nothing."""
    if isinstance(part, ReasoningPart) and part.signature and is_seal(part.signature):
        with contextlib.suppress(ValueError):
            kept: dict[str, Any] = json.loads(part.signature)
            return kept if kept.pop("model", None) == model_id else {}
    return {}


def is_seal(signature: str) -> bool:
    """Whether `seal` made this signature. Anthropic's own are base64."""
    return signature.startswith("{")


def input_object(call: ToolCall) -> Json:
    """A call's input as an object, since servers refuse a history that holds any other kind."""
    return call.input if isinstance(call.input, dict) else {"invalid_input": call.input}


def split_result(result: ToolResultPart) -> tuple[Json, list[ImagePart]]:
    """A result's output with labels in place of its images, and those images."""
    output, images = split_images(result.output)
    return output, [ImagePart(*image) for image in images]


def split_user_turn(parts: list[Part]) -> tuple[list[tuple[str, str]], list[TextPart | ImagePart]]:
    """For an API whose results are plain text: each call's id with that text, and what a user message must then add."""
    results: list[tuple[str, str]] = []
    rest: list[TextPart | ImagePart] = []
    for part in parts:
        if isinstance(part, ToolResultPart):
            output, images = split_result(part)
            # There is no flag for a failure, so the output itself has to say it.
            if part.is_error and not (isinstance(output, dict) and "error" in output):
                output = {"error": output}
            results.append((part.tool_call_id, as_text(output)))
            if images:
                rest += [TextPart(f"The images in the result of the tool call {part.tool_call_id}:"), *images]
    return results, rest + [part for part in parts if isinstance(part, TextPart | ImagePart)]


def image_url(part: ImagePart) -> str:
    """An image's own URL, or a `data:` URL for its bytes."""
    if part.image.startswith(("http://", "https://", "data:")):
        return part.image
    guess = next((kind for mark, kind in _IMAGE_MARKS.items() if part.image.startswith(mark)), "image/png")
    return f"data:{part.media_type or guess};base64,{part.image}"


def _is_silent(part: Part) -> bool:
    return isinstance(part, ReasoningPart) or (isinstance(part, TextPart) and not part.text.strip())
