"""What can never fire is named at load, and a correct set-up gets no warning."""

import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from cline_hooks import Manifest, Skip, hookimpl
from cline_hooks.cli import main
from cline_hooks.loading.paths import bundled
from cline_hooks.testing import Harness
from tests.support import tool, write

HEAD = 'import re\nfrom cline_hooks import *\nname, manifest = "guard", Manifest(["hooks"])\n'
HOOK = "@hookimpl\ndef before_tool(tool, tool_call, input):\n"
GUARD = HEAD + HOOK + "    pass\n"


@pytest.fixture
def warnings(tmp_path):
    def load(files, **settings):
        for name, text in files.items():
            if isinstance(text, Path):
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).symlink_to(text)
            else:
                write(tmp_path / name, text)
        with Harness("workspace-tools", cwd=tmp_path, discover=True, trust_workspace=True, **settings) as harness:
            return [(each.type, each.message) for each in harness.session.warnings]

    return load


def guard(body, top=""):
    return {".cline/plugins/guard.py": HEAD + top + "\n" + HOOK + textwrap.indent(body, "    ")}


def script(text, suffix=".sh"):
    return {f".cline/hooks/PreToolUse{suffix}": text}


@pytest.mark.parametrize(
    ("files", "type", "said"),
    [
        (guard('tool.name != "write_to_file"'), "dead_tool_name", 'guard.py:7 tests for "write_to_file"'),
        (guard("tool_call.tool_name in BAD", 'BAD = frozenset({"run_commands", "Edit"})'), "dead_tool_name", '"Edit"'),
        (guard('n = tool.name\nmatch n:\n  case "Bash": pass'), "dead_tool_name", '"run_commands"'),
        (guard("RULES.get(tool.name)", 'RULES = {"readFiles": "Read"}'), "dead_tool_name", 'mean "read_files"'),
        (guard('re.fullmatch("editor|execute_command", tool.name)'), "dead_tool_name", '"execute_command"'),
        (
            guard("_rules.check(tool.name)", "from . import _rules")
            | {".cline/plugins/_rules.py": 'def check(tool_name): return tool_name == "Bash"'},
            "dead_tool_name",
            "_rules.py:1",
        ),
        (guard('tool.name == "run_commands" and input.get("command")'), "dead_input_key", '"commands"'),
        (guard('tool.name.lower() == "bash"'), "dead_tool_name", '"Bash"'),
        (guard('tool.name.startswith("execute_")'), "dead_tool_name", '"execute_command"'),
        (guard("risky(tool.name)", 'def risky(it): return it == "use_mcp_tool"'), "dead_tool_name", "use_mcp_tool"),
        (guard('tool.name == "mcp__git__push"'), "dead_tool_name", '"git__push"'),
        (
            guard("tool.name in T", "from ._r import T") | {".cline/plugins/_r.py": 'T = {"Bash"}'},
            "dead_tool_name",
            "Bash",
        ),
        (guard('input["command"]'), "dead_input_key", '"commands"'),
        (guard('tool.name == "editor" and input.get("file_path")'), "dead_input_key", '"path"'),
        (script("const {tool_input} = JSON.parse(text)", ".js"), "dead_input_key", "tool_input"),
        (script("jq .effects.command"), "dead_input_key", "effects.commands"),
        (
            script("python3 lib/g.py") | {".cline/hooks/lib/g.py": 'toolName == "Bash" # preToolUse'},
            "dead_tool_name",
            "g.py",
        ),
        *(({f".cline/hooks/{name}": ""}, "passed_over", "never run") for name in ("PreToolUse-rm.sh", "block.sh")),
        ({".cline/hooks/PreToolUse.d/a.sh": ""}, "passed_over", "never run"),
        ({".clinerules/plugins/g.py": GUARD}, "passed_over", "Move it"),
        (guard("pass", HOOK + "    pass"), "defined_twice", "before_tool"),
        (script("case $(jq -r .preToolUse.toolName) in\n  Bash|editor) exit 2;;\nesac"), "dead_tool_name", '"Bash"'),
        (script("grep -q replace_in_file && exit 2"), "dead_tool_name", "PreToolUse.sh:1"),
        (script('[ "$(jq -r .tool_call.name)" = run_command ]'), "dead_tool_name", 'mean "run_commands"'),
        (script('data.get("tool_input", {})', ".py"), "dead_input_key", "tool_input"),
        (
            script("grep run_commands; [ $t = run_commands ]; jq .preToolUse.parameters.command"),
            "dead_input_key",
            "instead",
        ),
        ({".cline/plugins/team/test_first.py": GUARD}, "passed_over", "test_first.py"),
        ({".cline/plugins/guard.py.txt": GUARD}, "passed_over", "guard.py.txt"),
        ({".cline/plugin/guard.py": GUARD}, "passed_over", ".cline/plugin has"),
        ({".cline/hook/PreToolUse": ""}, "passed_over", ".cline/hook has"),
        ({".cline/guard.py": GUARD}, "passed_over", "Move it"),
        ({".cline/hooks/guard.py": GUARD}, "passed_over", "Move it"),
        ({".cline/plugins/PreToolUse.sh": ""}, "passed_over", "Move it"),
        (script("", ".rb"), "passed_over", "#! line"),
        ({".cline/plugins.yaml": ""}, "passed_over", "plugins.yaml"),
        ({".cline/plugins/plugins.toml": ""}, "passed_over", "Move it"),
        *(
            ({link: Path("gone")}, "passed_over", "link to gone")
            for link in (".cline", ".cline/plugins/a", ".cline/hooks")
        ),
        ({".cline/plugins.toml": "[branch-protection]"}, "unknown_setting_target", "branch-protection"),
    ],
)
def test_what_can_never_fire_is_named(warnings, files, type, said):
    [(found, message)] = warnings(files)
    assert found == type
    assert said in message


