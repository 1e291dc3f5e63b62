"""Shorthand for putting a request to a model."""

import json

import pytest

from cline_hooks import Message, ModelError, ModelRequest, from_wire, to_wire
from tests.agent.helpers import open_session
from tests.support import tool

HELLO = ModelRequest(messages=[Message("user", "Hello")])


async def ask(model, request=HELLO):
    return [chunk async for chunk in model.stream(request)]


async def ask_in_vain(model, match, request=HELLO):
    """The chunks that came before a `ModelError`, and that error."""
    chunks = []
    with pytest.raises(ModelError, match=match) as caught:
        async for chunk in model.stream(request):
            chunks.append(chunk)
    return chunks, caught.value


async def body_sent(server, model, *messages, **fields):
    server.add_reply(["Fine."])
    await ask(model, ModelRequest(messages=messages or HELLO.messages, **fields))
    return server.requests[-1].body


async def converse(model, **config):
    """Run one prompt with the tool `echo`, and return the history as it would come back from a file."""
    async with open_session(model, tools=[tool()], **config) as session:
        result = await session.run("Go")
    assert result.status == "completed", result.error
    return from_wire(json.loads(json.dumps(to_wire(result.messages))), list[Message])
