import os
import subprocess

import pytest

both_loops = pytest.mark.parametrize("anyio_backend", ["trio", "asyncio"], indirect=True)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def git(folder, *args):
    subprocess.run(["git", *args], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def search(call):
    async def search(query, **options):
        [outcome] = await call("search_codebase", {"queries": [query]}, **options)
        return outcome["result"].splitlines()

    return search


@both_loops
async def test_each_query_has_its_own_outcome(call, workspace):
    write(workspace, {"b.py": "x\r\ndef 你好():\r\n", "a/c.py": "\ufeffdef f():\n".encode("utf-16-be"), "empty": ""})
    found, invalid, absent = await call("search_codebase", {"queries": ["^def .*:$", "(", "^$"]})
    assert found == {"query": "^def .*:$", "result": "a/c.py:1: def f():\nb.py:2: def 你好():", "success": True}
    assert not invalid["success"] and invalid["error"].startswith("Invalid regular expression: missing )")
    assert absent == {"query": "^$", "result": "No matches.", "success": True}


async def test_skips_what_git_ignores_in_nested_repositories_too(search, workspace):
    names = ["tracked.log", "deleted", "new", "ignored.log", "inner/kept.log", "inner/ignored.tmp"]
    write(workspace, dict.fromkeys(names, "needle") | {".gitignore": "*.log", "inner/.gitignore": "*.tmp"})
    git(workspace, "init")
    git(workspace / "inner", "init")
    git(workspace, "add", "--force", "tracked.log", "deleted")
    (workspace / "deleted").unlink()
    write(workspace, {".git/description": "needle"})
    assert await search("needle") == ["inner/kept.log:1: needle", "new:1: needle", "tracked.log:1: needle"]


@pytest.mark.parametrize(("ignored", "found"), [("*.log", ["a.txt"]), ("work*/", ["a.txt", "b.log"])])
async def test_a_workspace_within_a_repository(search, workspace, ignored, found):
    git(workspace.parent, "init")
    write(workspace, {"../.gitignore": ignored, "../outside": "needle", "a.txt": "needle", "b.log": "needle"})
    assert await search("needle") == [f"{name}:1: needle" for name in found]


async def test_what_could_not_be_done_is_said(search, workspace):
    write(workspace, {".git/broken": "needle", "a.txt": "needle", "huge.txt": "text\n" * 2000})
    os.truncate(workspace / "huge.txt", 17 << 20)
    assert await search("needle") == [
        "[git could not list ./, so ignored files were searched too]",
        "a.txt:1: needle",
        "[not searched: huge.txt is larger than 16 MiB]",
    ]


async def test_searching_runs_no_code_from_the_workspace(search, workspace):
    write(workspace, {"json.py": "open('ran', 'w')"})
    git(workspace, "init")
    git(workspace, "add", ".")
    git(workspace, "config", "core.fsmonitor", "touch ran")
    assert await search("ran") == ["json.py:1: open('ran', 'w')"]
    assert not (workspace / "ran").exists()


@both_loops
async def test_output_is_capped_at_whole_lines(search, workspace):
    write(workspace, {"a": f"needle {'x' * 5000}\n" + "needle\n" * 100_000})
    first, *rest, marker = lines = await search("needle")
    assert first == "a:1: needle [line truncated]"
    assert rest == [f"a:{number}: needle" for number in range(2, len(rest) + 2)]
    assert marker.startswith("[output truncated") and 47_000 < len("\n".join(lines)) <= 48_000


@both_loops
async def test_a_catastrophic_pattern_times_out_with_the_matches_so_far(call, workspace):
    write(workspace, {"a": f"aaa\n{'a' * 100}!\n"})
    [outcome] = await call("search_codebase", {"queries": ["^(a+)+$"]}, settings={"search_timeout": 1})
    assert outcome["error"].startswith("Timed out after 1 s") and outcome["result"] == "a:1: aaa\n"
