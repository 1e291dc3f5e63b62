"""The names of tools that a plugin or a script tests for, and the hooks that it defines twice, read from its text."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..data.files import text_if_any
from ..registry.plugin import Plugin
from ..tools.well_known import FOREIGN, RETIRED
from .outline import statements

_TOOL_WORD = re.compile(r"[A-Za-z][\w-]*")
_COMMENT = re.compile(r"^[ \t]*(?:#|//).*", re.MULTILINE)
# A word in quotes, in a shell's `case` or test, or among a pattern's alternatives.
_COMPARED = re.compile(r"""(?:["'`|(^]|[=~] |\bin |^)[ \t]*(\w+)(?=[ \t]*(?:["'`|)$]|\]\]?))""", re.MULTILINE)
# Claude Code's keys, each with those that say the same here.
_FOREIGN_KEYS = {
    "tool_name": r"toolName|tool_(?:call|result)\W+name",
    "tool_input": r"parameters|tool_(?:call|result)\W+input|effects",
    "tool_response": r"postToolUse\W+result|tool_result",
}


class Mentions(NamedTuple):
    """`tools` and `twice` have a `file:line` by name. `keys` are all the words that it may look up in an input."""

    tools: Mapping[str, str]
    twice: Mapping[str, str]
    keys: frozenset[str]
    foreign_keys: tuple[str, ...] = ()


def mentions_of(plugin: Plugin) -> Iterator[Mentions]:
    """For each of a plugin's files; or, if it was passed in as an object, for the code around each of its hooks."""
    source = plugin.source
    if source.is_script:
        if "tooluse" in source.path.stem.lower():
            yield _in_script(source.path)
    elif source.file is not None:
        # A project's other plugins are among its pins, and are not this one's concern.
        others = (file for file in source.pins if source.path in (file, *file.parents) or _is_helper(file, plugin))
        yield from (_in_python(file, source.pins[file], None) for file in others)
    else:
        for impl in plugin.hookimpls.values():
            if code := getattr(impl.function, "__code__", None):
                yield _in_python(Path(code.co_filename), code, code.co_firstlineno)


def _is_helper(file: Path, plugin: Plugin) -> bool:
    own = plugin.source.pins.get(plugin.source.path, b"")
    return bool(re.search(rb"from +\.(?: +import .*)?\b%s\b" % re.escape(file.stem.encode()), own))


def _in_script(path: Path) -> Mentions:
    text = _COMMENT.sub("", text_if_any(path))
    found = list(_COMPARED.finditer(text))
    # Plain words such as "Read" count only in a script that looks at the name at all.
    looks = re.search(r"tool_?name|tool_call|tool_result", text, re.IGNORECASE)
    known = (word for word in re.finditer(r"\b\w+_\w+\b(?![(=])", text) if word[0] in RETIRED | FOREIGN)
    words = [(word[1], word.start(1)) for word in found if "_" in word[1] or (looks and not word[1].islower())]
    words += [(word[0], word.start()) for word in known]
    words += [(word[1], word.start(1)) for word in found if word[1] == "editor"]
    tools = {
        word: f"{path}:{text.count(chr(10), 0, at) + 1}"
        for word, at in words
        if not re.search(rf"(?:def|function) {word}\b|\b{word} ?\(\)", text)
    }
    foreign = (
        key
        for key, ours in _FOREIGN_KEYS.items()
        if re.search(rf"""\.{key}\b|[\[(]\s*["']{key}["']\s*[\]),]""", text) and not re.search(ours, text)
    )
    keys = re.findall(r"""(?:parameters|input)\W{1,8}(?:get\W{1,3})?(\w+)""", text)
    return Mentions(tools, {}, frozenset(keys), tuple(foreign))


@functools.lru_cache(maxsize=1024)
def _in_python(file: Path, version: object, line: int | None) -> Mentions:
    """In a whole file, or in the class or else the function that has this `line`. `version` is for the cache."""
    module = ast.Module(statements(file) if line is None else _statements(file), [])
    scope = module if line is None else _scope(module, line)
    values = _values([*module.body, *ast.walk(scope)])
    aliases = {name for name, value in values.items() if _is_tools_name(value, ())}
    tools, keys = dict[str, str](), set[str]()
    for node in ast.walk(scope):
        for other in _tested_against(node, aliases):
            tools |= {word: f"{file}:{getattr(node, 'lineno', 1)}" for word in _words(other, values)}
        match node:
            case ast.Subscript(ast.Name("input") | ast.Attribute(attr="input"), ast.Constant(str(key))):
                keys.add(key)
            case ast.Call(
                ast.Attribute(ast.Name("input") | ast.Attribute(attr="input"), "get"), [ast.Constant(key), *_]
            ):
                keys.add(str(key))
    twice = {name: f"{file}:{line}" for name, line in _defined_twice(scope)}
    return Mentions(tools, twice, frozenset(keys))


_statements = functools.lru_cache(maxsize=8)(statements)


def _scope(module: ast.Module, line: int) -> ast.AST:
    def has_line(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
        return min(each.lineno for each in (node, *node.decorator_list)) <= line <= (node.end_lineno or 0)

    kinds = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
    tops = (top for top in module.body if isinstance(top, kinds) and has_line(top))
    around = [node for top in tops for node in ast.walk(top) if isinstance(node, kinds) and has_line(node)]
    classes = [node for node in around[-2:] if isinstance(node, ast.ClassDef)]
    return (classes or around or [ast.Module([], [])])[-1]


def _values(nodes: Iterable[ast.AST]) -> dict[str, ast.expr]:
    """What is assigned to each name or attribute."""
    found = {}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name) | ast.Attribute(attr=name)], value):
                found[name] = value
            case ast.AnnAssign(ast.Name(name) | ast.Attribute(attr=name), value=ast.expr() as value):
                found[name] = value
    return found


