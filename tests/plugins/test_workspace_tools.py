import os

import pytest

from cline_hooks import ClineHooksError

CALLS = {
    "read_files": {"files": [{"path": "a.txt"}]},
    "search_codebase": {"queries": ["a"]},
    "editor": {"path": "a.txt", "new_text": "a"},
    "run_commands": {"commands": ["touch a.txt"]},
}


async def test_only_editing_and_commands_need_approval(call, workspace):
    asked = []

    def refuse(request):
        asked.append(request.tool_name)
        return False

    for name, input in CALLS.items():
        await call(name, input, request_tool_approval=refuse)
    assert asked == ["editor", "run_commands"]
    assert list(workspace.iterdir()) == []


@pytest.mark.parametrize("name", CALLS)
async def test_a_session_without_a_workspace_says_how_to_get_one(call, name):
    output = await call(name, CALLS[name], cwd=None)
    assert "SessionConfig(cwd=...)" in output["error"]


@pytest.mark.parametrize(
    ("name", "input"),
    [
        ("run_commands", {"commands": "touch a.txt"}),
        ("run_commands", {"cmd": ["touch a.txt"]}),
        ("run_commands", {"commands": [{"command": "touch", "args": ["a.txt"]}]}),
        ("read_files", {"files": ["a.txt"]}),
        ("read_files", {"files": [{"path": "a.txt", "file_path": "b.txt"}]}),
        ("search_codebase", {"queries": "a"}),
        ("editor", {"filePath": "a.txt", "new_text": "a"}),
    ],
)
async def test_loose_spellings_are_refused(call, workspace, name, input):
    assert "input" in (await call(name, input))["error"]
    assert list(workspace.iterdir()) == []


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"timeout": 5}, "Choose from: command_timeout, search_timeout"),
        ({"command_timeout": "5"}, "positive number of seconds"),
        ({"search_timeout": 0}, "positive number of seconds"),
    ],
)
async def test_bad_settings_stop_the_session(call, settings, problem):
    with pytest.raises(ClineHooksError, match=problem):
        await call("read_files", CALLS["read_files"], settings=settings)


@pytest.mark.parametrize(
    "path", ["../work space 2/secret", "{outside}/secret", "file-link", "folder-link/secret", "loop/../file-link"]
)
async def test_file_tools_stay_inside_the_workspace(call, workspace, path):
    outside = workspace.with_name("work space 2")
    outside.mkdir()
    (outside / "secret").write_text("hunter2")
    (workspace / "file-link").symlink_to(outside / "secret")
    (workspace / "folder-link").symlink_to(outside)
    (workspace / "loop").symlink_to("loop")
    path = path.format(outside=outside)

    [read] = await call("read_files", {"files": [{"path": path}]})
    edit = await call("editor", {"path": path, "old_text": "hunter2", "new_text": "changed"})
    [search] = await call("search_codebase", {"queries": ["hunter"]})

    assert "outside the workspace" in read["error"] and "outside the workspace" in edit["error"]
    assert search["result"] == "No matches."
    assert (outside / "secret").read_text() == "hunter2"


async def test_a_dangling_link_creates_nothing_outside(call, workspace):
    (workspace / "link").symlink_to("../new")
    assert "outside the workspace" in (await call("editor", {"path": "link", "new_text": "a"}))["error"]
    assert not (workspace.parent / "new").exists()


@pytest.mark.parametrize(
    ("path", "problem"),
    [
        ("pipe", "regular file"),
        (".", "is a folder"),
        ("image", "binary"),
        ("missing", "No such"),
        ("a\0", "not a valid"),
    ],
)
async def test_what_is_not_a_text_file_is_refused(call, workspace, path, problem):
    os.mkfifo(workspace / "pipe")
    (workspace / "image").write_bytes(b"PNG\0")

    [read] = await call("read_files", {"files": [{"path": path}]})
    edit = await call("editor", {"path": path, "old_text": "PNG", "new_text": "GIF"})
    [search] = await call("search_codebase", {"queries": ["PNG"]})

    assert problem in read["error"] and problem in edit["error"]
    assert search["result"] == "No matches."
