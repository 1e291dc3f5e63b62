from __future__ import annotations

import dataclasses
import enum
import functools
import gc
import inspect
import linecache
import subprocess
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NewType, NotRequired, Required, TypedDict

import attrs
import pytest

from cline_hooks import ConfigError, ToolContext, create_tool

UserId = NewType("UserId", int)


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Level(enum.IntEnum):
    LOW = 1


class Corner(enum.Enum):
    ORIGIN = (0, 0)


@attrs.frozen
class Point:
    """A place on the canvas.

    Attributes:
        x: Pixels from the left.
    """

    x: int = attrs.field(validator=attrs.validators.ge(0))
    _y: int = 0
    tags: tuple[str, ...] = attrs.Factory(tuple)
    cache: bytes = attrs.field(init=False, default=b"")


@dataclasses.dataclass
class Stroke:
    points: list[Point]
    colour: Colour = Colour.RED
    notes: list[str] = dataclasses.field(default_factory=list)


class Options(TypedDict):
    path: Path
    depth: NotRequired[Annotated[int, "How deep."]]
    hidden: Annotated[NotRequired[bool], "Whether to hide."]


class Patch(TypedDict, total=False):
    id: Required[int]
    title: str


@dataclasses.dataclass
class Tree:
    name: str
    children: list[Tree | Point] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Upload:
    data: bytes


def tool_taking(hint):
    def echo(value):
        return value

    echo.__annotations__ = {"value": hint}
    return create_tool(echo)


def call(tool, **input):
    assert tool.check_input(input) is None
    return tool.execute(input, ToolContext())


def test_a_function_gives_name_description_and_schema():
    @create_tool
    def greet(person: str, times: int = 1, *, loud: Annotated[bool, "Shout."] = False, title: str | None = None):
        """Greet a person.

        Be kind.

        Args:
            person: Who to
                greet.
            loud: The annotation wins over this.
        """
        return person * times

    assert (greet.name, greet.description) == ("greet", "Greet a person.\n\nBe kind.")
    assert (greet.timeout, greet.completes_run, greet.needs_approval) == (30, False, False)
    assert greet.input_schema == {
        "type": "object",
        "properties": {
            "person": {"type": "string", "description": "Who to greet."},
            "times": {"type": "integer", "default": 1},
            "loud": {"type": "boolean", "description": "Shout.", "default": False},
            "title": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        },
        "required": ["person"],
        "additionalProperties": False,
    }
    assert call(greet, person="Ada", times=2) == "AdaAda"


def test_keywords_override():
    @create_tool(name="done", description="Finish.", timeout=None, completes_run=True, needs_approval=True)
    def finish():
        """Not this."""

    assert (finish.name, finish.description, finish.timeout) == ("done", "Finish.", None)
    assert finish.completes_run and finish.needs_approval


@pytest.mark.parametrize(
    "section", ["Args:\n    city: Where.", ":param city: Where.", "Parameters\n----------\ncity : str\n    Where."]
)
def test_docstring_styles(section):
    def weather(city: str): ...

    weather.__doc__ = f"Forecast.\n\n{section}"
    tool = create_tool(weather)
    assert (tool.description, tool.input_schema["properties"]["city"]["description"]) == ("Forecast.", "Where.")


def test_a_docstring_that_cannot_be_parsed_is_kept_whole():
    def weather():
        """Forecast.

        : : rain
        """

    assert create_tool(weather).description == "Forecast.\n\n: : rain"


