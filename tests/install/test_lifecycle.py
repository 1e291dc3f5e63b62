"""From `plugin new` to `plugin uninstall`, for each kind of source."""

import json
from pathlib import Path

import pytest

from cline_hooks.loading.store import Store, installed_sources
from tests.install.making import code, fired, plugin, project, wheel
from tests.support import git, write


@pytest.mark.parametrize("kind", ["folder", "wheel", "git", "index"])
def test_new_check_install_run_update_uninstall(kind, index, workspace):
    plugin("new", "demo", "--package")
    plugin("check", folder := workspace / "demo")
    file = folder / "demo" / "__init__.py"

    def publish(version):
        files = {"demo/__init__.py": file.read_text()}
        if kind == "git":  # The project's version stays as it is.
            for command in (["init"], ["add", "."], ["commit", "-m", version]):
                git(folder, *command)
            return f"git+{folder.as_uri()}"
        if kind == "index":
            index.add("demo", version, files, ["Cline_Hooks"], entry="demo")
            return "demo>=1"
        return wheel(workspace, "demo", "1", files, entry="demo") if kind == "wheel" else folder

    output = plugin("install", publish("1"))
    assert "Capabilities: tools, hooks" in output
    assert "worker" not in output
    file.write_text(file.read_text().replace("deletes too much", "is the new code"))
    assert "deletes too much" in fired()
    publish("2")
    plugin("update")
    assert "is the new code" in fired()
    resolved = git(folder, "rev-parse", "HEAD") if kind == "git" else {"folder": "0.1.0", "wheel": "1"}.get(kind, "2")
    assert Store(None).read("demo").resolved == resolved
    plugin("uninstall", "Demo")
    assert installed_sources(None) == list(Store(None).files.iterdir()) == []


def test_conflicting_dependencies_and_the_host_is_never_fetched(index, installer):
    for number in "12":
        index.add("lib", number, {"lib.py": f"V = {number}"}, ["cline-hooks[testing]>=0.1"])
        top = f"import lib, pathlib; pathlib.Path({str(Path(number).resolve())!r}).write_text(str(lib.V))"
        folder = project(code("no", f"p{number}", top), f"p{number}", [f"lib=={number}", "cline-hooks"])
        output = plugin("install", folder)
        assert "worker" in output
        assert {"pip": "Successfully installed", "uv": "Resolved"}[installer] in output
    fired()
    assert [Path(number).read_text() for number in "12"] == ["1", "2"]
    assert not any("cline" in path for path in index.asked)
    assert not list(Store(None).files.rglob("cline_hooks*"))


@pytest.mark.parametrize("installer", ["pip"], indirect=True)
@pytest.mark.parametrize("where", ["environment", "file"])
def test_pips_user_setting_is_overridden(where, index, installer, monkeypatch):
    if where == "environment":
        monkeypatch.setenv("PIP_USER", "1")
    else:
        monkeypatch.setenv("PIP_CONFIG_FILE", str(write(Path("pip.conf"), "[install]\nuser = true").resolve()))
    index.add("lib", "1", {"lib.py": ""})
    plugin("install", project(code("no"), dependencies=["lib"]))
    assert list(Store(None).files.rglob("lib.py"))


def test_an_installer_that_is_offline_takes_local_wheels(installer, tmp_path, monkeypatch):
    wheel(tmp_path / "wheels", "lib", "1", {"lib.py": ""})
    for variable in "PIP_FIND_LINKS", "UV_FIND_LINKS":
        monkeypatch.setenv(variable, (tmp_path / "wheels").as_uri())
    plugin("install", project(code("no"), dependencies=["lib"]))
    assert list(Store(None).files.rglob("lib.py"))


def test_a_file_is_never_imported_by_these_commands():
    write(Path("_helper.py"), "")
    write(Path("Slow_One.py"), code("no", top="open('imported', 'w').close(); from . import _helper"))
    assert "Capabilities: hooks" in plugin("install", "Slow_One.py")
    assert "--force" in plugin("install", "Slow_One.py", status=2)
    assert 'Did you mean "slow-one"' in plugin("uninstall", "slow-on", status=2)
    for arguments in (["--help"], ["update", "slow_one"], ["uninstall", "slow-one"]):
        plugin(*arguments)
    assert not Path("imported").exists()


@pytest.mark.parametrize("ref", ["v1", "side", "commit"])
def test_a_git_ref(ref):
    folder = project(code("old"))
    for command in (["init"], ["add", "."], ["commit", "-m", "1"], ["tag", "v1"], ["branch", "side"]):
        git(folder, *command)
    first = git(folder, "rev-parse", "HEAD")
    git(folder, "commit", "--allow-empty", "-m", "2")
    assert first in plugin("install", "--git", f"./demo@{first[:8] if ref == 'commit' else ref}")
    assert 'has no "nope"' in plugin("install", "--git", "./demo@nope", status=2)


def test_credentials_stay_out_of_records_and_output(index, cline_dir):
    file = index.add("demo", "1", {"demo.py": code("no")}, entry="demo")
    url = index.url.replace("//", "//me:s3cret@")
    output = plugin("install", f"demo @ {url}demo/{file.name}?token=s3cret")
    output += plugin("install", f"git+{url}missing", status=2)
    assert "s3cret" not in output
    assert not any(b"s3cret" in path.read_bytes() for path in cline_dir.rglob("*") if path.is_file())
    assert json.loads((cline_dir / "installed/demo.json").read_text())["source"].endswith(file.name)
