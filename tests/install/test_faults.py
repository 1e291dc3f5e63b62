"""Bad input, damage, rivals and trust."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from cline_hooks.loading.importer import Importer
from cline_hooks.loading.store import Store, installed_sources
from cline_hooks.loading.trust import fingerprint, grant_trust, untrusted_changes
from tests.cli.shell import COMMAND, wait_until
from tests.install.making import code, fired, plugin, project, wheel
from tests.support import write

USER = Store(None)
VERSION_1 = """{"version": 1, "source": "demo>=1", "resolved": "1.0", "layout": "module", "id": "0123456789ab",
"python": null, "mentions": null}"""


def start(*args):
    return subprocess.Popen([*COMMAND, "plugin", *map(str, args)], start_new_session=True)


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_a_version_1_record_keeps_opening(cline_dir):
    write(cline_dir / "installed/demo.json", VERSION_1)
    write(cline_dir / "installed/files/user/demo.0123456789ab/demo/demo.py", code("from version 1"))
    assert "from version 1" in fired()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: project("", name="../../out"), "cannot name a plugin"),
        (lambda: project("", path="../out.py"), "outside the package"),
        (lambda: project("", dependencies=["--index-url=x"]), "is invalid"),
        (lambda: project("", dependencies=["cline-hooks>99"]), "versions that agree"),
        (lambda: project("def ("), "not valid Python"),
        (lambda: (project("") / "link").symlink_to("../..") or "./demo", "points outside"),
        (lambda: wheel(Path(), "demo", "1", {"../out.py": ""}), "outside its folder"),
        (lambda: write(Path("a-1-py3-none-any.whl"), "text"), "not a valid wheel"),
        (lambda: "Cline.Hooks", "is the host"),
        (lambda: "--upload-pack=x", "not a source"),
        (lambda: "git+file:///repo@--force", "not a git URL"),
        (lambda: "host.test/owner/repo", "--git"),
    ],
)
def test_refused_sources_leave_nothing(source, message, cline_dir):
    assert message in plugin("install", "--", source(), status=2)
    assert not any(path.is_file() for path in cline_dir.parent.rglob("*"))


def test_a_failed_or_killed_update_leaves_the_old_version(index):
    plugin("install", project(code("old code")))
    project(code("new code"), dependencies=["missing"])
    assert "demo is as it was" in plugin("update", "demo", status=1)
    index.asked.clear()
    index.open.clear()
    with start("update") as process:
        try:
            wait_until(lambda: index.asked)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert "old code" in fired()
    plugin("uninstall", "demo")
    assert not list(USER.files.iterdir())


def test_of_two_concurrent_installs_one_wins(index):
    index.add("lib", "1", {"lib.py": ""})
    index.open.clear()
    with start("install", project(code("slow one"), dependencies=["lib"])) as slow:
        try:
            wait_until(lambda: index.asked)
            plugin("install", project(code("quick one")))
            assert len(list(USER.files.iterdir())) == 2
        finally:
            index.open.set()
    assert slow.returncode == 2
    assert "quick one" in fired()


def test_files_in_use_outlive_an_update():
    plugin("install", project(code("old")))
    (in_use,) = installed_sources(None)
    project(code("new"))
    plugin("update")
    assert "'old'" in in_use.path.read_text()


@pytest.mark.parametrize("guard", [True, False])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_text("{"), "is damaged"),
        (lambda path: edit(path, id="../../x"), "is damaged"),
        (lambda path: edit(path, version=2), "newer cline-hooks"),
        (lambda path: edit(path, python="cpython-39"), "installed for cpython-39"),
        (lambda path: shutil.rmtree(USER.versions("demo")[0]), "missing"),
    ],
)
def test_one_named_command_restores_a_broken_install(damage, cause, guard):
    plugin("install", project(code("no", terms=f"guard={guard}")))
    plugin("install", write(Path("other.py"), code("no", "other")))
    damage(USER.record_path("demo"))
    broken, other = installed_sources(None)
    assert cause in broken.error
    assert "`cline-hooks plugin update demo`" in broken.error
    assert other.error is None
    assert Importer().load(broken).guard is guard
    plugin("update", "demo")
    assert [source.error for source in installed_sources(None)] == [None, None]
    damage(USER.record_path("demo"))
    plugin("uninstall", "demo")
    assert USER.names() == ["other"]


def test_a_broken_installed_guard_says_how_to_get_rid_of_it():
    plugin("install", project(code("no", top="raise ValueError", terms="guard=True")))
    assert "`cline-hooks plugin update` or `uninstall`" in fired()


def test_a_project_install_trusts_itself_and_nothing_else(workspace):
    plugin("install", project(code("for this project")), "--project")
    assert "for this project" in fired()
    write(workspace / ".cline/plugins/stranger.py", "")
    for arguments in (["install", "./demo", "--project", "--force"], ["update"], ["uninstall", "demo"]):
        plugin(*arguments)
        assert untrusted_changes(workspace, fingerprint(workspace)) == {".cline/plugins/stranger.py": "new"}


def test_a_cloned_record_does_nothing_until_it_is_trusted(workspace):
    edit(write(workspace / ".cline/installed/demo.json", VERSION_1), source=str(project(code("restored"))))
    assert "new: .cline/installed/demo.json" in fired()
    assert "have not trusted" in plugin("update", status=1)
    grant_trust(workspace, fingerprint(workspace))
    assert "update demo --project" in installed_sources(workspace)[0].error
    plugin("update", "demo", "--project")
    assert "restored" in fired()


def test_records_are_not_written_through_a_link(workspace, tmp_path):
    (workspace / ".cline").symlink_to(tmp_path)
    assert "outside the workspace" in plugin("install", project(code("no")), "--project", status=2)
