import pytest

from cline_hooks import ConfigError, UntrustedWorkspaceError
from cline_hooks.loading.trust import fingerprint, grant_trust, revoke_trust
from tests.agent.helpers import open_session
from tests.loading.helpers import names, plugin_file
from tests.support import plugin, write


@pytest.fixture
def marker(tmp_path, workspace_plugins):
    """The file that the workspace's plugin writes on import."""
    path = tmp_path / "imported"
    plugin_file(workspace_plugins / "cloned.py", body=f"__import__('pathlib').Path({str(path)!r}).touch()")
    write(workspace_plugins / "_helper.py", "")
    return path


def trust(workspace):
    grant_trust(workspace, fingerprint(workspace))


async def test_nothing_runs_until_it_is_trusted(workspace, marker):
    with pytest.raises(UntrustedWorkspaceError, match=r"(?s)cloned\.py.*cline-hooks trust.*--trust.*--no-discover"):
        await names(cwd=workspace, discover=True, tolerate_setup_errors=True)
    assert not marker.exists()
    trust(workspace)
    assert await names(cwd=workspace, discover=True) == ["cloned"]
    assert marker.exists()


@pytest.mark.parametrize(
    ("file", "change"),
    [("cloned.py", "changed"), ("_helper.py", "changed"), ("data/x.txt", "new"), ("_helper.py", "removed")],
)
async def test_a_change_withdraws_the_trust(workspace, workspace_plugins, marker, file, change):
    trust(workspace)
    path = write(workspace_plugins / file, "# Edited.")
    if change == "removed":
        path.unlink()
    with pytest.raises(UntrustedWorkspaceError) as caught:
        await names(cwd=workspace, discover=True)
    assert caught.value.changes == {f".cline/plugins/{file}": change}
    assert not marker.exists()


async def test_the_target_of_a_link_counts(workspace, workspace_plugins, marker):
    (workspace_plugins / "link.py").symlink_to(plugin_file(workspace / "target.py"))
    trust(workspace)
    plugin_file(workspace / "target.py", body="# Edited.")
    with pytest.raises(UntrustedWorkspaceError, match=r"changed: .*link\.py"):
        await names(cwd=workspace, discover=True)


async def test_clines_own_plugins_need_no_trust(workspace, workspace_plugins):
    write(workspace_plugins / "theirs.ts", "export default {}")
    assert await names(cwd=workspace, discover=True) == []


async def test_trust_belongs_to_the_folder_however_it_is_spelt(workspace, marker, tmp_path):
    (tmp_path / "alias").symlink_to(workspace)
    trust(tmp_path / "alias")
    assert await names(cwd=workspace, discover=True) == ["cloned"]
    with pytest.raises(UntrustedWorkspaceError):
        await names(cwd=workspace.rename(tmp_path / "moved"), discover=True)


async def test_trust_for_once_is_not_remembered_and_trust_can_be_revoked(workspace, marker):
    assert await names(cwd=workspace, discover=True, trust_workspace=True) == ["cloned"]
    assert not revoke_trust(workspace)
    trust(workspace)
    assert revoke_trust(workspace)
    with pytest.raises(UntrustedWorkspaceError):
        await names(cwd=workspace, discover=True)


@pytest.mark.parametrize(
    ("text", "problem"), [("{", "not trusted"), ("[]", "not trusted"), ('{"version": 2}', "newer")]
)
async def test_a_record_that_cannot_be_read_trusts_nothing(workspace, marker, cline_dir, text, problem):
    trust(workspace)
    [record] = cline_dir.rglob("*.json")
    record.write_text(text)
    with pytest.raises(ConfigError, match=problem):
        await names(cwd=workspace, discover=True)


async def test_a_sub_agent_runs_no_code_that_changed_meanwhile(workspace, workspace_plugins, marker):
    trust(workspace)
    contexts = []
    keeper = plugin("keeper", ["tools"], lambda api, ctx: contexts.append(ctx))
    async with open_session([], cwd=workspace, discover=True, extensions=[keeper]):
        write(workspace_plugins / "_helper.py", "# Edited.")
        with pytest.raises(UntrustedWorkspaceError):
            await contexts[0].start_session()
