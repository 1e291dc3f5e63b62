"""`plugin new` and `plugin check`."""

import subprocess
import sys
from pathlib import Path

import pytest

from cline_hooks.loading.paths import bundled
from tests.cli.shell import cli
from tests.support import write


def python(*args):
    return subprocess.run([sys.executable, *args], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(("flags", "path"), [([], "my_guard.py"), (["--package"], "my-guard")])
def test_a_new_plugin_passes_its_test_and_the_checklist(flags, path):
    assert cli("plugin", "new", "my-guard", *flags).returncode == 0
    assert "2 passed" in python("-m", "pytest", "-q").stdout
    assert cli("plugin", "check", path, "--strict").stdout == "Plugins: 1. Errors: 0. Warnings: 0.\n"
    if not flags:
        assert python(path).stdout == "Tool: {'greeting': 'Hello, Ada!'}\nHook: That deletes too much.\n"
    again = cli("plugin", "new", "my-guard", *flags)
    assert (again.returncode, "exists already" in again.stderr) == (2, True)


@pytest.mark.parametrize("name", ["../up", 'a"b', "json", "class"])
def test_a_name_that_cannot_work_is_refused(name, workspace):
    assert cli("plugin", "new", name).returncode == 2
    assert list(workspace.parent.rglob("*.py")) == []


def findings(done):
    return [line.removeprefix(f"{Path.cwd()}/") for line in done.stdout.splitlines()[:-1]]


def test_every_warning_has_its_file_and_line():
    write(
        Path("p.py"),
        """
        import os, time
        from cline_hooks import Manifest, Tool, create_tool
        from cline_hooks.data.frozen import freeze
        name = "p"
        manifest = Manifest(["tools", "rules"])
        @create_tool
        def getWeather():
            return os.getcwd()
        def setup(api, ctx):
            api.register_tool(getWeather)
            api.register_tool(Tool("t", "T.", {"properties": {"a": {}}}, lambda *_: None))
            time.sleep(1.01 * len([ctx.workspace_info.root_path]))
        """,
    )
    done = cli("plugin", "check", "p.py")
    assert done.returncode == 0
    expected = [
        "3: warning: cline_hooks.data.frozen is private",
        "8: warning: os.getcwd()",
        '5: warning: the "rules" capability is never used',
        "9: warning: setup is slow",
        '6: warning: the tool name "getWeather"',
        '6: warning: the tool "getWeather" has no description',
        '11: warning: the schema of "t" has no "required"',
        "12: warning: with an empty ctx",
    ]
    assert [line[5 : 5 + len(start)] for line, start in zip(findings(done), expected, strict=True)] == expected


@pytest.mark.parametrize(
    ("capabilities", "setup", "finding"),
    [
        ("[]", "pass", "2: error: invalid manifest"),
        ("['tools']", "ctx.config and api.register_rule(api.register_tool)", '3: error: this requires the "rules"'),
        ("['tools']", "api.register_tool(Tool('t', 'T.', {'required': 1}, print))", "3: error: the input_schema"),
        ("['tools']", "1 / 0", "3: error: setup(api, ctx) raised ZeroDivisionError"),
    ],
)
def test_an_error_exits_with_1(capabilities, setup, finding):
    text = f"from cline_hooks import *\nname, manifest = 'p', Manifest({capabilities})\ndef setup(api, ctx): {setup}\n"
    done = cli("plugin", "check", write(Path("p.py"), text))
    assert done.returncode == 1
    assert findings(done)[0].startswith(f"p.py:{finding}")


@pytest.mark.parametrize(
    ("declared", "finding"),
    [
        ('["tools"]', 'p/p/__init__.py:6: error: its manifest claims "hooks"'),
        ('["tools", "hooks", "mcp"]', 'p/pyproject.toml:16: error: the table declares "mcp"'),
    ],
)
def test_the_contract_and_the_manifest_must_agree(declared, finding):
    cli("plugin", "new", "p", "--package")
    file = Path("p/pyproject.toml")
    file.write_text(file.read_text().replace('["tools", "hooks"]', declared))
    done = cli("plugin", "check", "p")
    assert done.returncode == 1
    assert findings(done)[0].startswith(finding)


def test_annotations_are_compared_with_the_spec():
    write(
        Path("p.py"),
        """
        from __future__ import annotations
        from collections.abc import Generator, Mapping
        from typing import Any
        from cline_hooks import *
        name, manifest = "p", Manifest(["hooks"])
        @hookimpl
        def before_tool(tool: str, input: Mapping[str, Any], tool_call: ToolCall | None) -> Skip | dict | None: ...
        @hookimpl
        def after_tool(result: RunResult, duration_ms: float, input: Missing) -> Skip | None: ...
        @hookimpl
        async def after_model(finish_reason: str, assistant_message: Any) -> Stop | AfterModelResult: ...
        @hookimpl(wrapper=True)
        def before_run(snapshot: object) -> Generator[None, Any, None]: yield
        @hookimpl
        def on_event(event: Event) -> bool: ...
        """,
    )
    assert [line.partition(". ")[0] for line in findings(cli("plugin", "check", "p.py"))] == [
        'p.py:6: warning: before_tool gets a Tool as "tool", not str',
        'p.py:8: warning: after_tool gets a ToolResult as "result", not RunResult',
        "p.py:8: warning: after_tool cannot answer Skip",
        "p.py:14: warning: on_event cannot answer bool",
    ]


def test_the_bundled_plugins_pass_the_checklist():
    assert cli("plugin", "check", "--strict", *bundled()).stdout == "Plugins: 12. Errors: 0. Warnings: 0.\n"
