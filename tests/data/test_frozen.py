import copy
import dataclasses
import datetime
import decimal
import enum
import functools
import json
import operator
import pickle
import types
from pathlib import PurePosixPath

import pytest

from cline_hooks import ClineHooksError, ToolPolicy, ToolResult, WireError


def frozen(value):
    return ToolResult(value).output


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), 1.5)


@pytest.mark.parametrize(
    ("value", "edit"),
    [
        *[({"a": 1}, f"{name} a") for name in ("__setitem__", "__delitem__", "pop", "setdefault", "update", "__ior__")],
        *[({"a": 1}, name) for name in ("clear", "popitem")],
        *[([1], f"{name} a") for name in ("__setitem__", "__delitem__", "__iadd__", "__imul__", "append", "extend")],
        *[([1], name) for name in ("clear", "insert", "pop", "remove", "reverse", "sort")],
    ],
)
def test_no_nested_value_can_be_edited(value, edit):
    inner = frozen({"outer": [value]})["outer"][0]
    with pytest.raises(ClineHooksError, match="in place"):
        operator.methodcaller(*edit.split())(inner)
    assert isinstance(inner, type(value))
    assert json.dumps(inner) == json.dumps(value)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_deep_copy_can_be_edited(duplicate):
    value = frozen({"a": [{}]})
    mine = duplicate(value)
    mine["a"][0]["b"] = 1
    assert (value, mine) == ({"a": [{}]}, {"a": [{"b": 1}]})


def test_a_frozen_value_is_never_copied_again():
    value = frozen({"a": [1]})
    assert frozen(value) is value
    assert frozen({**value, "b": 2})["a"] is value["a"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ((1, {10, 9}, frozenset("ba")), [1, [9, 10], ["a", "b"]]),
        ({1: "a", None: "b", PurePosixPath("p"): "c"}, {"1": "a", "null": "b", "p": "c"}),
        (types.MappingProxyType({"a": 1}), {"a": 1}),
        (enum.Enum("Colour", {"RED": "red"}).RED, "red"),
        (datetime.date(2025, 1, 2), "2025-01-02"),
        (decimal.Decimal("0.10"), "0.10"),
        (ToolPolicy(True), {"enabled": True, "auto_approve": None}),
        (dataclasses.make_dataclass("Point", ["x"])((1,)), {"x": [1]}),
        (nested(200), nested(200)),
    ],
)
def test_a_value_with_one_obvious_json_form_gets_it(value, expected):
    assert json.dumps(frozen(value)) == json.dumps(expected)


@pytest.mark.parametrize(
    ("value", "phrase"),
    [
        (b"x", "base64"),
        (float("nan"), "JSON has no nan"),
        (object(), "no JSON form"),
        ({1: "a", "1": "b"}, "two keys"),
        ({(1, 2): "a"}, "cannot be a JSON key"),
        (nested(201), "deeper than 200"),
    ],
)
def test_any_other_value_is_refused(value, phrase):
    with pytest.raises(WireError, match=phrase):
        frozen(value)


def test_a_value_that_contains_itself_is_refused():
    loop = {}
    loop["self"] = loop
    with pytest.raises(WireError, match="contains itself"):
        frozen(loop)
