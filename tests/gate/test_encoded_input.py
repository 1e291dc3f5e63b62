"""Arrays and objects that a model sends as JSON text."""

import pytest

from cline_hooks import Skip, ToolCall, open_gate
from tests.support import plugin, tool

WORDS = {"type": "array", "items": {"type": "string"}}
NESTED = {"type": "array", "items": {"type": "object", "additionalProperties": {"$ref": "#/$defs/words"}}}


async def call_with(field, value, *plugins):
    schema = {"type": "object", "properties": {"it": field}, "$defs": {"words": WORDS}}
    async with open_gate(*plugins) as gate, gate.run("go") as run:
        return await run.call(tool(schema=schema), ToolCall("c1", "echo", {"it": value}))


@pytest.mark.parametrize(
    ("field", "sent", "meant"),
    [
        (WORDS, ' ["ls"]', ["ls"]),
        (WORDS, '["[1]"]', ["[1]"]),
        ({"anyOf": [WORDS, {"type": "null"}]}, '["ls"]', ["ls"]),
        ({"anyOf": [NESTED, {"type": "null"}]}, [{"a": '["ls"]'}], [{"a": ["ls"]}]),
        (NESTED, r'[{"0": "[\"ls\"]"}]', [{"0": ["ls"]}]),
        ({"type": ["array", "string"]}, '["ls"]', '["ls"]'),
    ],
)
async def test_text_is_decoded_only_where_it_does_not_fit(field, sent, meant):
    assert (await call_with(field, sent)).output == {"it": meant}


@pytest.mark.parametrize("sent", ["ls", '["ls"', "[1]", '{"a": 1}', '["a"] ["b"]', "[" * 200 + "]" * 200, '["\ud83d"]'])
async def test_what_still_does_not_fit_is_refused(sent):
    assert "Invalid input" in (await call_with(WORDS, sent)).output["error"]


async def test_a_guard_sees_the_decoded_input():
    guard = plugin("guard", before_tool=lambda input: Skip(input["it"][0]))
    assert (await call_with(WORDS, '["git push"]', guard)).output == {"error": "git push"}
