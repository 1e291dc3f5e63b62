"""Hypothesis strategies for what a plugin meets: calls, scripts, answers, load orders and other plugins."""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, TypeVar
from urllib.parse import unquote

try:
    from hypothesis import strategies as st
    from hypothesis.errors import InvalidArgument
    from hypothesis_jsonschema import from_schema
except ModuleNotFoundError as error:
    raise ImportError(
        f'The strategies need {error.name}, from the "testing" extra: pip install "cline-hooks[testing]"',
        name=error.name,
    ) from error

import attrs

from .._util.spelling import camel, suggest
from ..data.frozen import Json, thaw
from ..data.messages import ImagePart, Message, ReasoningPart, TextPart, ToolCall, ToolResultPart
from ..data.wire import to_wire
from ..hooks.chains import SteeringChain
from ..hooks.kinds import CHAINS
from ..hooks.shorthands import Continue, Skip, Stop
from ..registry.manifest import CAPABILITIES, Manifest
from ..tools.tool import Tool, ToolPolicy, ToolResult, failure
from . import bystanders as acts
from .orders import Constraints

__all__ = ["answers", "bystanders", "load_orders", "manifests", "messages", "scripts", "tool_calls", "transcripts"]

T = TypeVar("T")
Kind = Literal["rewrite", "annotate", "skip", "raise"]

_MAX_RECURSION = 2
# Not every input has room for a phrase. Hypothesis leans towards the first choice, so about half get none.
_PHRASE_TRIES = st.sampled_from([0, 4, 4])

_TEXT = st.text(min_size=1, max_size=12)
_NAMES = st.text("abcdefghijklmnopqrstuvwxyz", min_size=1, max_size=6)
_WORDS = _TEXT.filter(str.strip)
_CALL_IDS = st.integers(1, 999).map("call_{}".format)
_SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _TEXT
_JSON = st.recursive(
    _SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_NAMES, inner, max_size=3), max_leaves=4
)
_OBJECTS = st.dictionaries(_NAMES, _JSON, max_size=3)
_RESULTS = st.builds(ToolResult, _JSON) | st.builds(failure, _TEXT)
_TOKENS = st.sampled_from([1, 100, 10_000, 1_000_000]) | st.integers(1, 200_000)
_USAGES = st.fixed_dictionaries({"inputTokens": _TOKENS, "outputTokens": _TOKENS})
_CALLS = st.builds(ToolCall, _CALL_IDS, _NAMES, _OBJECTS)
_IMAGES = st.builds(ImagePart, st.just("aW1hZ2U="), st.sampled_from(["image/png", "image/jpeg"]))
_PROMPTS = st.builds(Message, st.just("user"), st.lists(st.builds(TextPart, _TEXT) | _IMAGES, min_size=1, max_size=2))
_PROSE = st.builds(TextPart, _TEXT) | st.builds(ReasoningPart, _TEXT, st.none() | _NAMES)


@st.composite
def manifests(draw: st.DrawFn) -> Manifest:
    """Valid manifests. The plugins in `before` and `after` have names that begin with `other-`, and form no cycle."""
    names = st.lists(_NAMES, max_size=2, unique=True)
    others = draw(st.lists(_NAMES.map("other-{}".format), max_size=3, unique=True))
    split = draw(st.integers(0, len(others)))
    guard = draw(st.booleans())
    return Manifest(
        capabilities=draw(st.lists(st.sampled_from(CAPABILITIES), min_size=1, unique=True)),
        provider_ids=draw(names),
        model_ids=draw(names),
        before=others[:split],
        after=others[split:],
        guard=guard,
        on_error="ignore" if not guard and draw(st.booleans()) else "fail",
        hook_timeout=draw(st.just(30) | st.floats(1, 600)),
    )


def messages() -> st.SearchStrategy[Message]:
    """Single messages of any role, each with parts that suit it. For a whole conversation, see `transcripts`."""
    return _PROMPTS | _replies() | st.builds(_report, _CALLS, _RESULTS)


@st.composite
def transcripts(draw: st.DrawFn) -> tuple[Message, ...]:
    """Well-formed conversations: a prompt comes first, and each call has one result, right after its message."""
    transcript = [draw(_PROMPTS)]
    ids = _call_ids()
    for reply in draw(st.lists(_replies(), max_size=3)):
        parts = [attrs.evolve(p, tool_call_id=next(ids)) if isinstance(p, ToolCall) else p for p in reply.content]
        transcript.append(reply := Message("assistant", parts))
        transcript += [_report(call, draw(_RESULTS)) for call in reply.tool_calls] or [draw(_PROMPTS)]
    return tuple(transcript)


