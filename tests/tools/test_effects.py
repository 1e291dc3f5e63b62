import pytest
from hypothesis import given
from hypothesis import strategies as st

from cline_hooks import ConfigError, Effects, create_tool
from cline_hooks.testing import Harness
from cline_hooks.tools.well_known import FOREIGN, PRESENT, RETIRED
from tests.support import calls, tool, write

PATCH = "*** Begin Patch\n*** Update File: a b\r\n*** Move to: c\n+*** Add File: text\n*** End Patch"


@pytest.mark.parametrize(
    ("name", "input", "expected"),
    [
        ("run_commands", {"commands": ["a", {"command": "b", "args": ["c d"]}]}, Effects(("a", "b 'c d'"), known=True)),
        ("run_commands", ["a b", "c"], Effects(("a b", "c"), known=True)),
        ("read_files", "a", Effects(reads=("a",), known=True)),
        ("execute_command", {"command": "a"}, Effects(("a",), known=True)),
        ("run_shell_command", {"command": "a", "dir_path": "src"}, Effects(("a",), known=True, cwd="src")),
        ("read_files", {"files": [{"path": "a"}, {"path": "b"}]}, Effects(reads=("a", "b"), known=True)),
        ("read_file", {"file_path": "a"}, Effects(reads=("a",), known=True)),
        ("Edit", {"file_path": "a"}, Effects(writes=("a",), known=True)),
        ("apply_patch", {"input": PATCH}, Effects(writes=("a b", "c"), known=True)),
        ("mcp__fs__move_file", {"source": "a", "destination": "b"}, Effects((), ("a",), ("a", "b"), True)),
        ("search_codebase", {"queries": ["git push"]}, Effects(known=True)),
        ("Read", {"cmd": "a"}, Effects(("a",))),
        ("other", {"args": ["git", "push"], "path": "a"}, Effects(("git push",), ("a",), ("a",))),
        ("other", {"text": "git push"}, Effects()),
    ],
)
def test_what_a_call_does(name, input, expected):
    assert tool(name).effects(input) == expected


def test_a_declaration_comes_before_the_table():
    declared = tool("Bash", declared_effects={"writes": "jobs.log"})
    assert declared.effects({"command": "a", "jobs": [{"log": "b"}]}) == Effects(writes=("b",), known=True)


def test_a_misspelt_declaration_is_refused():
    with pytest.raises(ConfigError, match='Did you mean "commands"'):
        create_tool(lambda: None, name="t", effects={"command": "script"})


KEYS = st.sampled_from(["command", "commands", "cmd", "args", "path", "paths", "files", "input", "cwd"])
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text() | st.just("apply_patch <<'E' $(\0"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(st.sampled_from(sorted({"other", *PRESENT, *RETIRED, *FOREIGN})), VALUES)
def test_any_input_gives_strings(name, input):
    effects = tool(name).effects(input)
    assert all(isinstance(text, str) for text in (*effects.commands, *effects.reads, *effects.writes))


@pytest.mark.parametrize("sandbox", [False, True])
def test_a_declaration_crosses_from_one_worker_to_another(tmp_path, sandbox):
    owner = """
        from cline_hooks import *
        name, manifest = "owner", Manifest(["tools"])
        def job(script: str): "Queue."
        def setup(api, ctx): api.register_tool(create_tool(job, effects={"commands": "script"}))
    """
    guard = """
        from cline_hooks import *
        name, manifest = "guard", Manifest(["hooks"], guard=True)
        @hookimpl
        def before_tool(tool, input): return Skip(f"Saw {tool.effects(input).commands}")
    """
    with Harness(write(tmp_path / "owner.py", owner), write(tmp_path / "guard.py", guard), sandbox=sandbox) as harness:
        assert "Saw ('make',)" in harness.run([calls(("job", {"script": "make"}))]).sent