def _tested_against(node: ast.AST, aliases: set[str]) -> list[ast.AST]:
    """What `node` compares a tool's name with, looks it up in or matches it to."""
    sides: list[ast.AST] = []
    match node:
        case ast.Compare(left, _, others):
            sides = [left, *others]
        case ast.Match(subject, cases):
            sides = [subject, *(case.pattern for case in cases)]
        case ast.Subscript(value, index, ast.Load()):
            sides = [value, index]
        case ast.Call(ast.Attribute(owner, "get"), [key, *_]):
            sides = [owner, key]
        case ast.Call(ast.Attribute(owner, "match" | "fullmatch" | "search"), args):
            sides = [owner, *args]
    rest = [side for side in sides if not _is_tools_name(side, aliases)]
    return rest if len(rest) < len(sides) else []


def _is_tools_name(node: ast.AST, aliases: Collection[str]) -> bool:
    match node:
        case ast.Name(name):
            return name == "tool_name" or name in aliases
        case ast.Attribute(attr="tool_name") | ast.Attribute(ast.Name("tool"), "name"):
            return True
        case ast.Call(ast.Attribute(inner, "lower" | "casefold" | "strip")):
            return _is_tools_name(inner, aliases)
    return False


def _words(node: ast.AST, values: Mapping[str, ast.expr]) -> Iterator[str]:
    match node:
        case ast.Constant(str(text)):
            yield from _TOOL_WORD.findall(text) if "|" in text else [text.strip("^$")]
        case ast.Name(name) | ast.Attribute(attr=name) if name in values:
            yield from _words(values[name], {key: value for key, value in values.items() if key != name})
        case ast.Dict(keys):
            yield from (word for key in keys if key for word in _words(key, values))
        case _:
            yield from (word for child in ast.iter_child_nodes(node) for word in _words(child, values))


def _defined_twice(scope: ast.AST) -> Iterator[tuple[str, int]]:
    for holder in (node for node in ast.walk(scope) if isinstance(node, ast.Module | ast.ClassDef)):
        hooks = set()
        for node in (node for node in holder.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)):
            if node.name in hooks:
                yield node.name, node.lineno
            if node.name == "setup" or any("hookimpl" in ast.unparse(mark) for mark in node.decorator_list):
                hooks.add(node.name)
