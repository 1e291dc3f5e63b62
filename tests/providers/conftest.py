import contextlib

import pytest

from .formats import ChatCompletions, Messages
from .server import Server


@pytest.fixture(params=[Messages, ChatCompletions], ids=["anthropic", "openai"])
def wire(request):
    return request.param


@pytest.fixture
def server(wire):
    with Server(wire).running() as server:
        yield server


@pytest.fixture
async def connect(wire, server):
    """Makes models that talk to `server`, and closes them after the test."""
    async with contextlib.AsyncExitStack() as stack:

        def connect(id="small", **settings):
            model = wire.model(id, **{"base_url": server.url, "max_retries": 0, **settings})
            stack.push_async_callback(model.aclose)
            return model

        yield connect


@pytest.fixture
def model(connect):
    return connect()
