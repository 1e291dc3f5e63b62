"""What the tests of whole sessions share."""

import contextlib

from cline_hooks import ClineCore, ScriptedModel, SessionConfig, ToolResultPart
from tests.support import calls, tool

DONE = {"text": "Done."}
ECHO = calls(("echo", {}))


@contextlib.asynccontextmanager
async def open_session(model, **config):
    """A session in a host of its own. `model` may be a list of turns."""
    async with ClineCore() as host:
        yield await host.start(
            SessionConfig(model=ScriptedModel(model) if isinstance(model, list) else model, **config)
        )


def recording(ran, name="echo", schema=None, **options):
    """A tool that adds each input to `ran`."""

    async def execute(input, context):
        ran.append(input)
        return "ok"

    return tool(name, execute, schema, **options)


def results(messages):
    return [part for message in messages for part in message.content if isinstance(part, ToolResultPart)]


def outputs(result):
    return [part.output for part in results(result.messages)]


def errors(result):
    """Each call's error text, or None where it succeeded."""
    return [part.output["error"] if part.is_error else None for part in results(result.messages)]


def assert_paired(messages):
    """Each call has exactly one result, before any other message, and each result has a call."""
    waiting = []
    for message in messages:
        answers = results([message])
        assert bool(waiting) == (message.role == "tool")
        assert len(answers) == (len(message.content) if waiting else 0)
        for answer in answers:
            waiting.remove(answer.tool_call_id)
        if message.tool_calls:
            waiting = [call.tool_call_id for call in message.tool_calls]
            assert message.role == "assistant"
            assert len(set(waiting)) == len(waiting)
    assert not waiting