@pytest.mark.parametrize(
    ("hint", "given", "expected", "refused"),
    [
        (str, "a", "a", 1),
        (int, 2.0, 2, True),
        (float, 2, 2.0, "2"),
        (bool, False, False, "false"),
        (None, None, None, 0),
        (Path, "a/b", Path("a/b"), 1),
        (UserId, 7, 7, "7"),
        (Colour, "red", Colour.RED, "RED"),
        (Level, 1, Level.LOW, 2),
        (Literal["a", 1, None], 1, 1, "b"),
        (Literal[Colour.BLUE], "blue", Colour.BLUE, "red"),
        (list, [1, "a"], [1, "a"], {}),
        (list[Annotated[Path, "A file."]], ["a"], [Path("a")], "a"),
        (list[object], [{"a": 1}], [{"a": 1}], 1),
        (tuple, [1], (1,), 1),
        (tuple[int, ...], [1, 2], (1, 2), ["a"]),
        (tuple[int, Path], [1, "a"], (1, Path("a")), [1, "a", 2]),
        (set[Colour], ["red"], {Colour.RED}, ["red", "red"]),
        (frozenset[Point], [{"x": 1}], frozenset({Point(1)}), [{}]),
        (dict, {"a": [1]}, {"a": [1]}, []),
        (dict[str, Any], {"a": None}, {"a": None}, []),
        (dict[int, Path], {"-1": "a"}, {-1: Path("a")}, {"one": "a"}),
        (Mapping[Colour, int], {"red": 1}, {Colour.RED: 1}, {"green": 1}),
        (Path | None, None, None, 1),
        (None | Path, "a", Path("a"), 1),
        (int | str, "1", "1", 1.5),
        (int | bool, True, True, None),
        (Colour | Path, "green", Path("green"), 1),
        (str | list[Path] | None, ["a"], [Path("a")], [1]),
        (Point | Stroke, {"points": []}, Stroke([]), {"points": [], "x": 1}),
        (Point, {"x": 1, "y": 2, "tags": ["a"]}, Point(1, 2, ("a",)), {"x": 1, "cache": ""}),
        (Stroke, {"points": [{"x": 1}], "colour": "blue"}, Stroke([Point(1)], Colour.BLUE), {"points": [{}]}),
        (Options, {"path": "a"}, {"path": Path("a")}, {"depth": 1}),
        (Patch, {"id": 1}, {"id": 1}, {"title": "a"}),
        (
            Tree,
            {"name": "a", "children": [{"name": "b", "children": [{"x": 1}]}]},
            Tree("a", [Tree("b", [Point(1)])]),
            {"name": "a", "children": [{"name": 1}]},
        ),
    ],
    ids=repr,
)
def test_values_arrive_as_their_annotated_types(hint, given, expected, refused):
    tool = tool_taking(hint)
    assert repr(call(tool, value=given)) == repr(expected)
    assert tool.check_input({"value": refused})


def test_abstract_sequences_and_any():
    assert list(call(tool_taking(Sequence[Path]), value=["a"])) == [Path("a")]
    assert call(tool_taking(Any), value={"a": [None]}) == {"a": [None]}


