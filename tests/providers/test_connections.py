"""Sharing, closing and abandoning. A leaked generator or socket is a warning, and so fails its test."""

import contextlib
import gc

import anyio
import pytest

from cline_hooks import Finish, TextDelta

from .asking import HELLO, ask

both_loops = pytest.mark.parametrize("anyio_backend", ["trio", "asyncio"], indirect=True)


@pytest.fixture
def paused(wire, server):
    """A reply that waits for the server's gate after its first words."""
    opening = wire.reply(["One", "Two"], finish=None)
    return [*opening, server.gate, *wire.reply(["One", "Two"])[len(opening) :]]


@both_loops
async def test_a_connection_is_kept_until_aclose(server, model):
    for _ in range(3):
        server.add_reply(["Hi"])
    await ask(model)
    await ask(model)
    await model.aclose()
    await ask(model)
    first, second, third = (request.port for request in server.requests)
    assert first == second != third


@both_loops
async def test_one_user_may_ask_and_close_while_another_reads(server, model, paused):
    server.replies.append(paused)
    server.add_reply(["Other"])
    slow = model.stream(HELLO)
    assert await anext(slow) == TextDelta("One")
    assert TextDelta("Other") in await ask(model)
    await model.aclose()
    server.gate.set()
    assert [chunk async for chunk in slow][-1] == Finish("stop")
    gc.collect()


@both_loops
async def test_leaving_early(server, model, paused):
    server.replies.append(paused)
    server.add_reply(["Again"])
    async with contextlib.aclosing(model.stream(HELLO)) as chunks:
        assert await anext(chunks) == TextDelta("One")
    gc.collect()
    assert TextDelta("Again") in await ask(model)


@both_loops
@pytest.mark.parametrize("while_reading", [True, False])
async def test_cancelling(server, model, paused, while_reading):
    server.replies.append(paused)
    server.add_reply(["Again"])
    with anyio.CancelScope() as scope:
        async with contextlib.aclosing(model.stream(HELLO)) as chunks:
            async for _ in chunks:
                scope.deadline = anyio.current_time() + 0.01
                if not while_reading:
                    await anyio.sleep_forever()
    gc.collect()
    assert scope.cancelled_caught
    assert TextDelta("Again") in await ask(model)


def test_one_model_serves_two_event_loops_at_once(wire, server):
    model = wire.model("small", base_url=server.url, max_retries=0)

    async def use(inner_backend=None):
        server.add_reply(["Hi"])
        async with contextlib.aclosing(model):
            assert TextDelta("Hi") in await ask(model)
            if inner_backend:
                await anyio.to_thread.run_sync(lambda: anyio.run(use, backend=inner_backend))

    anyio.run(use, "asyncio", backend="trio")
    assert len({request.port for request in server.requests}) == 2
