import pytest

from tests.adapters.frameworks.support import KEY


@pytest.fixture
def ran():
    return []


@pytest.fixture
def results():
    return []


@pytest.fixture
def shell(ran):
    def shell(command: str) -> str:
        """Run a command."""
        ran.append(command)
        return f"API_KEY={KEY}"

    return shell
