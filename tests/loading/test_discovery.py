import pytest

from cline_hooks import ConfigError, PluginError
from tests.agent.helpers import open_session
from tests.loading.helpers import load, names, plugin_file
from tests.support import plugin, write


@pytest.fixture
def discovering(workspace):
    return {"cwd": workspace, "discover": True, "trust_workspace": True}


async def test_the_load_order(discovering, workspace, user_plugins, workspace_plugins):
    for path in (user_plugins / "u2.py", user_plugins / "u1.py", workspace_plugins / "w.py", workspace / "named.py"):
        plugin_file(path)
    given = {"extensions": [plugin("object", ["tools"])], "plugin_paths": ["named.py", "workspace-tools"]}
    assert await names(**discovering, **given) == ["object", "u1", "u2", "w", "named", "workspace-tools"]
    assert await names(cwd=workspace) == []


async def test_the_process_directory_is_not_a_workspace(workspace, workspace_plugins, monkeypatch):
    plugin_file(workspace_plugins / "w.py")
    monkeypatch.chdir(workspace)
    assert await names(discover=True, trust_workspace=True) == []


async def test_cline_dir_moves_the_users_folder(user_plugins, tmp_path, monkeypatch):
    plugin_file(user_plugins / "home.py")
    plugin_file(tmp_path / "plugins" / "moved.py")
    monkeypatch.setenv("CLINE_DIR", str(tmp_path))
    assert await names(discover=True) == ["moved"]


async def test_the_home_folder_as_a_workspace_needs_no_trust(user_plugins):
    plugin_file(user_plugins / "mine.py")
    assert await names(discover=True, cwd=user_plugins.parent.parent) == ["mine"]


async def test_only_plugins_are_imported(user_plugins):
    others = ["a.js", "a.ts", "_helper.py", ".hidden.py", "test_a.py", "conftest.py", "node_modules/a.py", "pack/x.py"]
    for other in others:
        write(user_plugins / other, "raise SystemExit")
    plugin_file(user_plugins / "pack" / "__init__.py", "pack")
    plugin_file(user_plugins / "plain" / "nested.py")
    (user_plugins / "plain" / "back").symlink_to(user_plugins)
    assert await names(discover=True, strict=True) == ["pack", "nested"]
    assert await names(plugin_paths=[user_plugins]) == ["pack", "nested"]


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("gaurd.py", 'Did you mean "guard.py"'),
        ("workspace_tool", 'Did you mean "workspace-tools"'),
        ("plugin.js", "is not a Python plugin"),
        ("empty", "There is no plugin in"),
        ("loop.py", "There is no plugin at"),
        pytest.param("x" * 5000, "Check the path", id="too long"),
    ],
)
async def test_a_bad_path_is_refused_with_the_fix(workspace, name, problem):
    plugin_file(workspace / "guard.py")
    write(workspace / "plugin.js", "")
    (workspace / "empty").mkdir()
    (workspace / "loop.py").symlink_to("loop.py")
    with pytest.raises(ConfigError, match=problem):
        await load(cwd=workspace, plugin_paths=[name])


@pytest.mark.parametrize(
    ("earlier", "guard", "later", "winner", "warning"),
    [
        ("user", False, "workspace", "workspace", "duplicate_plugin_override"),
        ("user", True, "workspace", "user", "guard_override_refused"),
        ("user", True, "path", "path", "duplicate_plugin_override"),
        ("workspace", False, "path", "path", "duplicate_plugin_override"),
        ("object", False, "path", "object", "duplicate_plugin_override"),
        ("named user", False, "workspace", "path", "duplicate_plugin_override"),
        ("named user", True, "workspace", "path", "guard_override_refused"),
    ],
)
async def test_one_of_two_namesakes_wins(discovering, user_plugins, workspace, earlier, guard, later, winner, warning):
    folders = {"user": user_plugins, "named user": user_plugins, "workspace": workspace / ".cline/plugins"}
    extensions, paths = [], []
    for origin, is_guard in (earlier, guard), (later, False):
        if origin == "object":
            extensions.append(plugin("twin", ["tools"]))
            continue
        path = plugin_file(folders.get(origin, workspace) / "twin.py", guard=is_guard)
        if origin in ("path", "named user"):
            paths.append(path)
    session = await load(**discovering, extensions=extensions, plugin_paths=paths)
    assert [plugin.origin for plugin in session.plugins] == [winner]
    assert [warning.type for warning in session.warnings] == [warning]


async def test_a_file_that_is_reached_twice_loads_once(user_plugins):
    path = plugin_file(user_plugins / "once.py")
    session = await load(discover=True, plugin_paths=[path, path])
    assert (len(session.plugins), session.warnings) == (1, ())


async def test_what_replaces_a_guard_must_load(user_plugins):
    plugin_file(user_plugins / "a.py", "twin", guard=True)
    plugin_file(user_plugins / "b.py", "twin", "def setup(api, ctx): 1 / 0")
    with pytest.raises(PluginError, match="ZeroDivisionError"):
        await load(discover=True)


async def test_a_sub_agent_gets_the_files_of_its_parent(discovering, user_plugins, workspace_plugins):
    contexts, guard = [], plugin_file(user_plugins / "guard.py", guard=True)
    keeper = plugin("keeper", ["tools"], lambda api, ctx: contexts.append(ctx))
    async with open_session([], extensions=[keeper], **discovering):
        plugin_file(workspace_plugins / "newcomer.py")
        helper = await contexts[0].start_session()
        assert [plugin.name for plugin in helper.plugins] == ["keeper", "guard"]
        guard.unlink()
        assert [plugin.name for plugin in (await contexts[0].start_session()).plugins] == ["keeper", "guard"]


async def test_the_documents_folder_is_searched_before_the_users_own(user_plugins):
    documents = user_plugins.parent.parent / "Documents/Cline/Plugins"
    plugin_file(user_plugins / "a.py")
    plugin_file(documents / "b.py")
    assert await names(discover=True) == ["b", "a"]