@pytest.mark.parametrize(
    "files",
    [
        guard('tool.name in ("run_commands", "execute_command", "Bash")'),
        guard('tool.name == "apply_patch" or tool.name == "github__create_issue"'),
        guard('tool_name = input["commands"][0]\ntool_name == "glob"'),
        script("python3 pre_tool_use.py") | {".cline/hooks/pre_tool_use.py": "", ".cline/hooks/PreToolUse.test.js": ""},
        guard('input.get("mode") == "Write" or b"".decode(errors="replace")'),
        script('# Was execute_command.\ntool_name=$(jq -r .preToolUse.toolName)\necho "Read the docs"'),
        script("jq '.tool_name // .preToolUse.toolName'\nread_file() { cat $1; }\nread_file x"),
        {".cline/plugins/test_guard.py": GUARD + "def test_it(): pass", ".cline/plugins/_off.py": GUARD},
        {".cline/plugins/guard.py.disabled": GUARD, ".cline/hooks.old/PreToolUse": "", ".cline/plugins.toml.bak": ""},
        {".cline/hooks/PreToolUse.log": "", ".cline/hooks/README.md": "", ".cline/plugins/theirs.ts": ""},
        {".cline/plugins.toml": "[file-hooks]\n[gone]\nenabled = false"},
    ],
)
def test_a_correct_set_up_gets_no_warning(warnings, files):
    assert warnings(files) == []


def test_a_name_is_alive_where_there_is_such_a_tool(warnings):
    assert warnings(guard('tool.name == "Bash"'), tools=[tool("Bash")], tool_policies={"Bash": {}}) == []


@pytest.mark.parametrize("name", ["execute_command", "run_command", "deploy"])
def test_a_policy_for_no_tool_is_named(warnings, name):
    [(_, message)] = warnings({}, tool_policies={name: {"enabled": False}, "apply_patch": {}})
    assert f'"{name}"' in message


def test_only_a_users_table_with_settings_may_be_for_another_workspace(warnings, cline_dir):
    write(cline_dir / "plugins.toml", "[no-pushing]\n[elsewhere]\nsandbox = true")
    [(_, message)] = warnings({})
    assert "no-pushing" in message


def test_a_class_is_read_without_the_rest_of_its_file():
    class Old:
        name, manifest = "old", Manifest(["hooks"])
        shells = ("execute_command",)

        @hookimpl
        def before_tool(self, tool):
            return Skip() if tool.name in self.shells else None

    with Harness(Old) as harness:
        assert ['"execute_command"' in each.message for each in harness.session.warnings] == [True]


def test_list_and_check_say_the_same_as_a_session(warnings, tmp_path):
    said = warnings(guard('tool.name == "Bash"') | {".cline/plugins/test_b.py": GUARD} | script("grep write_to_file"))
    assert len(said) == 3
    for command in ["list", "--trust", "--cwd", str(tmp_path)], ["check", str(tmp_path / ".cline")]:
        output = CliRunner().invoke(main, ["plugin", *command]).output
        assert all(message.partition(": ")[2] in output for _, message in said)


def test_the_bundled_plugins_and_the_examples_get_no_warning():
    examples = [str(path.parent) for path in (Path(__file__).parents[2] / "docs").rglob("pyproject.toml")]
    assert examples
    output = CliRunner().invoke(main, ["plugin", "check", *bundled(), *examples]).output
    assert "no such tool" not in output
    assert "has no effect" not in output
