import pytest


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Every command runs in an empty folder, with a path that is awkward on purpose."""
    folder = tmp_path / "mön projet"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder
