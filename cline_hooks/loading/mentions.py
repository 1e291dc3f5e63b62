"""The names of tools that a plugin tests for, and the hooks that it defines twice, read from its text."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from ..registry.plugin import Plugin
from ..tools.well_known import FOREIGN, PRESENT, RETIRED
from .outline import statements

_TOOL_WORD = re.compile(r"[A-Za-z][\w-]*")


class Mentions(NamedTuple):
    """`tools` and `twice` have a `file:line` by name. `keys` are all the words that it may look up in an input."""

    tools: Mapping[str, str]
    twice: Mapping[str, str]
    keys: frozenset[str]
    absent_keys: Mapping[str, str] = {}
    """For a script, the keys that it reads and is never given, each with what to read instead."""


def mentions_of(plugin: Plugin) -> Iterator[Mentions]:
    """For each of a plugin's files; or, if it was passed in as an object, for the code around each of its hooks."""
    source = plugin.source
    if source.file is not None:
        # A project's other plugins are among its pins, and are not this one's concern.
        own = tuple(file for file in source.pins if source.path in (file, *file.parents) or _is_helper(file, plugin))
        yield from _in_files(own, tuple(source.pins[file] for file in own))
    else:
        for impl in plugin.hookimpls.values():
            if code := getattr(impl.function, "__code__", None):
                yield _around(Path(code.co_filename), code)


def _is_helper(file: Path, plugin: Plugin) -> bool:
    own = plugin.source.pins.get(plugin.source.path, b"")
    return bool(re.search(rb"from +\.(?: +import .*)?\b%s\b" % re.escape(file.stem.encode()), own))


@functools.lru_cache(maxsize=256)
def _in_files(files: tuple[Path, ...], version: object) -> list[Mentions]:
    """`version` is for the cache."""
    modules = {file: ast.Module(statements(file), []) for file in files}
    nodes = [node for module in modules.values() for node in ast.walk(module)]
    return [_mentions(file, module, nodes) for file, module in modules.items()]


@functools.lru_cache(maxsize=1024)
def _around(file: Path, code: CodeType) -> Mentions:
    """In the class, or else the function, that has this code."""
    module = ast.Module(_statements(file), [])
    scope = _scope(module, code.co_firstlineno)
    return _mentions(file, scope, [*module.body, *ast.walk(scope)])


def _mentions(file: Path, scope: ast.AST, context: list[ast.AST]) -> Mentions:
    """The names in `scope` may get their values anywhere in `context`."""
    values = _values(context)
    aliases = {name for name, value in values.items() if _is_tools_name(value, ())} | ({"tool_name"} - values.keys())
    functions = {node.name: node.args.args for node in context if isinstance(node, ast.FunctionDef)}
    for node in context:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            passed = zip(functions.get(node.func.id, ()), node.args, strict=False)
            aliases |= {parameter.arg for parameter, given in passed if _is_tools_name(given, ())}
    tools, keys = dict[str, str](), set[str]()
    for node in ast.walk(scope):
        for word in (word for other in _tested_against(node, aliases) for word in _words(other, values)):
            tools[_meant(word, ast.unparse(node))] = f"{file}:{getattr(node, 'lineno', 1)}"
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
        case ast.Call(ast.Attribute(owner, "match" | "fullmatch" | "search" | "startswith"), args):
            sides = [owner, *args]
    rest = [side for side in sides if not _is_tools_name(side, aliases)]
    return rest if len(rest) < len(sides) else []


def _is_tools_name(node: ast.AST, aliases: Collection[str]) -> bool:
    match node:
        case ast.Name(name):
            return name in aliases
        case ast.Attribute(attr="tool_name") | ast.Attribute(ast.Name("tool"), "name"):
            return True
        case ast.Call(ast.Attribute(inner, "lower" | "casefold" | "strip")):
            return _is_tools_name(inner, aliases)
    return False


def _meant(word: str, test: str) -> str:
    """The tool's whole name, where the `test` lowers it or looks only at its start."""
    for names in PRESENT, RETIRED | FOREIGN:
        for name in sorted(names):
            spelt = name.lower() if re.search(r"\.(lower|casefold)\(", test) else name
            if spelt == word or (".startswith(" in test and spelt.startswith(word)):
                return name
    return word


def _words(node: ast.AST, values: Mapping[str, ast.expr]) -> Iterator[str]:
    match node:
        case ast.Constant(str(text)):
            yield from _TOOL_WORD.findall(text) if re.search("[| ]", text) else [text.strip("^$")]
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
