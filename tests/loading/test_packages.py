import sys

import pytest

from cline_hooks import ConfigError, PluginError, find_assets
from tests.loading.helpers import SAVED_AS, listing, load, names, plugin_file, project, source, touching
from tests.support import run_script, write

pytestmark = pytest.mark.anyio

IMPORTS = """
import importlib.resources
import kit.state
from kit.state import seen
from . import state
assert kit.state is state and not seen
seen.append(1)
assert importlib.resources.files(__package__).joinpath("note.txt").read_text() == "hi"
"""


def kit(folder, layout=""):
    write(folder / layout / "kit/state.py", "seen = []")
    write(folder / layout / "kit/note.txt", "hi")
    write(folder / layout / "kit/__init__.py", "")
    write(folder / "setup.py", "raise SystemExit")
    for name in ("one", "two"):
        plugin_file(folder / layout / f"kit/{name}.py", body=IMPORTS)
    return project(folder, f"{layout}kit/one.py", f"{layout}kit/two.py")


@pytest.mark.parametrize("layout", ["", "src/"])
async def test_a_project_loads_afresh_wherever_it_is_found(user_plugins, layout):
    folder = kit(user_plugins / "my-kit", layout)
    assert await names(plugin_paths=[folder]) == await names(discover=True) == ["one", "two"]
    assert "kit" not in sys.modules


def test_a_project_works_as_an_option_in_the_sandbox(tmp_path, workspace):
    rows = listing(workspace, "--plugin", str(kit(tmp_path / "kit", "src/")), "--sandbox", "--no-workspace-tools")
    assert [(row["name"], row["state"], row["sandboxed"]) for row in rows] == [
        ("one", "active", True),
        ("two", "active", True),
    ]


@pytest.mark.parametrize("sandbox", [False, True])
async def test_a_manifest_may_not_claim_more_than_its_table(tmp_path, sandbox):
    plugin_file(tmp_path / "p/a.py", body=f"def setup(api, ctx): {touching(tmp_path / 'ran')}")
    with pytest.raises(PluginError, match='claims "tools"'):
        await load(plugin_paths=[project(tmp_path / "p", "a.py", capabilities=["rules"])], sandbox=sandbox)
    assert not (tmp_path / "ran").exists()


async def test_naming_a_discovered_file_keeps_its_contract(user_plugins):
    file = plugin_file(project(user_plugins / "p", "a.py", capabilities=["rules"]) / "a.py")
    with pytest.raises(PluginError, match='claims "tools"'):
        await load(plugin_paths=[file], discover=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a.py", "../out.py", "outside the package"),
        ("a.py", "link.py", "outside the package"),
        ("a.py", "a.py ", 'no Python file or package "a.py "'),
        ("a.py", "b.py", "twice"),
        ("'tools'", "'Tools'", 'Did you mean "tools"'),
        ("paths", "Paths", 'Did you mean "paths"'),
        ("plugins]]", "Plugins]]", '"Plugins" would be ignored'),
        ("tool.cline", "tool.Cline", '"Cline" would be ignored'),
        ("[project]", "[Project]", '"Project" would be ignored'),
        ("name", "Name", '"Name" would be ignored'),
        ("]]", "]", "invalid TOML"),
    ],
)
async def test_a_broken_contract_runs_nothing_and_a_guards_stops_the_session(user_plugins, tmp_path, old, new, message):
    file = project(user_plugins / "p", "a.py", "b.py") / "pyproject.toml"
    file.write_text(file.read_text().replace(old, new, 1))
    for path in (file.with_name("a.py"), file.with_name("b.py"), user_plugins / "out.py"):
        plugin_file(path, body=touching(tmp_path / "ran"), guard=True)
    file.with_name("link.py").symlink_to(user_plugins / "out.py")
    with pytest.raises(PluginError, match=message):
        await load(plugin_paths=[file.parent])
    assert not (tmp_path / "ran").exists()
    with pytest.raises(PluginError, match=message):
        await load(discover=True)


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
async def test_a_contract_as_people_save_it(tmp_path, save):
    file = kit(tmp_path / "p") / "pyproject.toml"
    file.write_bytes(save(file.read_text()))
    assert await names(plugin_paths=[file.parent]) == ["one", "two"]


async def test_a_misnamed_project_file_is_pointed_out_and_setup_py_never_runs(user_plugins):
    (kit(user_plugins / "p") / "pyproject.toml").rename(user_plugins / "p/pyproject.TOML.txt")
    (failure,) = (await load(discover=True)).failures
    assert 'Rename it to "pyproject.toml"' in failure.message


async def test_entry_points_load_one_by_one_before_the_users_folder(tmp_path, cline_dir, user_plugins, monkeypatch):
    site = kit(tmp_path / "site")
    write(site / "kit-1.dist-info/METADATA", "Name: kit\nVersion: 1\n")
    entries = "a = kit.bad\nb = kit.gone\nc = kit.one\nd = kit.pair:Left\ne = kit.pair:Right\n"
    write(site / "kit-1.dist-info/entry_points.txt", f"[cline_hooks]\n{entries}")
    write(site / "kit/bad.py", "1 / 0")
    classes = (f"class {name.title()}:\n    name = {name!r}\n    manifest = manifest\n" for name in ("left", "right"))
    write(site / "kit/pair.py", source("unused", "".join(classes)))
    monkeypatch.syspath_prepend(site)
    plugin_file(user_plugins / "a_user.py")
    write(cline_dir / "plugins.toml", "[left]\nenabled = false")
    session = await load(discover=True)
    assert [plugin.name for plugin in session.plugins] == ["one", "right", "a_user"]
    assert [failure.name for failure in session.failures] == ["bad", "b"]
    assert await names() == []


@pytest.mark.parametrize(("folder", "sandbox"), [("skills", False), ("src/kit/skills", False), ("skills", True)])
async def test_a_project_brings_its_skills(tmp_path, folder, sandbox):
    write(tmp_path / "src/kit/__init__.py", source("kit").replace("tools", "skills"))
    write(tmp_path / folder / "tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy up.\n---\nTidy.")
    project(tmp_path, "src/kit", capabilities=["skills"])
    _, model = await run_script([{"text": "Done."}], plugin_paths=[tmp_path], sandbox=sandbox)
    assert "tidy" in str(model.requests[0])


def test_assets_win_by_layer(tmp_path, cline_dir, workspace):
    layers = {"abc": tmp_path / "own", "Bc": cline_dir / "data/settings/agents", "C": workspace / ".cline/agents"}
    for stems, folder in layers.items():
        for stem in stems:
            write(folder / f"{stem}.md", stems)
        write(folder / "other.txt", "")
    found = find_assets("agents", bundled=tmp_path / "own", workspace=workspace, pattern="*.MD")
    assert {name: (asset.layer, asset.read_text()) for name, asset in found.items()} == {
        "a": ("bundled", "abc"),
        "b": ("user", "Bc"),
        "c": ("workspace", "C"),
    }
    (layers["C"] / "link.md").symlink_to(tmp_path / "own/a.md")
    with pytest.raises(ConfigError, match="outside the workspace"):
        find_assets("agents", workspace=workspace)
    with pytest.raises(ConfigError, match="plain folder name"):
        find_assets("../agents")
