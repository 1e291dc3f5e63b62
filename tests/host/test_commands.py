import pytest

from cline_hooks import Command, CommandResult, PluginError
from tests.support import plugin


def commanding(handler):
    return plugin("p", ["commands"], lambda api, ctx: api.register_command(Command("/Go", "Go on.", handler)))


async def later(text):
    return CommandResult(submit_prompt=text)


@pytest.mark.parametrize(
    ("handler", "expected"),
    [
        (str.upper, CommandResult("A B")),
        (lambda text: None, CommandResult()),
        (lambda text: {"reply": " ", "submitPrompt": text}, CommandResult(None, "a b")),
        (later, CommandResult(None, "a b")),
    ],
)
def test_a_handlers_answer_in_each_form(plugin_harness, handler, expected):
    harness = plugin_harness(commanding(handler))
    assert [command.name for command in harness.session.commands] == ["go"]
    assert harness.run_command("go", " a b ") == expected


@pytest.mark.parametrize(
    ("handler", "message"), [(lambda text: 1 / 0, "/go raised ZeroDivisionError"), (len, "/go must return a string")]
)
def test_a_failing_handler_names_its_plugin(plugin_harness, handler, message):
    with pytest.raises(PluginError, match=f'"p".*{message}'):
        plugin_harness(commanding(handler)).run_command("go")
