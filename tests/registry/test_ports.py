"""Cline's spellings and values."""

import logging

import pytest

from cline_hooks import (
    AutomationEventType,
    ClineCore,
    ConfigError,
    McpServer,
    Message,
    MessageBuilder,
    PluginError,
    Provider,
    Rule,
    SessionConfig,
    Skip,
    create_tool,
)
from cline_hooks.testing import Harness
from tests.support import calls, plugin, run_script, tool, write

ASK = [calls(("echo", {"n": 1}))]


class Checker:
    async def check(self, input):
        return Skip(f"Not {input['n']}.")


def test_a_plugin_may_be_a_dict_whose_hooks_are_methods(plugin_harness):
    ported = {"name": "p", "manifest": {"capabilities": ["hooks"]}, "hooks": {"beforeTool": Checker().check}}
    assert "Not 1." in plugin_harness(ported).run(ASK).sent


@pytest.mark.parametrize("sandbox", [False, True])
def test_a_file_may_export_a_dict(plugin_harness, tmp_path, sandbox):
    text = 'plugin = dict(name="p", manifest={"capabilities": ["hooks"]}, hooks={"beforeTool": lambda: {"skip": True}})'
    assert plugin_harness(write(tmp_path / "p.py", text), sandbox=sandbox).run(ASK).executed == ()


@pytest.mark.parametrize(("more", "meant"), [({"hook": {}}, "hooks"), ({"hooks": {"beforeTol": print}}, "before_tool")])
def test_a_misspelt_key_is_refused(more, meant):
    with pytest.raises(PluginError, match=f'Did you mean "{meant}"'):
        Harness({"name": "p", "manifest": {"capabilities": ["hooks"]}, **more})


def test_create_tool_takes_a_schema_and_an_execute_of_one_parameter(plugin_harness):
    made = create_tool(name="echo", input_schema={"type": "object"}, execute=lambda input: input, timeout_ms=500)
    assert (made.timeout, plugin_harness(tools=[made]).call_tool("echo", n=1).output) == (0.5, {"n": 1})


def test_the_logger_takes_a_text_and_details(plugin_harness, caplog):
    def setup(api, ctx):
        ctx.logger.log("100% ready", {"n": 1})
        ctx.logger.error("bad", {"n": 2})
        ctx.logger.log(logging.INFO, "%(n)s", {"n": 3})

    caplog.set_level(logging.INFO, "cline_hooks")
    plugin_harness(plugin("p", ["tools"], setup))
    assert caplog.messages == ['100% ready {"n": 1}', 'bad {"n": 2}', "3"]


@pytest.mark.anyio
async def test_a_provider_that_is_only_a_label_makes_no_model():
    labeller = plugin("p", ["providers"], lambda api, ctx: api.register_provider(Provider("ours", metadata={"a": 1})))
    assert (await run_script([{"text": "Hi."}], extensions=[labeller]))[0].status == "completed"
    async with ClineCore() as host:
        with pytest.raises(ConfigError, match="only a label"):
            await host.start(SessionConfig(model="ours:big", extensions=[labeller]))


def test_messages_join_with_lists(plugin_harness):
    builder = MessageBuilder("b", lambda messages: [Message("user", "a")] + messages[:1] + [Message("user", "c")])  # noqa: RUF005
    hook = {"before_model": lambda request: {"messages": request.messages[1:] + [Message("user", "b")]}}  # noqa: RUF005
    joiner = plugin("p", ["hooks", "messageBuilders"], lambda api, ctx: api.register_message_builder(builder), **hook)
    assert [message.text for message in plugin_harness(joiner).run([]).requests[0].messages] == ["a", "b", "c"]


def test_metadata_is_merged_key_by_key(plugin_harness):
    both = [
        plugin(key, before_model=lambda key=key: {"options": {"metadata": {key: 1}, "x": {key: 1}}}) for key in "ab"
    ]
    assert plugin_harness(*both).run([]).requests[0].options == {"metadata": {"a": 1, "b": 1}, "x": {"b": 1}}


@pytest.mark.parametrize(
    ("capability", "method", "item"),
    [
        ("rules", "register_rule", Rule(" ", "Text.")),
        ("mcp", "register_mcp_server", McpServer(" ", {})),
        ("automationEvents", "register_automation_event_type", AutomationEventType("built", " ")),
    ],
)
def test_a_blank_name_is_refused(capability, method, item):
    with pytest.raises(PluginError, match="must"):
        Harness(plugin("p", [capability], lambda api, ctx: getattr(api, method)(item)), dry_run=True)


def test_a_completing_tools_output_is_compact_json(plugin_harness):
    assert plugin_harness(tools=[tool(completes_run=True)]).run(ASK).result.output_text == '{"n":1}'
