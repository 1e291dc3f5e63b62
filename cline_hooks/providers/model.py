"""What a model is asked, and the chunks that it answers with."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, Protocol, TypeAlias

import attrs

from .._util.callables import call
from ..data.errors import FAILURES, ClineHooksError, ConfigError, ModelError, describe
from ..data.frozen import EMPTY, Json, as_tuple, freeze
from ..data.messages import FinishReason, Message, ToolCall, ToolResultPart
from ..data.runs import Usage
from ..tools.tool import Tool


@attrs.frozen
class ModelRequest:
    """One request to a model. `options` go to the provider under its own names, such as `temperature`."""

    system_prompt: str = ""
    messages: tuple[Message, ...] = attrs.field(default=(), converter=as_tuple)
    tools: tuple[Tool, ...] = attrs.field(default=(), converter=as_tuple)
    options: Json = attrs.field(default=EMPTY, converter=freeze)


@attrs.frozen
class TextDelta:
    """The next piece of a reply's text."""

    text: str


@attrs.frozen
class ReasoningDelta:
    """The next piece of a model's reasoning. A `signature` seals the reasoning so far as one part."""

    text: str
    signature: str | None = None


@attrs.frozen
class Finish:
    """The end of a reply. A stream without one counts as cut off, and none of its tool calls run.

    A run fails if its last reply is empty or cut short, unless that reply is `scripted`, and so was meant to be.
    """

    reason: FinishReason
    scripted: bool | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)


Chunk: TypeAlias = TextDelta | ReasoningDelta | ToolCall | ToolResultPart | Usage | Finish


class Model(Protocol):
    """Anything that streams replies. It may also have `provider_id`, `model_id` and `async aclose()`."""

    def stream(self, request: ModelRequest) -> AsyncIterator[Chunk]:
        """Yield the reply to `request`: deltas, whole tool calls, usage, and a `Finish`.

        A `ToolResultPart` answers a call of the same reply. That call passes every hook, but its tool does not run.
        """


def open_stream(model: Model, request: ModelRequest) -> contextlib.AbstractAsyncContextManager[AsyncIterator[Any]]:
    """A model's chunks, closed at the end of the block however far they were read."""
    stream: Any = model.stream(request)
    if not hasattr(stream, "__aiter__"):
        stream = _adapt(stream)
    return contextlib.aclosing(stream) if hasattr(stream, "aclose") else contextlib.nullcontext(stream)


async def _adapt(stream: Any) -> AsyncIterator[Any]:
    """The chunks of a `stream` method that is a plain generator, or that returns its chunks."""
    chunks = await stream if inspect.isawaitable(stream) else stream
    if not isinstance(chunks, Iterable):
        raise ModelError(f"The model's stream(request) returned a {type(chunks).__name__}. It must yield its chunks.")
    for chunk in chunks:
        yield chunk


async def make_model(provider_id: str, create: Callable[[str], Any], model_id: str) -> Model:
    """Call a provider's `create(model_id)`, and check what it gives."""
    try:
        model: Model = await call(create, model_id)
    except ClineHooksError:
        raise
    except FAILURES as error:
        raise ConfigError(f'The provider "{provider_id}" could not create "{model_id}": {describe(error)}') from error
    if not callable(getattr(model, "stream", None)):
        raise ConfigError(f'The provider "{provider_id}" must return an object with a stream(request) method.')
    return model
