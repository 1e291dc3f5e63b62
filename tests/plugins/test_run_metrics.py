import re
from unittest.mock import Mock

from cline_hooks import PluginContext, Skip
from tests.support import calls, plugin

USAGE = {"usage": {"inputTokens": 1000, "outputTokens": 7}}


def test_each_run_is_counted_alone_and_refused_calls_count(plugin_harness):
    refuser = plugin("refuser", before_tool=lambda tool_call: Skip("No.") if tool_call.tool_name == "b" else None)
    harness = plugin_harness(refuser, "run-metrics")
    assert harness.run_command("metrics").reply == "No run has finished yet."
    harness.run([calls(("a", {}), ("a", {}), ("b", {})) | USAGE, {"text": "Done."} | USAGE])
    harness.run([{"text": "Again."} | USAGE])
    harness.run([{"error": "Down."}])
    assert re.sub(r" in \d+\.\d s", "", harness.run_command("metrics").reply).splitlines() == [
        "Run 1: completed; 2,000 tokens in, 14 out; calls: a 2, b 1 (1 failed or refused)",
        "Run 2: completed; 1,000 tokens in, 7 out; calls: none",
        "Run 3: failed; 0 tokens in, 0 out; calls: none",
    ]


def test_telemetry_gets_figures_and_no_content(plugin_harness):
    service = Mock()
    plugin_harness("run-metrics", context=PluginContext(telemetry=service)).run([calls(("a", {"x": "secret"})) | USAGE])
    ours = {"plugin_name": "run-metrics"}
    assert [call.args for call in service.record_counter.call_args_list] == [
        ("plugin.tool_calls", 1, ours | {"tool": "a", "error": False}),
        ("plugin.runs", 1, ours | {"status": "completed"}),
        ("plugin.tokens", 1000, ours | {"direction": "input"}),
        ("plugin.tokens", 7, ours | {"direction": "output"}),
    ]
    assert service.record_histogram.call_args.args[0] == "plugin.run_seconds"
    assert "secret" not in str(service.mock_calls)
