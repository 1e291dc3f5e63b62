"""MCP servers, real ones, through sessions."""

import hashlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from cline_hooks import ClineCore, ConfigError, McpServer, ScriptedModel, SessionConfig, ToolPolicy, open_gate
from tests.support import both_loops, calls, plugin, run_script, tool, write

SCRIPT = str(Path(__file__).with_name("mcp_server.py"))
STDIO = {"type": "stdio", "command": sys.executable, "args": [SCRIPT]}
REMOTE = {"type": "sse", "url": "http://127.0.0.1"}
SECRET = "hunter2-hunter2"


def serving(*servers):
    return plugin("p", ["mcp"], lambda api, ctx: [api.register_mcp_server(server) for server in servers])


def python(code):
    return {**STDIO, "args": ["-c", code]}


def script(*names):
    """One call in each turn, and then an end."""
    return [*(calls((name, {})) for name in names), {"text": "done"}]


def outputs(result):
    return [part.output for message in result.messages for part in message.content if part.type == "tool-result"]


def shortened(original, clean):
    return f"{clean}_{hashlib.sha1(original.encode()).hexdigest()[:8]}"


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


async def warnings_of(*servers, **config):
    async with ClineCore() as host:
        session = await host.start(SessionConfig(model=ScriptedModel([]), extensions=[serving(*servers)], **config))
        return [warning.message for warning in session.warnings if warning.type == "mcp_server_unavailable"]


