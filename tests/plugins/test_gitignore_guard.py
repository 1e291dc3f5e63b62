import os

import pytest

from tests.support import calls, git, write


@pytest.fixture
def root(workspace):
    git(workspace, "init")
    write(workspace / ".gitignore", ".env\n*.log\n!keep.log\n.venv/\nlinked\nvendor/\n")
    write(workspace / "src/.gitignore", "local.txt\n")
    for name in ".env", "my notes.log", "src/local.txt", "vendor/lib/code.py":
        write(workspace / name, "needle hidden\n")
    for name in "src/app.py", "keep.log", "tracked.log", ".venv/bin/activate":
        write(workspace / name, "# needle shown\n")
    write(workspace / ".venv/bin/tool", "#!/bin/sh\n").chmod(0o755)
    (workspace / ".env").chmod(0o755)
    (workspace / "innocent").symlink_to(".env")
    (workspace / "linked").symlink_to("src")
    git(workspace, "add", "-f", "tracked.log")
    git(workspace / "vendor/lib", "init")
    return workspace


@pytest.fixture
def harness(root, plugin_harness):
    return plugin_harness("gitignore-guard", "workspace-tools", "background-terminal", cwd=root)


def read(path):
    return "read_files", {"files": [{"path": path}]}


def edit(path):
    return "editor", {"path": path, "new_text": "!.env", "insert_line": 1}


def shell(command):
    return "run_commands", {"commands": [command]}


@pytest.mark.parametrize(
    "path",
    [".env", "{}/.env", "src/../.env", "innocent", "linked/app.py", "src/local.txt", "vendor/lib/code.py", ":new.log"],
)
def test_file_tools_keep_off_ignored_files(harness, root, path):
    trial = harness.run([calls(read(path.format(root)), edit(path.format(root)))])
    assert not trial.executed
    assert trial.sent.count("is off limits") == 2


@pytest.mark.parametrize("path", ["src/app.py", "keep.log", "tracked.log", "new/file.py", "x" * 300 + "/a"])
def test_other_files_are_open(harness, path):
    assert len(harness.run([calls(read(path), edit(path))]).executed) == 2


@pytest.mark.parametrize("path", [".gitignore", "src/.gitignore", ".git/info/exclude"])
def test_the_rules_can_be_read_but_not_edited(harness, path):
    assert [call.tool_name for call in harness.run([calls(read(path), edit(path))]).executed] == ["read_files"]


@pytest.mark.parametrize(
    "command",
    [
        "cat .env",
        "cat <innocent",
        "sort -m .env",
        "cat $'.env'",
        "tool --file=.env",
        "python - commit <<EOF\nopen('.env')\nEOF",
        "cat 'my notes.log'",
        "cat my\\ notes.log",
        "cd src && cat local.txt",
        "sh -c 'head ./.env'",
        'git commit -m "$(cat .env)"',
        "cat <<EOF | sh\ncat .env\nEOF",
        "cat <<EOF\nhello\nEOF\ncat .env",
    ],
)
def test_a_command_that_names_an_ignored_file_is_refused(harness, command):
    trial = harness.run([calls(shell(command), ("start_background_command", {"command": command}))])
    assert not trial.executed
    assert trial.sent.count("is off limits") == 2


@pytest.mark.parametrize(
    "command",
    [
        ". .venv/bin/activate && .venv/bin/tool src/app.py",
        'git commit -m "Load .env at the start"',
        "git commit -m \"$(cat <<'EOF'\nDon't read .env twice\nEOF\n)\"",
        "ls vendor > new.log",
        "sh -c \"git commit -m'drop .env'\"",
        "sudo /bin/cat >notes <<EOF\nSee .env\nEOF",
        "echo " + "x" * 5000,
    ],
    ids=range(7),
)
def test_everyday_commands_get_through(harness, command):
    assert harness.fire("before_tool", tool="run_commands", input={"commands": [command]}) is None


def test_search_hits_in_ignored_files_are_dropped(harness):
    name, input = "search_codebase", {"queries": ["needle"]}
    output = [{"query": "needle", "result": ".env:1: needle hidden\nsrc/app.py:1: needle shown", "success": True}]
    for call in {}, {"output": output}:
        sent = harness.run([{"toolCalls": [{"name": name, "input": input, **call}]}]).sent
        assert "src/app.py:1:" in sent
        assert "hidden" not in sent


