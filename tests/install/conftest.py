import os
import shutil
import sysconfig
from pathlib import Path

import pytest

from tests.install.making import Index

UV = shutil.which("uv") or shutil.which("uv", path=sysconfig.get_path("scripts"))


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """An empty folder with an awkward path, and installers that know of no index."""
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "XDG_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "UV_NO_CONFIG": "1",
        "UV_OFFLINE": "1",
    }.items():
        monkeypatch.setenv(name, value)
    folder = tmp_path / "mön projet"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def index(workspace, tmp_path, monkeypatch):
    with Index(tmp_path / "index") as index:
        monkeypatch.delenv("PIP_NO_INDEX")
        monkeypatch.delenv("UV_OFFLINE")
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
        yield index


@pytest.fixture(params=["pip", "uv"])
def installer(request, monkeypatch):
    if request.param == "uv" and UV is None:
        pytest.skip("uv is not on PATH")
    if request.param == "uv":
        monkeypatch.setenv("PATH", str(Path(UV).parent), prepend=os.pathsep)
    if request.param == "pip":
        monkeypatch.setenv("PATH", os.pathsep.join(p for p in os.get_exec_path() if not shutil.which("uv", path=p)))
    return request.param