def tool_calls(*tools: Tool, phrases: Iterable[str] = ()) -> st.SearchStrategy[ToolCall]:
    """Calls to any of `tools`, with input that fits its schema.

    Random text never trips a guard, so name what should in `phrases`, such as `["git push"]`. About every other
    call then has one in a string of its input, alone or inside other text, if the schema leaves room for it.
    """
    if not tools:
        raise InvalidArgument("Pass at least one Tool to draw calls for.")
    for tool in tools:
        if not isinstance(tool, Tool):
            raise InvalidArgument(f"Expected a Tool, not {tool!r}. Pass each tool as an argument of its own.")
        tool.check_input({})  # Raises for a broken schema, more clearly than the generator would.
    wanted = _phrases(phrases)
    return st.one_of([st.builds(ToolCall, _CALL_IDS, st.just(tool.name), _inputs(tool, wanted)) for tool in tools])


def scripts(*tools: Tool, phrases: Iterable[str] = (), max_turns: int = 3) -> st.SearchStrategy[list[dict[str, Any]]]:
    """Scripts for `ScriptedModel`: turns that call `tools`, then one of text, and at most `max_turns` in all.

    Each call has an `"output"` to stand in for its tool. `phrases` turn up in those as they do in the inputs.
    Each turn has a `usage`.
    """
    if max_turns < 2:
        raise InvalidArgument(f"max_turns={max_turns} is too few: a script needs a turn to call and one to finish.")
    wanted = _phrases(phrases)
    text = _TEXT | _mentions(wanted)
    outputs = text | st.lists(text, min_size=1, max_size=2) | st.dictionaries(_NAMES, text, min_size=1, max_size=2)
    turn = st.lists(st.tuples(tool_calls(*tools, phrases=wanted), outputs), min_size=1, max_size=3)
    return _scripts(st.lists(turn, min_size=1, max_size=max_turns - 1))


def answers(hook: str, tool: Tool | None = None) -> st.SearchStrategy[Any]:
    """Valid answers from `hook` in every form: `None`, the shorthands, its own class, and mappings in either case.

    A rewritten input fits `tool`, if that is given. An observer's only answer is `None`.
    """
    if hook not in CHAINS:
        raise InvalidArgument(f'There is no hook "{hook}". {suggest(hook, CHAINS)}')
    if not issubclass(chain := CHAINS[hook], SteeringChain):
        return st.none()
    flag, reason = st.none() | st.booleans(), st.none() | _TEXT
    values: dict[str, st.SearchStrategy[Any]] = {
        "stop": st.booleans(),
        "skip": st.booleans(),
        "reason": _TEXT,
        "append_context": _TEXT,
        "messages": transcripts(),
        "tools": st.just(()) if tool is None else st.sampled_from([(), (tool,)]),
        "options": _OBJECTS,
        "input": _OBJECTS if tool is None else _inputs(tool, ()),
        "policy": st.builds(ToolPolicy, flag, flag),
        "result": _RESULTS,
        "prompt": _WORDS,
        "system_prompt": _TEXT,
        "message": _TEXT | _replies(),
        "feedback": _WORDS,
    }
    allowed = {name: value for name, value in values.items() if name in attrs.fields_dict(chain.answer_class)}
    fields = st.fixed_dictionaries({}, optional=allowed)
    return st.one_of(
        st.none(),
        st.builds(Stop, reason),
        st.builds(Skip, reason) if "skip" in allowed else st.nothing(),
        st.builds(Continue, _WORDS) if "feedback" in allowed else st.nothing(),
        fields.map(lambda given: chain.answer_class(**given)),
        fields,
        fields.map(lambda given: {camel(name): to_wire(value) for name, value in given.items()}),
    )


def load_orders(plugins: Iterable[T]) -> st.SearchStrategy[list[T]]:
    """The orders of `plugins` that their `before` and `after` allow. They shrink towards the order given.

    A plugin may be a class, an instance, a module, a factory that takes no arguments, or a path.
    """
    given = list(plugins)
    return _load_orders(given, Constraints.of(given))


def bystanders(
    kinds: Iterable[Kind] = ("rewrite", "annotate", "skip", "raise"), *, phrases: Iterable[str] = ()
) -> st.SearchStrategy[acts.Bystander]:
    """Plugin classes that each do one of `kinds`, from a plain or an async hook, and say what in their repr.

    Draw several with `st.lists(bystanders(), unique_by=lambda plugin: plugin.name)`. A rewritten input still fits
    its tool, and often gains one of `phrases`. Results and context never gain one, so a secret that is found there
    has leaked.
    """
    wanted = _phrases(phrases)
    by_kind = {
        "rewrite": st.one_of(
            st.builds(acts.rewrite_input, _mentions(wanted) | _TEXT, st.integers(0, 2)),
            st.builds(acts.rewrite_result, _TEXT),
        ),
        "annotate": st.builds(acts.annotate, st.sampled_from(["before_tool", "after_tool", "before_run"]), _TEXT),
        "skip": st.builds(acts.skip, st.sampled_from(["", *wanted])),
        "raise": st.builds(acts.fail, st.sampled_from(list(CHAINS)), st.sampled_from(["fail", "ignore"])),
    }
    chosen = [kinds] if isinstance(kinds, str) else list(kinds)
    if not chosen or not by_kind.keys() >= set(chosen):
        raise InvalidArgument(f"kinds={kinds!r} must be one or more of: {', '.join(by_kind)}.")
    return st.one_of([_bystanders(kind, by_kind[kind]) for kind in chosen])