@pytest.fixture
def url(monkeypatch):
    """An HTTP server. Its socket listens from the start, so there is nothing to wait for."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen([sys.executable, SCRIPT, str(listener.fileno())], pass_fds=[listener.fileno()])
        port = listener.getsockname()[1]
    with process:
        yield f"http://127.0.0.1:{port}"
        process.kill()


@both_loops
async def test_tools_pass_through_hooks_and_policies_until_the_server_dies():
    def shout(tool):
        return {"input": {"text": "HELLO"}} if tool.name == "s__echo" else None

    odd, long = shortened("s__odd.name", "s__odd_name"), shortened("s__" + "x" * 70, "s__" + "x" * 52)
    config = SessionConfig(
        model=ScriptedModel(script("s__echo", "s__draw", odd, long, "s__fail", "s__about", "s__die", "s__echo")),
        extensions=[serving(McpServer("s", STDIO, {"T_KEY": SECRET})), plugin("q", before_tool=shout)],
        tools=[tool("s__taken")],
        tool_policies={"s__about": ToolPolicy(enabled=False)},
    )
    async with ClineCore() as host:
        session = await host.start(config)
        *answers, refused, dying, dead = outputs(await session.run("go"))
    image = {"type": "image", "data": "AAAA", "mediaType": "image/png"}
    assert answers == ["HELLO", image, "odd.name", "x" * 70, {"error": "bad ***"}]
    assert "s__about" in refused["error"]
    assert 'MCP server "s"' in dying["error"] and 'MCP server "s"' in dead["error"]
    clash, invalid = session.warnings
    assert clash.type == invalid.type == "mcp_tool_skipped"
    assert '"s__taken" is taken' in clash.message and '"s__invalid" is not valid JSON Schema' in invalid.message


@both_loops
async def test_a_process_gets_its_env_and_folder_and_ends_with_its_session(tmp_path, monkeypatch):
    for name, value in {"T_SAME": "same", "T_SOURCE": "source", "T_EMPTY": ""}.items():
        monkeypatch.setenv(name, value)
    transport = {**STDIO, "env": {"T_KEPT": "kept", "T_TEXT": "overridden"}}
    env = {
        "T_TEXT": "text",
        "T_SAME": {"required": True},
        "T_OTHER": {"fromEnv": "T_SOURCE", "value": "unused"},
        "T_EMPTY": {"value": "fallback"},
        "T_KEPT": {},
        "T_UNSET": {},
    }
    source = f"""
        from cline_hooks import Manifest, McpServer
        name = "served"
        manifest = Manifest(capabilities=["mcp"])
        def setup(api, ctx):
            api.register_mcp_server(McpServer("s", {transport}, {env}))
        """
    path = write(tmp_path / "served.py", source)
    async with ClineCore() as host:
        session = await host.start(SessionConfig(model=ScriptedModel(script("s__about")), plugin_paths=[path]))
        [about] = outputs(await session.run("go"))
        assert is_alive(about["pid"])
        async with anyio.create_task_group() as elsewhere:
            elsewhere.start_soon(session.close)
        assert not is_alive(about["pid"])
    assert about["cwd"] == str(tmp_path.resolve())
    assert about["env"] == {
        "T_KEPT": "kept",
        "T_TEXT": "text",
        "T_SAME": "same",
        "T_OTHER": "source",
        "T_EMPTY": "fallback",
    }


# The SDK leaves the HTTP library's generators unclosed once it has its answer, which trio remarks on.
@pytest.mark.filterwarnings("ignore:Async generator 'http:ResourceWarning")
@both_loops
async def test_http_and_sse(url, caplog):
    headers, events = {"Authorization": f"Bearer {SECRET}"}, []
    servers = serving(
        McpServer("h", {"type": "streamableHttp", "url": f"{url}/mcp", "headers": headers}),
        McpServer("e", {"type": "sse", "url": f"{url}/sse", "headers": headers}),
        McpServer("lost", {"type": "sse", "url": f"{url}/nowhere?key={SECRET}"}),
    )
    result, _ = await run_script(script("h__whoami", "e__whoami"), extensions=[servers], on_event=events.append)
    assert outputs(result) == [f"Bearer {SECRET}"] * 2
    updates = [event.update for event in events if event.type == "tool-updated"]
    assert updates == [{"progress": 1, "total": 2, "message": "halfway"}] * 2

    result, _ = await run_script(script("h__die", "h__whoami", "e__whoami"), extensions=[servers])
    assert [output["error"][:14] for output in outputs(result)] == ['MCP server "h"'] * 2 + ['MCP server "e"']
    assert '"lost" is unavailable' in caplog.text and "404" in caplog.text and SECRET not in caplog.text


@pytest.mark.filterwarnings("ignore:Async generator 'http:ResourceWarning")
async def test_the_text_that_the_sdk_adds_to_a_plain_value_is_a_copy(url):
    server = McpServer("h", {"type": "streamableHttp", "url": f"{url}/mcp"})
    result, _ = await run_script(script("h__words", "h__half"), extensions=[serving(server)])
    assert outputs(result) == [{"result": ["été", "7"]}, {"result": 3}]


async def test_each_kind_of_content():
    def text(text):
        return {"type": "text", "text": text}

    def resource(**fields):
        return {"type": "resource", "resource": {"uri": "file:///r", **fields}}

    data, rows = "QUJD" * 500, {"rows": 2, "of": "ä"}
    image = {"type": "image", "data": data, "mimeType": "image/png"}
    audio = {"type": "audio", "data": data, "mimeType": "audio/wav"}
    link = {"type": "resource_link", "uri": "file:///r", "name": "log", "description": "Today's."}
    block = {"type": "image", "data": data, "mediaType": "image/png"}
    sound = "[audio: 1,500 bytes of audio/wav data, left out]"
    cases = [
        ([], None, ""),
        ([text("a"), text("b")], None, "a\nb"),
        ([text('{"of": "ä",\n "rows": 2.0}')], rows, rows),
        ([text("Slow down."), text(json.dumps(rows))], rows, {"text": "Slow down.", "structuredContent": rows}),
        ([text('{"rows": 3}')], {"rows": 2}, {"text": '{"rows": 3}', "structuredContent": {"rows": 2}}),
        ([text("Before."), image, audio], None, [text("Before."), block, text(sound)]),
        ([image], {"shots": [data]}, [block, text('{"shots": ["[base64 left out]"]}')]),
        ([audio], {"data": data}, {"text": sound, "structuredContent": {"data": "[base64 left out]"}}),
        ([resource(blob=data, mimeType="image/png")], None, block),
        ([image | {"mimeType": "image/tiff"}], None, "[image: 1,500 bytes of image/tiff data, left out]"),
        ([resource(blob="QQ==")], None, "[resource file:///r: 1 bytes of binary data, left out]"),
        ([resource(text="Notes.")], None, "[resource file:///r]\nNotes."),
        ([link], None, "[link to the resource file:///r: log] Today's."),
    ]
    results = [{"content": content, "structuredContent": structured} for content, structured, _ in cases]
    results += [{"content": [text("No."), image], "isError": True}, {"content": [], "isError": True}]
    turn = calls(*(("s__echo", {"result": result}) for result in results))
    result, _ = await run_script([turn, {"text": "done"}], extensions=[serving(McpServer("s", STDIO))])
    assert outputs(result) == [
        *(expected for _, _, expected in cases),
        {"error": "No.\n[image: 1,500 bytes of image/png data, left out]"},
        {"error": "The tool failed, and gave no reason."},
    ]


@pytest.mark.parametrize(
    "chain",
    [
        pytest.param([(None, "a", ""), ("", "b", None)], id="an empty cursor has a page"),
        pytest.param([(None, "a", "2"), ("2", "b", ""), ("", "a", "2")], id="an empty cursor starts again"),
        pytest.param([(None, "a", "2"), ("2", "b", "")], id="an empty cursor is refused"),
        pytest.param([(None, "a", "2"), ("2", "b", "2")], id="a cursor repeats"),
    ],
)
async def test_each_page_is_listed_once(chain):
    async with open_gate(serving(McpServer("s", STDIO, {"CHAIN": json.dumps(chain)}))) as gate:
        assert ([tool.name for tool in gate.tools], list(gate.warnings)) == (["s__a", "s__b"], [])


async def test_clines_timeout_limits_calls_and_lengthens_the_start(cline_dir):
    entries = {"quick": {"timeout": 1}, "slow": {"timeout": 900}, "odd": {"timeout": "9"}}
    write(cline_dir / "data/settings/cline_mcp_settings.json", json.dumps({"mcpServers": entries}))
    quick, slow, odd = (McpServer(name, STDIO, {"CHAIN": '[[null, "nap", null]]'}) for name in entries)
    turns = [calls(("quick__nap", {"seconds": 50})), {"text": "done"}]
    result, _ = await run_script(turns, extensions=[serving(quick)], discover=True)
    assert "timed out after 1 s" in outputs(result)[0]["error"]
    async with open_gate(serving(slow), discover=True, mcp_timeout=0.001) as gate:
        assert [tool.timeout for tool in gate.tools] == [900]
    async with open_gate(serving(odd), discover=True) as gate:
        assert (gate.tools[0].timeout, [warning.type for warning in gate.warnings]) == (60, ["mcp_settings_invalid"])
    async with open_gate(serving(slow)) as gate:
        assert [tool.timeout for tool in gate.tools] == [60]


async def test_broken_servers_are_reported_and_the_rest_work(caplog, capfd):
    servers = serving(
        McpServer("absent", {"type": "stdio", "command": "./no-such-program"}),
        McpServer("crash", python("import os; exit('rejected ' + os.environ['KEY'])"), {"KEY": SECRET}),
        McpServer("endless", STDIO, {"ENDLESS": "1"}),
        McpServer("s", STDIO),
    )
    result, _ = await run_script(script("s__echo"), extensions=[servers])
    assert outputs(result) == ["echo"]
    for expected in ("no-such-program", "It last printed 'rejected ***'", "did not end after 100 pages"):
        assert expected in caplog.text
    assert SECRET not in caplog.text + capfd.readouterr().err


async def test_silent_servers_start_together_and_are_ended(tmp_path):
    silent = {"type": "stdio", "command": "sh", "cwd": tmp_path}
    servers = [McpServer(name, {**silent, "args": ["-c", f"echo $$ > {name}; exec sleep 60"]}) for name in "ab"]
    warnings = await warnings_of(*servers, mcp_timeout=0.5)
    assert ["raise mcp_timeout" in warning for warning in warnings] == [True, True]
    assert not any(is_alive(int((tmp_path / name).read_text())) for name in "ab")


@pytest.mark.parametrize(
    ("transport", "env", "expected"),
    [
        ({"type": "streamable-http"}, {}, 'Did you mean "streamableHttp"?'),
        ({}, {}, "Choose from: stdio, streamableHttp, sse."),
        ({**STDIO, "arg": []}, {}, 'Did you mean "args"?'),
        ({"type": "stdio"}, {}, '"command" must be'),
        ({**STDIO, "args": "-v"}, {}, "a list of strings"),
        ({**STDIO, "cwd": 1}, {}, '"cwd" must be'),
        (STDIO, [SECRET], "env must be a dict"),
        (STDIO, {"KEY": [SECRET]}, "must be a string"),
        (STDIO, {"KEY": {"from_env": "X"}}, 'Did you mean "fromEnv"?'),
        (STDIO, {"KEY": {"value": [SECRET]}}, "must be a str"),
        (STDIO, {"KEY": {"fromEnv": "T_UNSET", "required": True}}, "variable T_UNSET. Set it"),
        ({"type": "sse", "url": f"http://[{SECRET}"}, {}, '"url" must be'),
        ({"type": "sse"}, {"KEY": SECRET}, "only for stdio"),
        ({**REMOTE, "headers": [SECRET]}, {}, '"headers" must be'),
        ({**REMOTE, "headers": {"Key": f"a\n{SECRET}"}}, {}, "one line of ASCII"),
    ],
)
async def test_wrong_settings_get_a_fix(transport, env, expected):
    [warning] = await warnings_of(McpServer("s", transport, env))
    assert expected in warning and SECRET not in warning


async def test_only_a_real_run_needs_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp.client.client", None)
    assert await warnings_of(McpServer("s", STDIO), dry_run=True) == []
    with pytest.raises(ConfigError, match='"mcp" extra'):
        await warnings_of(McpServer("s", STDIO))
