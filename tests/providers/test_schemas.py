import jsonschema_rs
import pytest

from cline_hooks.providers._schemas import flat_schema
from tests.support import tool

from .asking import body_sent

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def needing(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


async def test_the_server_gets_the_flat_schema_and_the_tool_keeps_its_own(server, model):
    either = tool(schema={"oneOf": [needing(path=TEXT), needing(url=TEXT)], "not": {"required": ["force"]}})
    [sent] = (await body_sent(server, model, tools=[either]))["tools"]
    schema = sent.get("input_schema") or sent["function"]["parameters"]
    assert schema == {"type": "object", "properties": {"path": TEXT, "url": TEXT}}
    assert either.check_input({})


def test_alternatives_require_only_what_all_of_them_do():
    branches = [needing(kind={"const": "a"}, n=NUMBER), {"$ref": "#/$defs/B"}, {"type": "null"}]
    flat = flat_schema({"anyOf": branches, "$defs": {"B": needing(kind={"const": "b"})}})
    assert flat["properties"] == {"kind": {"anyOf": [{"const": "a"}, {"const": "b"}]}, "n": NUMBER}
    assert flat["required"] == ["kind"]


def test_all_of_adds_up_at_any_depth():
    flat = flat_schema({**needing(a=TEXT), "allOf": [True, {"allOf": [needing(a={"minLength": 1}, b=NUMBER)]}]})
    assert flat == needing(a={"allOf": [TEXT, {"minLength": 1}]}, b=NUMBER)


@pytest.mark.parametrize("ref", ["#", "#/$defs/Loop", "#/$defs/Missing", "#anchor"])
def test_a_reference_that_leads_nowhere_new(ref):
    schema = {"allOf": [{"$ref": ref}, needing(a=TEXT)], "$defs": {"Loop": {"$ref": "#/$defs/Loop"}}}
    assert flat_schema(schema)["properties"] == {"a": TEXT}


def test_a_reference_into_a_branch_still_resolves():
    flat = flat_schema({"anyOf": [needing(a=NUMBER), needing(b={"$ref": "#/anyOf/0/properties/a"})]})
    validator = jsonschema_rs.validator_for(flat, offline=True)
    assert (validator.is_valid({"b": 1}), validator.is_valid({"b": "one"})) == (True, False)