def _replies() -> st.SearchStrategy[Message]:
    return st.builds(Message, st.just("assistant"), st.lists(_PROSE | _CALLS, min_size=1, max_size=3))


def _report(call: ToolCall, result: ToolResult) -> Message:
    return Message("tool", [ToolResultPart(call.tool_call_id, call.tool_name, result.output, result.is_error)])


def _call_ids() -> Iterator[str]:
    return map("call_{}".format, itertools.count(1))


def _phrases(phrases: Iterable[str]) -> tuple[str, ...]:
    # A lone string would otherwise be read as its letters, and the test would pass without meeting it.
    return (phrases,) if isinstance(phrases, str) else tuple(phrases)


def _mentions(phrases: Sequence[str]) -> st.SearchStrategy[str]:
    """One of `phrases`, alone or inside other text."""
    if not phrases:
        return st.nothing()
    phrase, margin = st.sampled_from(phrases), st.sampled_from(["", " ", "\n", "; "]) | _TEXT
    return phrase | st.tuples(margin, phrase, margin).map("".join)


@st.composite
def _inputs(draw: st.DrawFn, tool: Tool, phrases: Sequence[str]) -> Json:
    # The tool has the last word, since the generator overlooks keywords that are newer than draft 7.
    fitting = _instances(json.dumps(tool.input_schema)).filter(lambda input: tool.check_input(input) is None)
    for _ in range(draw(_PHRASE_TRIES) if phrases else 0):
        if inputs := acts.inputs_with(draw(_mentions(phrases)), tool, draw(fitting)):
            return draw(st.sampled_from(inputs))
    return draw(fitting)


@functools.lru_cache(maxsize=256)
def _instances(schema_json: str) -> st.SearchStrategy[Json]:
    """The objects that a schema describes. Cached by its text, because this is slow to build."""
    schema = json.loads(schema_json)
    return from_schema({"type": "object", **_as_draft_7(schema, root=schema)})


def _as_draft_7(schema: Json, root: Json, followed: tuple[str, ...] = ()) -> Json:
    """Respell tuples and unroll recursion: `create_tool` makes both, and hypothesis-jsonschema reads neither."""
    if isinstance(schema, list):
        return [_as_draft_7(item, root, followed) for item in schema]
    if not isinstance(schema, dict):
        return schema
    unused = ("$defs", "definitions") if schema is root else ()
    older = {key: _as_draft_7(value, root, followed) for key, value in schema.items() if key not in unused}
    if isinstance(older.get("prefixItems"), list):
        older["additionalItems"] = older.get("items", True)
        older["items"] = older.pop("prefixItems")
    if isinstance(ref := older.get("$ref"), str) and ref.partition("/")[0] == "#":
        if followed.count(older.pop("$ref")) == _MAX_RECURSION:
            return False
        return {"allOf": [older, _as_draft_7(_look_up(ref, root), root, (*followed, ref))]}
    return older


def _look_up(pointer: str, value: Json) -> Json:
    for step in unquote(pointer).split("/")[1:]:
        value = value[int(step) if isinstance(value, list) else step.replace("~1", "/").replace("~0", "~")]
    return value


@st.composite
def _scripts(draw: st.DrawFn, turns: st.SearchStrategy[list[list[tuple[ToolCall, Json]]]]) -> list[dict[str, Any]]:
    ids = _call_ids()

    def scripted(call: ToolCall, output: Json) -> dict[str, Any]:
        return {"id": next(ids), "name": call.tool_name, "input": thaw(call.input), "output": output}

    script: list[dict[str, Any]] = [{"toolCalls": list(itertools.starmap(scripted, turn))} for turn in draw(turns)]
    return [turn | {"usage": draw(_USAGES)} for turn in (*script, {"text": "Done."})]


@st.composite
def _load_orders(draw: st.DrawFn, plugins: list[T], constraints: Constraints) -> list[T]:
    return [plugins[index] for index in constraints.precedence.arrange(draw(st.permutations(range(len(plugins)))))]


# With `builds` or `map`, a falsifying example would show the call that made the class, and not its repr.
@st.composite
def _bystanders(draw: st.DrawFn, kind: str, act: st.SearchStrategy[acts.Act]) -> acts.Bystander:
    return acts.bystander(f"{kind}-{draw(st.integers(1, 999))}", draw(act), is_async=draw(st.booleans()))
