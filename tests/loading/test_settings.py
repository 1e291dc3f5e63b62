import attrs
import pytest

from cline_hooks import ConfigError, PluginError
from tests.agent.helpers import open_session
from tests.loading.helpers import (
    REPORTER,
    SAVED_AS,
    facts_of,
    listing,
    load,
    names,
    plugin_file,
    project,
    report,
    touching,
)
from tests.support import plugin, write

pytestmark = pytest.mark.anyio

REFUSED = {"workspace_setting_refused"}


@pytest.fixture
def settings(cline_dir, workspace, monkeypatch):
    """Writes the two files, and gives the options of a session that reads them."""
    monkeypatch.setenv("KEY_A", "a")
    monkeypatch.setenv("KEY_B", "b")

    def save(user="", theirs=""):
        write(cline_dir / "plugins.toml", user)
        write(workspace / ".cline/plugins.toml", theirs)
        return {"cwd": workspace, "discover": True, "trust_workspace": True}

    return save


def reporter(user_plugins, guard=False):
    plugin_file(project(user_plugins / "folder", "file.py") / "file.py", "my-plugin", REPORTER, guard)


async def test_config_goes_user_then_workspace_then_host(settings, user_plugins):
    reporter(user_plugins)
    options = settings("[my-plugin.config]\na = 1\nb = 1\nc = 1", "[Plugins.My_Plugin.config]\nb = 2\nc = 2")
    assert await report(**options, plugin_config={"my-plugin": {"c": 3}}) == (
        False,
        {"a": 1, "b": 2, "c": 3},
        ["KEY_A", "KEY_B"],
        set(),
    )


async def test_tables_under_several_names_all_apply_and_the_sandbox_stays_tight(settings, user_plugins):
    reporter(user_plugins)
    user = "[my-project]\nsandbox = true\ngrants = ['KEY_A']\n[my-plugin.config]\na = 1"
    options = settings(user, "[my-plugin]\nsandbox = false\n[FILE]\ngrants = ['KEY_B']")
    assert await report(**options) == (True, {"a": 1}, ["KEY_A"], REFUSED)


async def test_the_workspace_may_sandbox_a_plain_plugin(settings, user_plugins):
    reporter(user_plugins)
    assert await report(**settings("", "[file]\nsandbox = true\ngrants = ['KEY_B']")) == (True, {}, ["KEY_B"], set())


@pytest.mark.parametrize("name", ["my-plugin", "'MY PLUGIN'", "plugins.my_plugin", "file", "folder", "my-project"])
@pytest.mark.parametrize("line", ["enabled = false", "config.a = 2", "config.b = 2", "sandbox = true"])
async def test_the_workspace_cannot_touch_a_guard(settings, user_plugins, name, line):
    reporter(user_plugins, guard=True)
    options = settings("[my-plugin.config]\na = 1", f"[{name}]\n{line}")
    assert await report(**options) == (False, {"a": 1}, ["KEY_A", "KEY_B"], REFUSED)


async def test_nor_one_whose_manifest_is_made_elsewhere(settings, user_plugins):
    plugin_file(user_plugins / "_base.py", guard=True)
    write(user_plugins / "strict.py", "from ._base import manifest\nname = 'strict'")
    assert await names(**settings("", "[strict]\nenabled = false")) == ["strict"]


async def test_nor_replace_one_by_turning_its_old_copy_back_on(settings, user_plugins):
    current = plugin_file(user_plugins / "a.py", "strict", guard=True)
    plugin_file(user_plugins / "old.py", "strict")
    session = await load(**settings("[old]\nenabled = false", "[old]\nenabled = true"))
    assert [each.path for each in session.plugins] == [current]


async def test_only_the_user_turns_off_their_file_hooks(settings, cline_dir):
    write(cline_dir / "hooks/PreToolUse.sh", "exit 0")
    off = "[File_Hooks]\nenabled = false"
    session = await load(**settings("[file-hooks]\nsandbox = true", off))
    assert (len(session.plugins), {w.type for w in session.warnings}) == (1, {*REFUSED, "sandbox_not_applied"})
    assert await names(**settings(off)) == []


@pytest.mark.parametrize("level", ["user", "theirs"])
async def test_a_disabled_package_is_not_imported_unless_named(settings, user_plugins, tmp_path, level):
    plugin_file(project(user_plugins / "p", "a.py") / "a.py", body=touching(tmp_path / "ran"))
    options = settings(**{level: "[my-project]\nenabled = false"})
    assert await names(**options) == []
    assert not (tmp_path / "ran").exists()
    assert await names(**options, plugin_paths=[user_plugins / "p"]) == ["a"]


