"""Sources in scp's style, and submodules. git reaches only local folders."""

import json
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from cline_hooks.install.sources import Repository, parse_source
from cline_hooks.loading.store import Store
from tests.install.making import code, fired, plugin, project
from tests.support import git, write


@pytest.fixture(autouse=True)
def only_files(monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")


def commit(folder):
    for command in (["init"], ["add", "."], ["commit", "-m", "work"]):
        git(folder, *command)
    return folder.resolve()


def serve(folder, url):
    git(folder, "config", "--global", f"url.{folder}.insteadOf", url)


def embed(outer, inner, path):
    git(outer, "submodule", "add", inner, path)
    return commit(outer)


@pytest.mark.parametrize(
    ("text", "url", "ref", "subdirectory"),
    [
        ("git@host.test:me/repo.git", "git@host.test:me/repo.git", None, None),
        ("git+me@box:~/repo@fix/a#subdirectory=guard", "me@box:~/repo", "fix/a", "guard"),
        ("me@[::1]:/srv/repo@v1", "me@[::1]:/srv/repo", "v1", None),
        ("git+work:me/repo@v1", "work:me/repo", "v1", None),
        ("git+host.test:8443/me/repo", "https://host.test:8443/me/repo", None, None),
        ("git+me:token@host.test/me/repo", "https://me:token@host.test/me/repo", None, None),
    ],
)
def test_spellings_of_a_repository(text, url, ref, subdirectory):
    assert parse_source(text) == Repository(url, ref, subdirectory) == parse_source(str(parse_source(text)))


@pytest.mark.parametrize("text", ["demo@https://host.test/a.whl", "demo@file:/a.whl", "demo@git+ssh://git@host.test/a"])
def test_a_requirement_with_a_url_is_no_repository(text):
    assert isinstance(parse_source(text), Requirement)


@pytest.mark.parametrize("text", ["git+ext::true", "git@host.test:-x", "git@host.test:", "git@host.test:a@--force"])
def test_what_git_could_take_for_a_command_is_refused(text):
    assert "not a git URL" in plugin("install", text, status=2)


@pytest.mark.parametrize("flags", [[], ["--git"]])
def test_an_scp_source_reaches_git_as_typed_and_is_updated(flags):
    folder = commit(project(code("first")))
    git(folder, "checkout", "-b", "side")
    serve(folder, "git@host.test:me/demo.git")
    plugin("install", *flags, "git@host.test:me/demo.git@side")
    commit(project(code("second")))
    plugin("update")
    assert Store(None).read("demo").source == "git+git@host.test:me/demo.git@side"
    assert "second" in fired()


def test_a_package_is_named_after_the_path_and_not_the_host():
    serve(commit(write(Path("package/__init__.py"), code("no")).parent), "git@host.test:tidy.git")
    plugin("install", "git@host.test:tidy.git")
    assert Store(None).names() == ["tidy"]


def test_a_record_that_has_an_scp_source_as_an_ssh_url_is_updated():
    serve(folder := commit(project(code("no"))), "ssh://git@host.test/me/demo.git")
    plugin("install", folder)
    path = Store(None).record_path("demo")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"source": "git+ssh://git@host.test/me/demo.git"}))
    assert git(folder, "rev-parse", "HEAD") in plugin("update")


def test_nested_submodules_come_at_their_recorded_commits():
    inner = commit(write(Path("inner/data.txt"), "recorded").parent)
    middle = embed(commit(write(Path("middle/a.txt"), "").parent), inner, "inner")
    folder = embed(commit(project(code("no"))), f"../{middle.name}", "vendor")
    commit(write(inner / "data.txt", "later").parent)
    plugin("install", "--git", folder)
    [installed] = Store(None).versions("demo")
    assert (installed / "demo/vendor/inner/data.txt").read_text() == "recorded"
    assert not list(installed.rglob(".git"))


def test_a_subdirectory_needs_only_its_own_submodule():
    inner = commit(project(code("from within"), folder="inner/guard").parent)
    gone = commit(write(Path("gone/a.txt"), "").parent)
    outer = embed(embed(commit(write(Path("outer/a.txt"), "").parent), inner, "tools"), gone, "theme")
    gone.rename("elsewhere")
    plugin("install", f"git+{outer.as_uri()}#subdirectory=tools/guard")
    assert "from within" in fired()


def test_a_submodule_gets_no_protocol_that_git_would_refuse_it(monkeypatch):
    folder = embed(commit(project(code("no"))), commit(write(Path("private/a.txt"), "").parent), "vendor")
    monkeypatch.delenv("GIT_ALLOW_PROTOCOL")
    git(folder, "config", "--global", "protocol.file.allow", "user")  # The default since git 2.38.1.
    output = plugin("install", "--git", folder, status=2)
    assert "'file' not allowed" in output and "could not fetch the plugin's submodules" in output
    assert Store(None).names() == []
