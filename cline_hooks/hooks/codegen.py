"""Compiles a hook's implementations into one straight-line coroutine function.

pluggy can neither await a hook nor pass one hook's rewrite to the next, so it only supplies the order.
"""

from __future__ import annotations

import functools
import linecache
import zlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from ..data.frozen import Json
from ..data.messages import ToolCall
from .chains import Raised, Wiring
from .impls import Impl, Shape
from .kinds import CHAINS
from .specs import PARAMETERS

Dispatch = Callable[..., Awaitable[Any]]


def compile_hook(hook: str, impls: Sequence[Impl], wiring: Wiring, *, resumes: bool = False) -> Dispatch:
    """Return the function that calls `impls` in order.

    One that `resumes` takes a chain under way as its last argument, and leaves finishing it to the caller.
    """
    bind = _binder(hook, tuple(impl.shape for impl in impls), resumes)
    return bind(wiring, tuple(impls), *(impl.function for impl in impls))


@functools.lru_cache(maxsize=1024)
def _binder(hook: str, shapes: tuple[Shape, ...], resumes: bool) -> Callable[..., Dispatch]:
    # Only the spec's own parameter names get into the source: no text from a plugin does.
    calls = "".join(f", call{index}" for index in range(len(shapes)))
    lines = [
        f"def bind(wiring, impls{calls}):",
        f"    async def {hook}({', '.join(PARAMETERS[hook])}{', chain' if resumes else ''}):",
        *_indent(2, _body(hook, shapes, resumes)),
        f"    return {hook}",
    ]
    source = "".join(f"{line}\n" for line in lines)
    filename = f"<cline_hooks {hook} {zlib.crc32(source.encode()):08x}>"
    # With no modification time, `linecache.checkcache` keeps the entry, so tracebacks and debuggers show the code.
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    namespace = {"__name__": __name__, "Chain": CHAINS[hook], "Raised": Raised, "align": _align}
    exec(compile(source, filename, "exec"), namespace)
    return namespace["bind"]  # type: ignore[return-value]


def _body(hook: str, shapes: tuple[Shape, ...], resumes: bool) -> Iterator[str]:
    if not shapes:
        yield "return None"
        return
    kind = CHAINS[hook]
    start = f"Chain({', '.join(['wiring', *kind.needs])})"
    end = "return" if resumes else "return await chain.finish()"
    # A chain keeps the deadlines and the open wrappers. Without either, it can wait for the first answer.
    lazy = not resumes and not any(shape.is_async or shape.is_wrapper for shape in shapes)

    if "input" in PARAMETERS[hook]:
        yield "if input is not tool_call.input:"
        yield "    tool_call, input = align(tool_call, input)"
    if not resumes:
        yield f"chain = {None if lazy else start}"
    yield "try:"
    for index, shape in enumerate(shapes):
        yield "    try:"
        yield f"        answer = {_call(index, shape)}"
        yield "    except BaseException as error:"
        yield "        answer = Raised(error)"
        yield "    if answer is not None:"
        if lazy:
            yield f"        chain = chain or {start}"
        yield f"        if (ends := chain.take(impls[{index}], answer)) and (ends is True or await ends):"
        yield f"            {end}"
        yield from (f"        {name} = chain.{name}" for name in kind.rewrites)
    yield "    if chain is not None:"
    yield f"        {end}"
    yield "except BaseException as error:"
    yield "    if chain is None or (wrapper := chain.abandon(error)) is None:"
    yield "        raise"
    yield "    return await chain.cut_by(wrapper)"


def _call(index: int, shape: Shape) -> str:
    call = f"call{index}({', '.join([*shape.positional, *(f'{name}={name}' for name in shape.keywords)])})"
    if shape.is_wrapper:
        return f"chain.enter(impls[{index}], {call})"
    if shape.is_async:
        return f"await chain.wait({call}, impls[{index}].timeout)"
    return call


def _indent(levels: int, lines: Iterator[str]) -> Iterator[str]:
    return ("    " * levels + line for line in lines)


def _align(tool_call: ToolCall, input: Json) -> tuple[ToolCall, Json]:
    """A caller may pass a plain dict, or one that differs from the call's. Hooks get one frozen input."""
    if input != tool_call.input:
        tool_call = ToolCall(tool_call.tool_call_id, tool_call.tool_name, input)
    return tool_call, tool_call.input