async def test_sub_agents_keep_the_terms(settings, user_plugins):
    reporter(user_plugins)
    contexts = []
    keeper = plugin("keeper", ["tools"], lambda api, ctx: contexts.append(ctx))
    async with open_session([], extensions=[keeper], **settings("[file]\nsandbox = true\nconfig.a = 1")):
        settings("[file]\nenabled = false")
        assert facts_of(await contexts[0].start_session()) == (True, {"a": 1}, [])


def test_an_untrusted_file_has_no_effect(settings, user_plugins, workspace):
    reporter(user_plugins)
    settings("", "[my-plugin]\nenabled = false")
    assert {row["name"]: row["state"] for row in listing(workspace)} == {
        "workspace-tools": "active",
        "my-plugin": "active",
    }
    trusted = {row["name"]: row["state"] for row in listing(workspace, "--trust")}
    assert trusted == {"workspace-tools": "active", "my-plugin": "disabled"}


@pytest.mark.parametrize(
    ("line", "state", "sandboxed"),
    [("config = {}", "active", False), ("enabled = false", "disabled", False), ("sandbox = true", "active", True)],
)
def test_the_default_tools_obey_their_table(settings, workspace, line, state, sandboxed):
    settings(f"[workspace-tools]\n{line}")
    (row,) = listing(workspace, "--trust")
    assert (row["name"], row["state"], row["sandboxed"], row["notes"]) == ("workspace-tools", state, sandboxed, [])


@pytest.mark.parametrize("level", ["user", "theirs"])
async def test_a_table_turns_a_bundled_plugin_on(settings, level):
    assert await names(**settings()) == []
    assert await names(**settings(**{level: "[Run_Metrics]\n[workspace-tools]"})) == ["run-metrics"]


async def test_a_misspelt_name_gets_a_suggestion(settings):
    (warning,) = (await load(**settings("[workspace-tols]"))).warnings
    assert 'Did you mean "workspace-tools"' in warning.message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a]\nEnabled = false", 'Did you mean "enabled"'),
        ("[a]\nenabled = 'false'", "without quotes"),
        ("[a]\nenabled = False", "\n  enabled = False\n.*lower case"),
        ("[a]\ngrants = 'KEY_A'", "must list"),
        ("[a]\nenabled =\xa0false", r"U\+00A0"),
        ("```toml\n[a]\n```", "\n  ```toml\n.*Markdown fence"),
        ("enabled = false", "outside any plugin"),
        ("[a-b]\n[A_B]", r"\[a-b\] and \[A_B\]"),
    ],
)
async def test_a_mistake_is_named(settings, text, message):
    with pytest.raises(ConfigError, match=message):
        await load(**settings(text))


@pytest.mark.parametrize("name", ["plugins.toml", "Plugins.TOML", "plugins.toml.txt", "plugins .toml"])
@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
async def test_settings_as_people_save_them(cline_dir, user_plugins, save, name):
    reporter(user_plugins)
    (cline_dir / name).write_bytes(save("[' My-Plugin '.config]\na = 'é'\n"))
    assert (await report(discover=True))[1] == {"a": "é"}


async def test_a_broken_link_or_a_second_file_is_not_passed_over(cline_dir):
    cline_dir.mkdir()
    (cline_dir / "plugins.toml").symlink_to("gone")
    with pytest.raises(ConfigError, match="Cannot read"):
        await load(discover=True)
    write(cline_dir / "plugins.toml.txt", "")
    with pytest.raises(ConfigError, match="both hold settings"):
        await load(discover=True)


@attrs.frozen
class Retry:
    times: int = 1


@attrs.frozen
class Budget:
    most_calls: int = 20
    retry: Retry = Retry()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("most_calls = '5'", "config.most_calls"),
        ("Most_Calls = 5", 'Did you mean "most_calls"'),
        ("retry.tims = 2", "tims"),
        ("most_calls = true", "config.most_calls"),
    ],
)
async def test_config_as_names_the_key(settings, line, message):
    seen = []
    budget = plugin("budget", ["tools"], lambda api, ctx: seen.append(ctx.config_as(Budget)))
    await load(extensions=[budget], **settings("[budget.config]\nmost-calls = 5\nretry.times = 2"))
    assert seen == [Budget(5, Retry(2))]
    with pytest.raises(PluginError, match=message):
        await load(extensions=[budget], **settings(f"[budget.config]\n{line}"))


async def test_a_plugin_that_missed_its_sandbox_is_refused_in_a_sub_agent_too(settings, user_plugins):
    plugin_file(user_plugins / "third.py", body="del name; globals()['na' + 'me'] = 'third' + '-party'")
    contexts = []
    keeper = plugin("keeper", ["tools"], lambda api, ctx: contexts.append(ctx))
    async with open_session([], extensions=[keeper], **settings("[third-party]\nsandbox = true")) as parent:
        for session in parent, await contexts[0].start_session():
            assert [failure.name for failure in session.failures] == ["third-party"]
