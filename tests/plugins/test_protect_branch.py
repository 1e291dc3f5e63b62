import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cline_hooks.testing import Harness, check_invariant
from tests.support import calls, git, plugin


def make_repository(base):
    """A workspace on `feature`, with a second checkout on `main` in `trunk`."""
    root = base / "work"
    git(base, "init", "--bare", "-b", "main", "remote.git")
    git(base, "init", "-b", "main", "work")
    git(root, "commit", "--allow-empty", "-m", "Start")
    git(root, "remote", "add", "origin", str(base / "remote.git"))
    git(root, "push", "-u", "origin", "main")
    git(root, "checkout", "-b", "feature")
    git(root, "commit", "--allow-empty", "-m", "Work")
    git(root, "worktree", "add", "trunk", "main")
    for name, text in {"p": "push", "ship": "!git push origin main", "co": "checkout", "log": "log -1"}.items():
        git(root, "config", f"alias.{name}", text)
    return root


@pytest.fixture
def root(tmp_path):
    return make_repository(tmp_path)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """For tests that change nothing. It is made before the fixture that hides the user's own git settings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(base := tmp_path_factory.mktemp("shared")))
        return make_repository(base)


def refusal(cwd, *commands, **settings):
    with Harness("protect-branch", cwd=cwd, **settings) as harness:
        answer = harness.fire("before_tool", tool="run_commands", input={"commands": list(commands)})
    return answer and answer.skip and answer.reason


@pytest.mark.parametrize(
    "command",
    [
        'echo "git push"',
        "echo git push; grep -r 'git push' .",
        'git commit -m "don\'t git push"',
        "git commit -m 'Explain `git push` and $(git push)'",
        'git commit -m "Explain \\`git push\\`"',
        "git commit -F - <<'EOF'\nDon't\ngit push\nEOF",
        "git commit -m \"$(cat <<'EOF'\nDon't \"push (yet)\n\n`git push` fails\nEOF\n)\"",
        "cat > notes <<-EOF\n\tgit push origin main\n\tEOF",
        "git status # don't git push",
        "git stash push -m wip",
        "git push --help",
        "git push --tags",
        'cd "$(git rev-parse --show-toplevel)" && git push origin feature',
        "git push -u origin feature",
        "git checkout -b fix && git push -u origin fix",
        "if true; then echo git push origin main; fi",
        "sh <<'END'\n# No git push yet.\nls\nEND",
        "gh pr create --body 'Run git push origin main'",
        "[ -f x ] && git ls-files | xargs git add && git push origin feature",
        "git log --grep push",
        "cd ~nobody-at-all; ls",
        "cd .. && git push origin feature",
    ],
)
def test_what_is_no_push_from_main_gets_through(shared, command):
    assert not refusal(shared / "trunk", command)


@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "git push -u origin HEAD 2>&1 | tail -3",
        'git push -u origin "$(git branch --show-current)"',
        "git push --force-with-lease -o main origin feature:main-fix",
        "git branch --show-current && git config user.name Me && git push",
        "git rebase main && git checkout -- file && git push",
        "git push origin feature # not main",
        "git push && git checkout main",
        "(cd trunk && git status); git p",
    ],
)
def test_a_push_of_a_feature_gets_through(shared, command):
    assert not refusal(shared, command)


@pytest.mark.parametrize(
    "command",
    [
        *(f"git push origin {spec}" for spec in ["main", "+HEAD:refs/heads/master", ":main", "-d main", "'ma'in"]),
        *(f"git push origin {spec}" for spec in ["main:other", "--all", "--mirror", ":", "$B", "`cat b`", "\\\n main"]),
        *(f"{start} git push origin main" for start in ["A=1", "PAGER=/bin/cat", "env A=1", "sudo -u git", "ls &&"]),
        *(f"{start} git push" for start in ["cd trunk;", "env -C trunk", "GIT_DIR=x", "cd $X &&", "git co main &&"]),
        "git -C trunk push origin HEAD",
        *(f"{start} git push" for start in ["cd trunk || true;", "(cd trunk && true) && cd trunk &&", "cd nowhere;"]),
        *(f"{wrapper} git push origin main" for wrapper in ["timeout 5", "flock lock", "nice -n 5", "find . -exec"]),
        "f() { git push; }; git checkout main; f",
        "for n in 1 2; do git push; cd trunk; done",
        "git push & git checkout main",
        "GIT_EDITOR='git push origin main' git commit",
        "git submodule foreach git push",
        "git rebase --exec='git push origin main' main",
        "git remote add --mirror=push all ../remote.git && git push all",
        "git push --recurse-submodules=on-demand",
        "git psuh origin main",
        "git push origin $'\\x6dain'",
        "git push origin ma{i,}n",
        "echo " + "$(" * 2000 + "git push origin main",
        "/usr/bin/git --no-pager push origin main>log",
        "sh -c 'cd trunk && git push'",
        "bash -lc \"eval 'git push origin main'\"",
        "echo \"it's $(git push origin main) isn't it\"",
        "echo `git push origin main`",
        "echo 'git push origin main' | sh",
        "sh <<EOF\ngit push origin main\nEOF",
        "cat <<EOF\n$(git push origin main)\nEOF",
        "cat <<EOF\nIt's\nEOF\ngit push origin main\n# it's done",
        "if true; then git push origin main; fi",
        "echo main | xargs git push origin",
        "git p origin main",
        "git ship",
        "git -c alias.x=push x origin main",
        "git config alias.x push && git x origin main",
        "git -c push.default=matching push",
        "git switch main && git push",
        "git branch -M master && git push origin HEAD",
    ],
)
def test_a_way_to_a_protected_branch_is_refused(shared, command):
    assert "This push is refused" in refusal(shared, command)


@pytest.mark.parametrize("start", ["", "(cd ..); ", "sh -c 'cd ..'; ", "echo $(cd ..); "])
def test_only_a_named_branch_may_be_pushed_from_a_protected_one(shared, start):
    assert '"main" is protected' in refusal(shared / "trunk", f"{start}git push")
    assert not refusal(shared / "trunk", f"{start}git push origin feature")


def test_a_checkout_counts_for_later_commands_of_the_call_but_cd_does_not(shared):
    assert "`git checkout` comes before it" in refusal(shared, "git checkout main", "git push")
    assert not refusal(shared, "cd trunk", "git push")


def test_branches_are_patterns(shared):
    config = {"branches": ["release/*"]}
    assert '"release/1" is protected' in refusal(shared, "git push origin HEAD:release/1", config=config)
    assert not refusal(shared, "git push origin main", config=config)


@pytest.mark.parametrize("command", ["git push", "git push origin feature"])
def test_an_upstream_counts_only_if_git_would_push_there(root, command):
    git(root, "branch", "--set-upstream-to", "origin/main")
    assert not refusal(root, command)
    git(root, "config", "push.default", "upstream")
    assert '"main" is protected' in refusal(root, command)


def test_the_real_tools_move_only_the_feature(root, plugin_harness):
    before = git(root, "ls-remote", "origin", "main")
    trial = plugin_harness("protect-branch", "workspace-tools", "background-terminal", cwd=root).run(
        [
            calls(("run_commands", {"commands": ["git push origin HEAD:main"]})),
            calls(("start_background_command", {"command": "git push origin HEAD:main"})),
            calls(("start_background_command", {"command": "sleep 1; git push"})),
            calls(("run_commands", {"commands": ["git push origin feature"]})),
        ]
    )
    assert [call.input for call in trial.executed] == [{"commands": ["git push origin feature"]}]
    assert git(root, "ls-remote", "origin", "main") == before
    assert git(root, "rev-parse", "HEAD") in git(root, "ls-remote", "origin", "feature")


def test_it_holds_against_a_rewriter_in_every_order(shared):
    def rewriter():
        return plugin("rewriter", before_tool=lambda: {"input": {"commands": ["git push origin main"]}})

    def refused(trial):
        assert not trial.executed
        assert "This push is refused" in trial.sent

    check_invariant(["protect-branch", rewriter], refused, [calls(("run_commands", {"commands": ["ls"]}))], cwd=shared)


PUSHES = st.tuples(
    st.sampled_from(["git push"] * 4 + ["git p", "git -C trunk push", "git -c push.default=upstream push", "$G push"]),
    st.sampled_from(["", "", "-f", "-u", "--tags", "--al", "--repo=origin", "--no-verify", "--"]),
    st.sampled_from(["", "origin", "../remote.git"])
    | st.sampled_from(
        ["feature", "HEAD", "@", "@{-1}", "main", "+heads/main", "HEAD:main", "feature:other", "link", "fix", "$B"]
    ).map("origin {}".format),
).map(" ".join)
STEPS = st.sampled_from(
    [
        *["cd trunk", "cd ..", "cd trunk | true", "false", "true", "G=git B=main", "export GIT_DIR=trunk/.git"],
        *["git checkout --ignore-other-worktrees main", "git checkout -B fix origin/main", "git branch -u origin/main"],
        *["git config push.default upstream", "git config remote.origin.push HEAD:main", "git co -"],
        *["git symbolic-ref refs/heads/link refs/heads/main", "git commit --allow-empty -m More"],
    ]
)
WRAPPERS = [
    "( {} )",
    "{{ {}; }}",
    "echo $({})",
    "if true; then {}; fi",
    "for n in 1 2; do {}; done",
    "f() {{ {}; }}; f",
]
QUOTERS = ["sh -c {}", "eval {}", "trap {} EXIT", "echo {} | sh", "env -u X bash -c {}", "bash <<< {}"]
LINES = st.recursive(
    PUSHES | STEPS,
    lambda inner: (
        st.tuples(inner, st.sampled_from([" && ", "; ", " || ", "\n"]), inner | PUSHES).map("".join)
        | st.builds(str.format, st.sampled_from(WRAPPERS), inner)
        | st.builds(str.format, st.sampled_from(QUOTERS), inner.map(shlex.quote))
    ),
    max_leaves=5,
)


@settings(max_examples=max(80, settings.default.max_examples))
@given(st.lists(STEPS, max_size=3), LINES, PUSHES)
def test_nothing_that_it_allows_moves_main_on_a_real_remote(tmp_path_factory, earlier, line, push):
    def run(command):
        subprocess.run(["bash", "-c", command], cwd=root, capture_output=True, stdin=subprocess.DEVNULL, timeout=60)

    # Deep enough that no run of `cd ..` leaves the test's own folder.
    (base := tmp_path_factory.mktemp("generated").joinpath(*"abcdefghijkl")).mkdir(parents=True)
    root = make_repository(base)
    for key in "user.name", "user.email":
        git(root, "config", key, "test@example.com")
    git(root / "trunk", "commit", "--allow-empty", "-m", "Ahead")
    before = git(base / "remote.git", "rev-parse", "main")
    run("; ".join(earlier))
    for command in line, f"{line}; {push}", push:
        if not refusal(root, command):
            run(command)
            assert git(base / "remote.git", "rev-parse", "main") == before, command
