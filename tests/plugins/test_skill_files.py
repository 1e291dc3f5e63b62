"""The workspace tools, and the bundled guards, with a skill's files outside the workspace."""

import pytest

from cline_hooks import ClineCore, ScriptedModel, SessionConfig
from tests.support import calls, git, run_script, write


@pytest.fixture
def folder(cline_dir):
    write(cline_dir / "skills/style/SKILL.md", "Follow docs/rules.md.")
    return write(cline_dir / "skills/style/docs/rules.md", "Be brief.").parent.parent


def files(*paths):
    return {"files": [{"path": str(path)} for path in paths]}


def last_output(result):
    return [part.output for message in result.messages if message.role == "tool" for part in message.content][-1]


async def test_a_skills_files_can_be_read_but_not_written(call, folder):
    (folder / "alias.md").symlink_to("docs/rules.md")
    read = await call("read_files", files(folder / "docs/rules.md", folder / "alias.md"), discover=True)
    assert [each["result"] for each in read] == ["Be brief."] * 2
    edit = await call("editor", {"path": str(folder / "new.md"), "new_text": "a"}, discover=True)
    assert "outside the workspace" in edit["error"]
    [unknown] = await call("read_files", files(folder / "docs/rules.md"))
    assert "outside the workspace" in unknown["error"]


async def test_nothing_beyond_a_skills_folder_can_be_read(call, folder, cline_dir):
    private = write(cline_dir / "private.txt", "Private.")
    disabled = write(folder.with_name("style-old") / "SKILL.md", "---\ndisabled: true\n---\nOld.")
    (folder / "file").symlink_to(private)
    (folder / "up").symlink_to(cline_dir)
    (folder / "loop").symlink_to("loop")
    inner = ["../../private.txt", "file", "up/private.txt", "loop/../file"]
    read = await call("read_files", files(disabled, *(folder / each for each in inner)), discover=True)
    assert ["outside the workspace" in each["error"] for each in read] == [True] * 5


async def test_a_linked_skill_can_be_read_by_either_path(call, folder, tmp_path):
    folder.symlink_to(real := folder.rename(tmp_path / "dotfiles"))
    read = await call("read_files", files(folder / "docs/rules.md", real / "docs/rules.md"), discover=True)
    assert [each["result"] for each in read] == ["Be brief."] * 2


async def test_the_users_own_skill_opens_once_they_run_it(folder, workspace):
    write(folder / "SKILL.md", "---\ndisable-model-invocation: true\n---\nFollow docs/rules.md.")
    model = ScriptedModel([calls(("read_files", files(folder / "docs/rules.md"))), {"text": "Done."}] * 2)
    async with ClineCore() as host:
        config = SessionConfig(model=model, cwd=workspace, plugin_paths=["workspace-tools"], discover=True)
        session = await host.start(config)
        [before] = last_output(await session.run("Go."))
        [after] = last_output(await session.run((await session.run_command("style")).submit_prompt))
    assert (before["success"], after["result"]) == (False, "Be brief.")


async def test_a_sandbox_says_why_it_cannot_read_them(call, folder, cline_dir):
    write(cline_dir / "plugins.toml", "[workspace-tools]\nsandbox = true")
    [read] = await call("read_files", files(folder / "docs/rules.md"), discover=True)
    assert "because workspace-tools runs in a sandbox" in read["error"]


async def test_the_guards_allow_what_git_does_not_ignore(folder, workspace):
    async def read(name):
        turns = [calls(("read_files", files(folder / name))), {"text": "Done."}]
        plugins = ["workspace-tools", "gitignore-guard", "protect-branch"]
        return last_output((await run_script(turns, cwd=workspace, plugin_paths=plugins, discover=True))[0])

    git(workspace, "init")
    write(workspace / ".gitignore", "*.md")
    assert (await read("docs/rules.md"))[0]["result"] == "Be brief."
    git(folder, "init")
    write(folder / ".gitignore", ".env")
    write(folder / ".env", "KEY=1")
    assert (await read("docs/rules.md"))[0]["result"] == "Be brief."
    assert "git ignores" in (await read(".env"))["error"]
