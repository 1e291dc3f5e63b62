import os

import pytest

from cline_hooks import ClineHooksError, ToolContext
from cline_hooks.plugins.workspace_tools.edits import editor


@pytest.fixture
def file(workspace):
    return workspace / "a.txt"


@pytest.fixture
def edit(call, file):
    return lambda **input: call("editor", {"path": file.name, **input})


async def test_creates_a_file_and_its_folders(call, workspace):
    output = await call("editor", {"path": "a/b.txt", "new_text": "你好\r\n", "old_text": None, "insert_line": None})
    assert output == {"query": "a/b.txt", "result": "Created a/b.txt.", "success": True}
    assert (workspace / "a/b.txt").read_bytes() == "你好\r\n".encode()


@pytest.mark.parametrize(
    ("before", "input", "after"),
    [
        ("a\nb\nc", {"old_text": "b", "new_text": r"\1"}, "a\n\\1\nc"),
        ("a\nb\nc", {"old_text": "b\n", "new_text": ""}, "a\nc"),
        ("a\r\nb\r\nc\r\n", {"old_text": "\nb\nc", "new_text": "\nx\ny"}, "a\r\nx\r\ny\r\n"),
        ("a\nb\n", {"old_text": "a\r\nb", "new_text": "x\r\ny"}, "x\ny\n"),
        ("a\r\nb\nc\rd\r\n", {"old_text": "d", "new_text": "x\ny"}, "a\r\nb\nc\rx\r\ny\r\n"),
        ("a\fb\n", {"insert_line": 2, "new_text": "x"}, "a\fb\nx\n"),
        ("a\r\nb\r\n", {"insert_line": 2, "new_text": "x\ny\n"}, "a\r\nx\r\ny\r\nb\r\n"),
        ("a", {"insert_line": 2, "new_text": "x"}, "a\nx"),
        ("", {"insert_line": 1, "new_text": "x"}, "x\n"),
        ("", {"new_text": "x"}, "x"),
    ],
)
async def test_an_edit_changes_only_its_own_place(edit, file, before, input, after):
    file.write_bytes(before.encode())
    assert (await edit(**input))["success"]
    assert file.read_bytes() == after.encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
async def test_the_byte_order_mark_stays_first(edit, file, encoding):
    file.write_bytes("\ufeffb\n".encode(encoding))
    await edit(insert_line=1, new_text="é")
    assert file.read_bytes() == "\ufeffé\nb\n".encode(encoding)


async def test_the_file_is_replaced_in_one_step_and_keeps_its_mode_and_links(call, workspace, file):
    file.write_text("old")
    file.chmod(0o751)
    (workspace / "link").symlink_to(file.name)
    with file.open() as opened_before:
        await call("editor", {"path": "link", "old_text": "old", "new_text": "new"})
        assert opened_before.read() == "old"
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o751)
    assert (workspace / "link").is_symlink() and set(workspace.iterdir()) == {file, workspace / "link"}


@pytest.mark.parametrize(
    ("content", "input", "problem"),
    [
        (b"aaa", {}, "already exists"),
        (b"aaa", {"old_text": "b"}, "not in the file"),
        (b"aaa", {"old_text": "aa"}, "more than once"),
        (b"aaa", {"old_text": ""}, "old_text is empty"),
        (b"aaa", {"old_text": "aaa", "insert_line": 1}, "not both"),
        (b"aaa", {"insert_line": 0}, "from 1 to 2"),
        (b"aaa", {"insert_line": 3}, "from 1 to 2"),
        (b"aaa", {"old_text": "aaa", "new_text": "x" * 6001}, "at most 6000"),
        (b"caf\xe9", {"old_text": "caf"}, "not valid utf-8"),
    ],
)
async def test_a_refused_edit_changes_nothing(edit, file, content, input, problem):
    file.write_bytes(content)
    assert problem in (await edit(**{"new_text": "x"} | input))["error"]
    assert file.read_bytes() == content


async def test_a_huge_file_is_refused(edit, file):
    file.touch()
    os.truncate(file, 17 << 20)
    assert "larger than 16 MiB" in (await edit(insert_line=1, new_text="x"))["error"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anything")
async def test_a_read_only_file_is_refused(edit, file):
    file.write_text("old")
    file.chmod(0o444)
    assert "read-only" in (await edit(old_text="old", new_text="new"))["error"]


def test_an_abandoned_edit_leaves_no_trace(workspace):
    with pytest.raises(ClineHooksError, match="cancelled"):
        editor("a.txt", "new", context=ToolContext(workspace_root=workspace, cancelled=True))
    assert list(workspace.iterdir()) == []
