import pytest


@pytest.fixture
def user_plugins(cline_dir):
    return cline_dir.resolve() / "plugins"


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path.resolve() / "work"


@pytest.fixture
def workspace_plugins(workspace):
    return workspace / ".cline" / "plugins"
