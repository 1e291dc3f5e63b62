import sys

import pytest

from cline_hooks import PluginError
from tests.loading.helpers import load, names, plugin_file, source
from tests.support import write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_a_file_loads_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "my 插件" / "garde-côte.v2.py"
    path.parent.mkdir()
    path.write_text("\n\n" + source("côte"), encoding=encoding, newline=newline)
    assert await names(plugin_paths=[path]) == ["côte"]


async def test_a_file_may_export_a_class_with_dataclasses_beside_it(tmp_path):
    text = """
        from __future__ import annotations
        import dataclasses
        from cline_hooks import Manifest

        @dataclasses.dataclass
        class Mine:
            name: str = "mine"
            manifest = Manifest(capabilities=["tools"])

        plugin = Mine
    """
    assert await names(plugin_paths=[write(tmp_path / "json.py", text)]) == ["mine"]
    assert hasattr(sys.modules["json"], "dumps")


@pytest.mark.parametrize(
    ("entry", "given"), [("pack/__init__.py", "pack"), ("pack/__init__.py",) * 2, ("pack/a.py",) * 2]
)
async def test_relative_imports_are_fresh_for_each_session(tmp_path, entry, given):
    write(tmp_path / "pack" / "_state.py", "uses = []")
    plugin_file(tmp_path / entry, "a", "from ._state import uses\nuses.append(1)\nname = f'used {len(uses)}'")
    modules = {name for name in sys.modules if "plugin_" in name}
    assert [await names(cwd=tmp_path, plugin_paths=[given]) for _ in range(2)] == [["used 1"]] * 2
    write(tmp_path / "pack" / "_state.py", "uses = [0]")
    assert await names(cwd=tmp_path, plugin_paths=[given]) == ["used 2"]
    assert {name for name in sys.modules if "plugin_" in name} == modules
    assert not list(tmp_path.rglob("*.pyc"))


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"\nraise RuntimeError('no config')", "b.py:2): the file does not import: RuntimeError: no config"),
        (b"import sys\nsys.exit(1)", "SystemExit: 1. Put the exit under"),
        (b"\n\ndef broken(:", "b.py:3): the file does not import: SyntaxError"),
        (b"name = '\xe9'", "SyntaxError"),
        (b"\0", "null bytes"),
        (b"import no_such_module", "Install it"),
        (b"import _helper", "Write `from . import _helper`"),
        (b"from ._absent import x", "No module named '._absent'"),
        (b"from . import _absent", "cannot import name '_absent' from '.'. Correct"),
        (b"", "it has no name"),
    ],
)
async def test_one_broken_file_spares_the_others(user_plugins, data, problem):
    plugin_file(user_plugins / "a.py")
    plugin_file(user_plugins / "c.py")
    write(user_plugins / "_helper.py", "")
    (user_plugins / "b.py").write_bytes(data)
    session = await load(discover=True)
    [failure] = session.failures
    assert [plugin.name for plugin in session.plugins] == ["a", "c"]
    assert failure.path == user_plugins / "b.py" and problem in failure.message


@pytest.mark.parametrize("target", ["absent.py", "link.py"])
async def test_a_broken_link_spares_the_others(user_plugins, target):
    plugin_file(user_plugins / "a.py")
    (user_plugins / "link.py").symlink_to(target)
    session = await load(discover=True)
    assert len(session.plugins) == 1 and "broken link" in session.failures[0].message


async def test_a_package_that_imports_itself_by_name_gets_the_fix(tmp_path):
    plugin_file(tmp_path / "my_pack" / "__init__.py", body="from my_pack import helper")
    with pytest.raises(PluginError, match=r"Write `from \. import \.\.\.`"):
        await load(plugin_paths=[tmp_path / "my_pack"])


async def test_who_may_be_left_out(user_plugins):
    path = write(user_plugins / "broken.py", "1 / 0")
    for settings in (
        {"discover": True, "strict": True},
        {"plugin_paths": [path]},
        {"plugin_paths": [path], "discover": True},
    ):
        with pytest.raises(PluginError, match="ZeroDivisionError"):
            await load(**settings)
    session = await load(plugin_paths=[path], tolerate_setup_errors=True)
    assert [failure.name for failure in session.failures] == ["broken"]


@pytest.mark.parametrize("file", ["gate.py", "gate/__init__.py"])
@pytest.mark.parametrize("body", ["def broken(:", "raise SystemExit", "del manifest", "def setup(api, ctx): 1 / 0"])
async def test_a_broken_guard_stops_the_session_whatever_is_tolerated(user_plugins, file, body):
    plugin_file(user_plugins / file, "gate", body, guard=True)
    with pytest.raises(PluginError, match='Plugin "gate"'):
        await load(discover=True, tolerate_setup_errors=True)
