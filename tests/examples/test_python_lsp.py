import importlib.metadata
import os

from cline_hooks.sandbox.sandboxed import Sandboxed
from tests.install.making import wheel
from tests.support import write


def test_it_installs_runs_in_a_worker_and_notices_edits(install, plugin_harness, workspace, tmp_path, monkeypatch):
    for name, requires in {"jedi": ["parso"], "parso": []}.items():
        found = importlib.metadata.distribution(name)
        # The stubs of other people's packages are most of jedi's files, and would only slow this down.
        kept = [f for f in found.files if f.parts[0] == name and not {"__pycache__", "stubs"} & set(f.parts)]
        wheel(tmp_path / "wheels", name, found.version, {str(f): f.read_binary() for f in kept}, requires)
    for variable in "PIP_FIND_LINKS", "UV_FIND_LINKS":
        monkeypatch.setenv(variable, (tmp_path / "wheels").as_uri())
    assert "worker" in install("python-lsp")

    db = write(workspace / "db.py", "def connect():\n    pass\n")
    write(workspace / "app.py", "from db import connect\n\nconnect()\n")
    write(tmp_path / "outside.py", "connect = 1\n")
    harness = plugin_harness(cwd=workspace, discover=True, strict=True)
    assert isinstance(harness.plugins["python-lsp"].setup.__self__, Sandboxed)

    def ask(tool, file="app.py", line=3):
        output = harness.call_tool(tool, file=file, line=line, symbol="connect").output
        return output.get("error") or [(place["file"], place["line"]) for place in output["places"]]

    assert ask("goto_definition") == [("db.py", 1)]
    assert ask("find_references") == [("app.py", 1), ("app.py", 3), ("db.py", 1)]
    write(db, "x = 1\ndef connect():\n    pass\n")
    write(workspace / "new.py", "import db\ndb.connect()\n")
    assert ask("goto_definition") == [("db.py", 2)]
    assert ("new.py", 2) in ask("find_references")
    write(db, "x = 1\ny = 2\ndef connect():\n    pass\n")
    os.utime(db, (1e9, 1e9))  # As when a backup is moved back.
    assert ask("goto_definition") == [("db.py", 3)]

    assert "is not on line 2" in ask("goto_definition", line=2)
    assert "no file" in ask("goto_definition", "../outside.py", 1)