def test_records_are_inlined_with_their_documentation():
    schema = tool_taking(Stroke).input_schema
    stroke = schema["properties"]["value"]
    assert "$defs" not in schema and "description" not in stroke
    assert stroke["properties"]["notes"] == {"type": "array", "items": {"type": "string"}}
    assert stroke["properties"]["points"]["items"] == {
        "type": "object",
        "description": "A place on the canvas.",
        "properties": {
            "x": {"type": "integer", "description": "Pixels from the left."},
            "y": {"type": "integer", "default": 0},
            "tags": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["x"],
        "additionalProperties": False,
    }


def test_recursive_records_of_one_name_stay_apart():
    other = dataclasses.make_dataclass("Tree", [("next", "Tree | None")])
    tool = tool_taking(tuple[Tree, other])
    assert len(tool.input_schema["$defs"]) == 2
    assert call(tool, value=[{"name": "a"}, {"next": {"next": None}}]) == (Tree("a"), other(other(None)))


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs the type statement")
def test_type_statements():
    names = {"Path": Path}
    exec("type Paths = Path | list[Paths]", names)
    assert call(tool_taking(names["Paths"]), value=["a", ["b"]]) == [Path("a"), [Path("b")]]


def test_a_validator_speaks_for_itself():
    with pytest.raises(ValueError, match="'x' must be >= 0"):
        call(tool_taking(list[Point]), value=[{"x": -1}])


def test_a_default_without_a_json_form_stays_out_of_the_schema():
    missing = object()

    @create_tool
    def look(key: str = missing):
        return key

    assert look.input_schema["properties"] == {"key": {"type": "string"}}
    assert call(look) is missing


def test_the_context_is_passed_and_stays_out_of_the_schema():
    @create_tool
    def where(context, annotated: ToolContext, optional: ToolContext | None = None):
        return [context, annotated, optional]

    context = ToolContext(run_id="run")
    assert where.input_schema["properties"] == {}
    assert where.execute({}, context) == [context] * 3


def test_an_annotated_parameter_named_context_is_input():
    @create_tool
    def quote(context: str):
        return context

    assert call(quote, context="before") == "before"


async def test_execute_is_async_exactly_when_the_function_is():
    class Counter:
        total = 10

        def plain(self, step: int):
            return self.total + step

        async def waiting(self, step: int):
            return self.total - step

    plain, waiting = create_tool(Counter().plain), create_tool(Counter().waiting)
    assert not inspect.iscoroutinefunction(plain.execute) and inspect.iscoroutinefunction(waiting.execute)
    assert (call(plain, step=1), await call(waiting, step=1)) == (11, 9)


def test_decorated_functions():
    @create_tool
    @functools.cache
    def name_of(colour: Colour):
        return colour.name

    assert call(name_of, colour="red") == "RED"


def make_local_tool():
    class Size(enum.Enum):
        BIG = "big"

    @attrs.frozen
    class Box:
        size: Size
        inner: Box | None = None

    @create_tool
    def unpack(box: Box) -> NeverEvaluated:  # noqa: F821
        return box.inner.size.name

    return unpack, weakref.ref(Box)


def test_local_classes_work_after_their_scope_has_ended_and_are_freed_with_the_tool():
    tool, box = make_local_tool()
    assert call(tool, box={"size": "big", "inner": {"size": "big"}}) == "BIG"
    del tool
    gc.collect()
    assert box() is None
    assert not [name for name in linecache.cache if "cattrs" in name and "Box" in name]


@pytest.mark.parametrize(
    ("hint", "problem"),
    [
        (bytes, "bytes has no JSON form. Use str"),
        (list[Callable[[], int]], "has no JSON form"),
        (Upload, "field Upload.data: bytes has no JSON form"),
        (dict[float, str], "float cannot be a JSON key"),
        (set[Stroke], "a set cannot hold .*Stroke. Use a list"),
        (set[tuple[int, list[int]]], "a set cannot hold"),
        (Corner, "not choices that JSON can hold"),
        (Literal[b"a"], "not choices that JSON can hold"),
        (Annotated[int, {"minimum": 1}], "not a hashable type"),
        ("Missing", "name 'Missing' is not defined.*TYPE_CHECKING"),
    ],
)
def test_unsupported_types_name_the_function_and_the_parameter(hint, problem):
    with pytest.raises(ConfigError, match=rf'of echo \(.*test_functions.py:\d+\): parameter "value": .*{problem}'):
        tool_taking(hint)


def unannotated(city): ...
def starred(*cities: str): ...
def positional(city: str, /): ...
def unbound(self, city: str): ...
def generator():
    yield


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (unannotated, 'parameter "city": it has no annotation'),
        (starred, 'parameter "cities": .*Name each one'),
        (positional, 'parameter "city": it is positional-only'),
        (unbound, r"register create_tool\(self.unbound\)"),
        (generator, "emit_update"),
        (lambda: None, "Pass name="),
        (functools.partial(unannotated, "Rome"), "not a partial"),
        ("greet", "give options by keyword"),
    ],
)
def test_unsupported_functions(function, problem):
    with pytest.raises(ConfigError, match=problem):
        create_tool(function)


def test_importing_leaves_the_heavy_libraries_alone():
    code = "import sys, cline_hooks.tools.functions; print({'cattrs', 'docstring_parser'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
