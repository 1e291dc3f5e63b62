import re

import pytest


@pytest.fixture
def read(call, workspace):
    async def read(content, **lines):
        (workspace / "a.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
        [outcome] = await call("read_files", {"files": [{"path": "a.txt", **lines}]})
        return outcome

    return read


async def test_each_file_has_its_own_outcome(call, workspace):
    (workspace / "a.txt").write_text("one\n")
    (workspace / "link").symlink_to("a.txt")
    paths = ["missing", str(workspace / "a.txt"), "link"]
    assert await call("read_files", {"files": [{"path": path} for path in paths]}) == [
        {
            "query": "missing",
            "result": "",
            "error": "Cannot read missing: No such file or directory.",
            "success": False,
        },
        {"query": paths[1], "result": "one\n", "success": True},
        {"query": "link", "result": "one\n", "success": True},
    ]


@pytest.mark.parametrize(
    ("start", "end", "expected"), [(None, None, "1\n2\n3"), (2, 2, "2\n"), (2, 99, "2\n3"), (None, 1, "1\n")]
)
async def test_ranges_are_inclusive(read, start, end, expected):
    assert (await read("1\n2\n3", start_line=start, end_line=end))["result"] == expected


@pytest.mark.parametrize(
    ("start", "end", "problem"), [(0, None, "count from 1"), (3, 2, "before start_line"), (4, None, "ends at line 3")]
)
async def test_bad_ranges(read, start, end, problem):
    assert problem in (await read("1\n2\n3\n", start_line=start, end_line=end))["error"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
async def test_marks_and_line_endings_are_not_shown(read, encoding):
    assert (await read("\ufeff你好\r\nb\rc".encode(encoding)))["result"] == "你好\nb\nc"


async def test_empty_files_and_stray_bytes(read):
    assert await read("") == {"query": "a.txt", "result": "", "success": True}
    assert (await read(b"caf\xe9"))["result"] == "caf\ufffd"


@pytest.mark.parametrize(("count", "width"), [(2001, 5), (600, 100)])
async def test_a_long_file_comes_in_parts_that_add_up(read, count, width):
    content = "".join(f"{number:{width}}\n" for number in range(count))
    first = (await read(content))["result"]
    page, start = re.fullmatch(r"(?s)(.*)\[output truncated: continue with start_line=(\d+)]", first).groups()
    assert len(first) <= 48_000 and page.count("\n") <= 2000
    assert page + (await read(content, start_line=int(start)))["result"] == content


async def test_content_at_the_limits_is_whole(read):
    content = "x" * 2000 + "\n" * 2000
    assert (await read(content))["result"] == content


async def test_a_long_line_is_cut_between_words_and_counts_once(read):
    content = f"{'a ' * 985}sk-live-{'0' * 10_000}\nnext\n"
    assert (await read(content))["result"] == f"{'a ' * 985}[line truncated]\nnext\n"
    assert (await read(content, start_line=2))["result"] == "next\n"