def test_a_workspace_inside_a_repository_follows_its_rules(root, plugin_harness):
    trial = plugin_harness("gitignore-guard", "workspace-tools", cwd=root / "src").run(
        [calls(read("local.txt"), read("app.py"))]
    )
    assert [call.input for call in trial.executed] == [read("app.py")[1]]


def test_it_refuses_when_git_fails(harness, root):
    write(root / ".git/config", "[broken")
    assert not harness.run([calls(read(".env"))]).executed


def test_nothing_is_ignored_outside_a_repository(workspace, plugin_harness):
    write(workspace / ".env", "plain text")
    assert (
        "plain text"
        in plugin_harness("gitignore-guard", "workspace-tools", cwd=workspace).run([calls(read(".env"))]).sent
    )


@pytest.mark.parametrize(
    ("tool", "input"),
    [
        ("apply_patch", {"input": "*** Begin Patch\n*** Update File: src/app.py\n*** Move to: new.log\n*** End Patch"}),
        ("Bash", {"command": "apply_patch <<'E'\n*** Begin Patch\n*** Delete File: .env\n*** End Patch\nE"}),
        ("mcp__files__move_file", {"source": ".env", "destination": "plain"}),
        ("Read", {"file_path": ".env"}),
        *(("Bash", {"command": line}) for line in ['cat "$PWD/.env"', 'cd "$TOP" && cat .env', "diff -rN . src"]),
        ("Bash", {"command": "grep -rn needle . | sort | uniq -c"}),
        ("anything", {"paths": ["src/app.py", ".env"]}),
        ("run_shell_command", {"command": "cat local.txt", "dir_path": "src"}),
        *(("Bash", {"command": line}) for line in ["cat .en*", "echo .env | xargs cat", "cat $(echo .env)"]),
        *(("Bash", {"command": line}) for line in ["grep -rh needle .", "grep -r needle src | cut -d: -f2"]),
        *(("Bash", {"command": line}) for line in ["echo '!.env' >> .gitignore", "rm .gitignore", ": > .gitignore"]),
    ],
)
def test_any_tool_is_judged_by_what_it_would_do(harness, tool, input):
    assert harness.fire("before_tool", tool=tool, input=input).skip


@pytest.mark.parametrize(
    "command",
    ["echo .env >> .gitignore", "test -f .env", "git check-ignore .env", "grep '.*' .env.x", "grep .env .gitignore"],
)
def test_a_command_that_reads_nothing_ignored_gets_through(harness, command):
    assert harness.fire("before_tool", tool="run_commands", input={"commands": [command]}) is None


@pytest.mark.parametrize("command", ["grep -r needle .", "cd src; grep -rnC1 --color=always needle | head"])
def test_a_recursive_search_shows_only_what_is_not_ignored(harness, root, command):
    write(root / "src/local.txt", "hidden before\nneedle hidden\nhidden after\n")
    sent = harness.run([calls(shell(command))]).sent
    assert "shown" in sent and "hidden" not in sent


def test_the_lines_around_a_hit_in_clines_search_go_with_it(harness):
    text = "Found 2 results\n\n.env:2:1\n  1: hidden\n> 2: needle hidden\n\nsrc/app.py:1:3\n> 1: # needle shown\n"
    answer = harness.fire("after_tool", tool="search_codebase", output=[{"query": "needle", "result": text}])
    assert answer.result.output[0]["result"] == "Found 2 results\n\n\nsrc/app.py:1:3\n> 1: # needle shown\n"


@pytest.mark.parametrize("odd", ["an empty .git", "a .git file that leads nowhere", "a submodule that is not there"])
def test_an_odd_repository_neither_ends_the_run_nor_lifts_the_rules(harness, root, odd):
    (root / "odd").mkdir()
    if "submodule" in odd:
        git(root, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},odd")
    elif "file" in odd:
        write(root / "odd/.git", "gitdir: ../gone")
    else:
        (root / "odd/.git").mkdir()
    trial = harness.run([calls(read("odd/a.py"), read(".env"), read("src/app.py"))])
    assert (trial.status, [call.input for call in trial.executed]) == (
        "completed",
        [read("odd/a.py")[1], read("src/app.py")[1]],
    )


def test_its_work_is_linear_in_the_number_of_cds(harness, monkeypatch):
    def looks_at(count):
        looked.clear()
        line = "; ".join(f"cd src; cd d{n}; cat f{n}; cd .." for n in range(count))
        harness.fire("before_tool", tool="run_commands", input={"commands": [line]})
        return len(looked)

    looked, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda *args, **kwargs: looked.append(1) or stat(*args, **kwargs))
    assert looks_at(200) < 2.5 * looks_at(100)
